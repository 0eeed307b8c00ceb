// The list of nodes, and the report.

import { STATES, badge, el, empty, h, plural, prose, pullLink, tag, webLink, withCode, withParents } from "./parts.js";
import { link, refineRoute, store } from "./store.js";

const HAPPENED = {
  red: ["escalated", "failed the hook"], upheld: ["gating", "had a finding upheld"], revised: ["active", "was revised"],
  asked: ["reviewing", "needed a person"], conflicted: ["waiting", "had a conflict"],
};
const WHERE_TO_LOOK = { red: "hook", upheld: "findings", revised: "revision" };

const table = (label, headings, rows, className = "") =>
  h("div", { class: "scroller", tabIndex: 0, role: "region", "aria-label": label },
    el("table", className, headings.some(Boolean) && el("thead", "", el("tr", "", headings.map((text) => el("th", "", text)))), el("tbody", "", rows)));

export function nodesTable(nodes) {
  const figures = ["working", "waiting", "spent", ...(store.run.reserved_usd > 0 ? ["reserved"] : [])], part = WHERE_TO_LOOK[store.route.happened];
  return table("Nodes", ["node", "state", "intent", ...figures],
    withParents(nodes, store.run.parents).map(([{ id, state, intent, reason, begun, shown, members, pull_request, happened = [] }, depth]) =>
      h("tr", { key: id, class: members && "parent" },
        h("td", { class: "id", style: { "--depth": depth } }, h("a", { href: link({ node: id, ...(part && { part }) }) }, id)),
        el("td", "", badge(state)),
        el("td", "wide", withCode(intent), prose(members ? `holds ${plural(members.length, "node")}` : reason, "muted"),
          el("p", "chips", pullLink({ pull_request }), happened.map((kind) => tag(...HAPPENED[kind])))),
        [begun && shown.seconds, begun && shown.waiting, shown.spent, shown.reserved].slice(0, figures.length)
          .map((text, n) => h("td", { "data-label": figures[n] }, text || null)))), "nodes");
}

export function nodesView(nodes) {
  const { find = "", state = "", happened = "" } = store.route;
  const set = (key) => ({ target }) => (refineRoute({ [key]: target.value }), store.draw());
  const found = nodes.filter((node) => (!state || node.state === state) && (!happened || node.happened.includes(happened)) &&
    `${node.id} ${node.intent} ${node.reason}`.toLowerCase().includes(find.toLowerCase()));
  const option = (value, text, count) => h("option", { value }, count === undefined ? text : `${text} (${count})`);
  return el("div", "",
    el("div", "toolbar",
      h("input", { type: "search", placeholder: "Find a node", "aria-label": "Find a node", value: find, onInput: set("find") }),
      h("select", { "aria-label": "State", value: state, onChange: set("state") }, option("", "Every state"), Object.keys(STATES).map((name) => option(name, name))),
      h("select", { "aria-label": "What happened", value: happened, onChange: set("happened") }, option("", "Whatever happened"),
        Object.entries(HAPPENED).map(([kind, [, text]]) => option(kind, text, nodes.filter((node) => node.happened.includes(kind)).length)))),
    found.length ? nodesTable(found) : empty("No node matches"));
}

export function reportView({ tables }) {
  const last = (title) => title === "Nodes"; // it may be long
  const cell = (headings) => (text, n) =>
    headings[n] === "node" ? el("td", "id", h("a", { href: link({ node: text }) }, text)) : el("td", "", headings[n] === "link" ? webLink(text) : withCode(text));
  return el("div", "report", tables.toSorted((a, b) => last(a[0]) - last(b[0])).map(([title, headings, rows]) =>
    el("section", `report-${title.toLowerCase().split(" ")[0]}`, el("h3", "", title),
      table(title, headings[0] ? headings : [], rows.map((row) => el("tr", "", row.map(cell(headings))))))));
}
