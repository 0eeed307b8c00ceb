// Who worked when: a row for each node, under rows for the whole run.

import { choice, el, empty, h, percent, shortened, withParents } from "./parts.js";
import { link, store, update } from "./store.js";

const SPANS = {
  active: "specialist", reviewing: "review", waiting: "parked", queued: "in the train",
  hook: "hook running", green: "hook passed", red: "hook failed", rewrote: "hook rewrote files", void: "hook run discarded", escalated: "needs you",
  parent: "a parent's nodes",
};
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];

// For places on the axis only. The server words the figures.
function clock(seconds) {
  const whole = Math.floor(seconds), two = (n) => String(n % 60).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  return minutes < 60 ? `${minutes}:${two(whole)}` : `${Math.floor(minutes / 60)}:${two(minutes)}:${two(whole)}`;
}

// How many spans of these kinds are open, as [time, count] at each change.
function overlap(rows, kinds) {
  const changes = rows.flatMap(([, spans]) => spans.filter(([kind]) => kinds.includes(kind)).flatMap(([, , start, end]) => [[start, 1], [end, -1]]));
  const counts = new Map();
  let count = 0;
  for (const [at, change] of changes.sort((a, b) => a[0] - b[0])) counts.set(at, (count += change));
  return [...counts];
}

function area(label, tone, steps, seconds, describe, ceiling = 0) {
  const peak = steps.reduce((most, [, value]) => Math.max(most, value), 0), top = Math.max(peak, ceiling) || 1;
  const path = steps.map(([at, value]) => `H${at}V${1 - value / top}`).join("");
  return el("div", "lane total", el("span", "lane-name", label, el("small", "", describe(peak))),
    el("div", "track", h("svg", { class: `is-${tone}`, viewBox: `0 0 ${seconds} 1`, preserveAspectRatio: "none", "aria-hidden": true },
      h("path", { d: `M0 1${path}H${seconds}V1Z` }))));
}

export function timelineView({ rows, seconds, landings, drains, spend }) {
  if (!rows.length) return empty("Nothing has run yet", "This tab will show when each node worked, waited and was gated.");
  const at = (time) => percent(time, seconds), landed = Map.groupBy(landings, ([id]) => id);
  const most = (innerWidth < 720 ? 4 : 10) * store.stretch, tick = TICK_SECONDS.find((step) => seconds / step <= most) ?? seconds;
  const ticks = Array.from({ length: Math.ceil((seconds * (1 - 0.4 / most)) / tick) }, (_, n) => n * tick);
  const { budget_usd, nodes, parents, shown } = store.run, known = new Set([...nodes, ...parents].map((node) => node.id));
  const dense = rows.length > 40; // then the newest come first, or they would be out of sight
  const pixelsPerSecond = ((Math.min(innerWidth, 1400) - 220) * store.stretch) / seconds;

  function span([kind, doing, start, end]) {
    const name = ["active", "reviewing"].includes(kind) ? doing : SPANS[kind];
    const fits = (end - start) * pixelsPerSecond > 6.5 * name.length + 10;
    const style = { left: at(start), width: at(end - start) };
    return h("i", { class: `span-${kind}`, style, title: `${name}, ${(end - start).toFixed(1)} s` }, fits && name);
  }

  // A parent's lane runs from the first start among its members to the last end.
  function parentRow({ id, members }) {
    const spans = rows.filter(([member]) => members.includes(member)).map(([, own]) => own);
    return [id, [["parent", "", Math.min(...spans.map((own) => own[0][2])), Math.max(...spans.map((own) => own.at(-1)[3]))]]];
  }
  const lanes = withParents(dense ? rows.toReversed() : rows, parents, ([id]) => id).map(([row]) => (row.members ? parentRow(row) : row));
  const kinds = new Set(lanes.flatMap(([, spans]) => spans.map(([kind]) => kind)));

  return el("div", "",
    el("div", "toolbar",
      el("p", "legend",
        Object.entries(SPANS).map(([kind, name]) => kinds.has(kind) && el("span", "", el("i", `span-${kind}`), name)),
        landings.length > 0 && el("span", "", el("i", "landing"), "landed")),
      choice("Zoom", [[1, "1×"], [4, "4×"], [16, "16×"]], store.stretch, (stretch) => update({ stretch }))),
    h("div", { class: `timeline ${dense ? "dense" : ""}`, tabIndex: 0, role: "region", "aria-label": "Timeline" },
      h("div", { class: "lanes", style: { width: `${100 * store.stretch}%`, "--tick": at(tick) } },
        el("div", "totals",
          el("div", "lane axis", el("span", "lane-name"),
            el("div", "track", ticks.map((time) => h("span", { style: { left: at(time) } }, clock(time))),
              drains.slice(1).map((time) => h("b", { style: { left: at(time) }, title: "Another drain began" }, "▾")))),
          area("Agents", "active", overlap(rows, ["active", "reviewing"]), seconds, (peak) => `${peak} at most`),
          area("Train", "gating", overlap(rows, ["queued", "hook", "green", "red", "rewrote", "void"]), seconds, (peak) => `${peak} at most`),
          spend.length > 1 && area("Spent", "reviewing", spend, seconds, () => `${shown.spent} of ${shown.budget}`, budget_usd)),
        lanes.map(([id, spans]) =>
          h("div", { key: id, class: "lane" },
            h(known.has(id) ? "a" : "span", { class: "lane-name", href: link({ node: id }), title: id }, shortened(id)),
            el("div", "track",
              spans.map(span),
              landed.get(id)?.map(([, time]) => h("i", { class: "landing", style: { left: at(time) }, title: `Landed at ${clock(time)}` }))))))));
}
