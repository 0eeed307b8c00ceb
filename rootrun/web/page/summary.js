// The summary: what needs you, what is running, what has landed and what it cost.

import { startDrain } from "./actions.js";
import { STATES, button, el, h, isBusy, moment, percent, plural, prose, trouble, withCode } from "./parts.js";
import { canAct, link, store } from "./store.js";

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
    run.reserved_usd > 0 && `${run.shown.reserved} more reserved`,
    run.subscription_tokens > 0 && `${plural(run.subscription_tokens, "token")} on subscriptions`,
  ].filter(Boolean).join(", ");
  return h("section", { class: "figures", "aria-label": "Summary" },
    el("div", stuck.length ? "urgent" : "", figure("Needs you", stuck.length, "",
      el("p", "note", stuck.length ? `blocking ${plural(blocked.length, "other node")}` : "Nothing to answer"))),
    el("div", "", figure("Running", busy.length, parked.length ? `and ${parked.length} parked` : "",
      el("p", "note", busy.length ? names(busy.slice(0, 12)) : run.begun ? `${run.shown.seconds} in drains` : "Not started"))),
    el("div", "", figure("Landed", having("landed").length, `of ${run.nodes.length}`,
      bar(Object.keys(STATES).filter((state) => state !== "pending").map(share), run.nodes.length))),
    el("div", "", figure("Spent", run.shown.spent || "$0.00", `of ${run.shown.budget}`,
      bar([[run.spend_usd > 0.9 * run.budget_usd ? "escalated" : "active", run.spend_usd, "spent"], ["pending", run.reserved_usd, "reserved"]], run.budget_usd),
      besides && el("p", "note", besides))));
}

// Where the hint names a flag that the page's dialog has too, the button says so.
function remedy({ hint, exit_code, command }, mayStart) {
  const wait = hint.includes("--wait"), label = hint.includes("--budget") ? "Raise the budget" : wait ? "Continue, and wait" : "Continue";
  return el("div", "buttons",
    exit_code === 3 && hint.includes("--override") && h("a", { class: "button", href: link({ tab: "council" }) }, "Read the verdicts"),
    mayStart && button(label, () => startDrain({ wait })), el("code", "muted", command));
}

export const banners = ({ stopped, asleep }) => [
  asleep && trouble({ cause: asleep.reason, hint: `The drain waits until ${moment(asleep.until)}.` }, "gating"),
  stopped && trouble(stopped, [1, 2, 3].includes(stopped.exit_code) ? "escalated" : "gating", remedy(stopped, canAct())),
];

export function needs(run) {
  const nodes = run.nodes.filter((node) => node.state === "escalated"), more = nodes.length - FIRST_NEEDS;
  return nodes.length > 0 && h("section", { class: "needs", "aria-label": "Needs you" },
    nodes.slice(0, FIRST_NEEDS).map((node) =>
      h("article", { key: node.id, class: "need" },
        el("div", "",
          el("h3", "", h("a", { href: link({ node: node.id }) }, node.id), el("span", "", withCode(node.intent))),
          prose(node.reason)),
        h("a", { class: "button primary", href: link({ node: node.id }) }, canAct() ? `Read and ${node.choices.find((a) => a === "approve" || a === "amend") ?? "answer"}` : "Read"))),
    more > 0 && h("a", { class: "more", href: link({ tab: "nodes", state: "escalated" }) }, `And ${more} more`));
}

export const notices = () =>
  store.run.notices.length > 0 &&
  el("details", "notices", el("summary", "", `${plural(store.run.notices.length, "notice")} from the last drain`),
    store.run.notices.map((text) => prose(text)));
