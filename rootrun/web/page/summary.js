// The summary: what needs you, what is running, what has landed and what it cost.

import { answerButtons } from "./actions.js";
import { STATES, clock, el, h, isBusy, moment, percent, plural, trouble, usd } from "./parts.js";
import { link, store, update } from "./store.js";

const FIRST_NEEDS = 4;

const figure = (title, value, unit, ...below) =>
  el("div", "figure", el("h2", "", title), el("p", "value", value, unit && el("span", "", ` ${unit}`)), ...below);
const names = (nodes) => nodes.map((node, n) => [n ? ", " : "", h("a", { href: link({ node: node.id }) }, node.id)]);

export function figures(run) {
  const having = (state) => run.nodes.filter((node) => node.state === state);
  const [stuck, blocked, parked, busy] = [having("escalated"), having("blocked"), having("waiting"), run.nodes.filter(isBusy)];
  const bar = (parts, whole) =>
    el("div", "bar", parts.map(([tone, part, title]) => part > 0 && h("i", { class: `is-${tone}`, title, style: { width: percent(part, whole) } })));
  const share = (state) => [state, having(state).length, `${having(state).length} ${state}`];
  const besides = [
    run.reserved_usd > 0 && `${usd(run.reserved_usd)} reserved`,
    run.subscription_tokens > 0 && `${plural(run.subscription_tokens, "token")} on subscriptions`,
  ].filter(Boolean).join(", ");
  return h("section", { class: "figures", "aria-label": "Summary" },
    el("div", stuck.length ? "urgent" : "", figure("Needs you", stuck.length, "",
      el("p", "note", stuck.length ? `blocking ${plural(blocked.length, "other node")}` : "Nothing to answer"))),
    el("div", "", figure("Running", busy.length, parked.length ? `and ${parked.length} parked` : "",
      el("p", "note", busy.length ? names(busy.slice(0, 12)) : run.begun ? `${clock(run.seconds)} spent in drains` : "Not started"))),
    el("div", "", figure("Landed", having("landed").length, `of ${run.nodes.length}`,
      bar(Object.keys(STATES).filter((state) => state !== "pending").map(share), run.nodes.length))),
    el("div", "", figure("Spent", usd(run.spend_usd), `of ${usd(run.budget_usd)}`,
      bar([[run.spend_usd > 0.9 * run.budget_usd ? "escalated" : "active", run.spend_usd, "spent"], ["pending", run.reserved_usd, "reserved"]], run.budget_usd),
      besides && el("p", "note", besides))));
}

export function banners(run) {
  const { ended, asleep, problem } = run, left = run.nodes.some((node) => ["pending", "stale"].includes(node.state));
  const stopped = !run.running && run.begun && left;
  return [
    problem && trouble({ cause: problem.cause, hint: `${problem.hint} Until then, this page shows the nodes from the log, and nothing can be changed.` }),
    asleep && trouble({ cause: asleep.reason, hint: `The drain waits until ${moment(asleep.until)}.` }, "gating"),
    stopped && trouble({
      cause: ended ? ended.reason || "No drain is running, and there is work to do." : "The last drain was killed.",
      hint: "The work is saved, and the next drain continues it.",
    }, [1, 2, 3].includes(ended?.exit_code) && ended.reason ? "escalated" : "gating"),
  ];
}

export function needs(run) {
  const nodes = run.nodes.filter((node) => node.state === "escalated"), more = nodes.length - FIRST_NEEDS;
  return nodes.length > 0 && h("section", { class: "needs", "aria-label": "Needs you" },
    nodes.slice(0, FIRST_NEEDS).map((node) =>
      h("article", { key: node.id, class: "need" },
        el("div", "",
          el("h3", "", h("a", { href: link({ node: node.id }) }, node.id), el("span", "", node.intent)),
          el("p", "", node.reason)),
        answerButtons(node))),
    more > 0 && h("a", { class: "more", href: link({ tab: "nodes" }), onClick: () => update({ only: "escalated", filter: "" }) }, `And ${more} more`));
}

export const notices = () =>
  store.run.notices.length > 0 &&
  el("details", "notices", el("summary", "", `${plural(store.run.notices.length, "notice")} from the last drain`),
    store.run.notices.map((text) => el("p", "", text)));
