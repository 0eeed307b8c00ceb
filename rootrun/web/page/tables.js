// The list of nodes, and the report.

import { STATES, badge, clock, cost, el, empty, h } from "./parts.js";
import { link, store, update } from "./store.js";

const table = (label, headings, rows) =>
  h("div", { class: "scroller", tabIndex: 0, role: "region", "aria-label": label },
    el("table", "", headings.some(Boolean) && el("thead", "", el("tr", "", headings.map((text) => el("th", "", text)))), el("tbody", "", rows)));

export function nodesView(nodes) {
  const words = store.filter.toLowerCase();
  const fits = (node) => (!store.only || node.state === store.only) && `${node.id} ${node.intent} ${node.reason}`.toLowerCase().includes(words);
  const rows = nodes.filter(fits).map((node) =>
    h("tr", { key: node.id },
      el("td", "", h("a", { href: link({ node: node.id }) }, node.id)),
      el("td", "", badge(node.state)),
      el("td", "wide", node.intent, node.reason && el("p", "muted", node.reason)),
      el("td", "", node.seconds > 0 && clock(node.seconds)),
      el("td", "", cost(node))));
  return el("div", "",
    el("div", "toolbar",
      h("input", { type: "search", placeholder: "Find a node", "aria-label": "Find a node", value: store.filter, onInput: (event) => update({ filter: event.target.value }) }),
      h("select", { "aria-label": "State", value: store.only, onChange: (event) => update({ only: event.target.value }) },
        h("option", { value: "" }, "Every state"), Object.keys(STATES).map((state) => h("option", { value: state }, state)))),
    rows.length ? table("Nodes", ["node", "state", "intent", "time", "cost"], rows) : empty("No node matches"));
}

export function reportView({ tables }) {
  const last = (title) => title === "Nodes"; // it may be long
  return el("div", "report", tables.toSorted((a, b) => last(a[0]) - last(b[0])).map(([title, headings, rows]) =>
    el("section", `report-${title.toLowerCase()}`, el("h3", "", title),
      table(title, headings[0] ? headings : [], rows.map((row) => el("tr", "", row.map((cell) => el("td", "", cell))))))));
}
