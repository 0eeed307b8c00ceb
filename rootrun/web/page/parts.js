// Small pieces that every view uses. Preact makes a text node of each string, so no string becomes markup.

export const { h, render, Component, Fragment } = preact;

// In the order of a progress bar. Each has a sign, so that colour is never the only cue.
export const STATES = {
  landed: "✓", gating: "▸", reviewing: "◐", active: "●", waiting: "‖",
  escalated: "!", blocked: "×", stale: "↻", pending: "○", skipped: "–",
};
export const isBusy = (node) => ["active", "reviewing", "gating"].includes(node.state);

export const el = (name, className, ...children) => h(name, { class: className || undefined }, ...children);
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (part, whole) => `${whole ? Math.min(100, (100 * part) / whole) : 0}%`;
export const moment = (at) => new Date(at * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const timeOfDay = (at) => new Date(at * 1000).toLocaleTimeString([], { hourCycle: "h23" });

// Where a long id is cut, it loses its middle, since ids often begin alike.
export const shortened = (id) => (id.length > 14 ? el("span", "shortened", el("span", "", id.slice(0, -8)), el("span", "", id.slice(-8))) : id);

// Text in backticks or a fence is shown as code. Nothing else in it has any meaning.
export const withCode = (text) =>
  text.split(/^(`{3,}).*\n([^]*?)\n\1$\n?/m).map((block, n) =>
    n % 3 === 1 ? null : n % 3 === 2 ? el("code", "block", block) : block.split(/`([^`\n]+)`/).map((part, m) => (m % 2 ? el("code", "", part) : part)));
export const prose = (text, className = "") => text && el("p", `prose ${className}`, withCode(text));
export const tokens = (prefix, pieces) =>
  pieces.map(([kind, text]) => (kind ? el("span", kind.replace(/\S+/g, `${prefix}-$&`), text) : text));

export const badge = (state) =>
  el("span", `badge is-${state}`, h("span", { "aria-hidden": true }, STATES[state]), state);
export const tag = (tone, text) => el("span", `badge is-${tone}`, text);
export const button = (label, onClick, className = "", more = {}) =>
  h("button", { type: "button", class: `button ${className}`, onClick, ...more }, label);
export const empty = (title, text, ...more) => el("div", "empty", el("strong", "", title), prose(text), ...more);
export const output = (text) => h("pre", { class: "output", tabIndex: 0 }, text);
export const labelled = (title, ...body) => el("section", "labelled", el("h3", "", title), ...body);
export const trouble = (error, tone = "escalated", ...more) =>
  h("div", { class: `banner is-${tone}`, role: "alert" }, el("strong", "", withCode(error.cause)), prose(error.hint), ...more);

export const tabs = (label, entries, current) =>
  h("nav", { class: "tabs", "aria-label": label }, entries.map(([key, name, href, count]) =>
    h("a", { href, "aria-current": key === current ? "page" : undefined }, name, count > 0 && el("span", "count", count))));

export const whenLoaded = (data, view) =>
  data === undefined ? el("div", "empty muted loading", "Loading…")
    : data === null ? empty("This did not fit in the report", "Use `rootrun serve` or `rootrun show` to see it.") : view(data);

// The items in their order, with each parent before its first member. Each comes with its depth.
export function withParents(items, parents, idOf = (node) => node.id) {
  const holders = Map.groupBy(parents.flatMap((parent) => parent.members.map((id) => [id, parent])), ([id]) => id), listed = new Set();
  return items.flatMap((item) => {
    const around = (holders.get(idOf(item)) ?? []).map(([, parent]) => parent).sort((a, b) => b.members.length - a.members.length);
    const fresh = around.map((parent, depth) => [parent, depth]).filter(([parent]) => !listed.has(parent) && listed.add(parent));
    return [...fresh, [item, around.length]];
  });
}

export const choice = (label, options, chosen, choose) =>
  h("div", { class: "choice", role: "group", "aria-label": label },
    options.map(([value, text]) =>
      h("button", { type: "button", "aria-pressed": value === chosen, onClick: () => choose(value) }, text)));

// The address comes from a forge, so anything but a web address stays text.
export const webLink = (url, text = url) => (/^https?:\/\//.test(url) ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, text) : text);
export const pullLink = ({ pull_request: pull }) => pull && webLink(pull.url, `Pull request #${pull.number} (${pull.state})`);
