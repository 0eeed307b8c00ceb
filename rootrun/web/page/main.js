// The page's header and overall layout.

import { Dialog, addNode, startDrain, stopDrain } from "./actions.js";
import { councilView } from "./council.js";
import { GraphView } from "./graph.js";
import { nodeView, tabs, whenLoaded } from "./node.js";
import { Fragment, button, el, empty, h, moment, render, trouble } from "./parts.js";
import { embedded } from "./source.js";
import { begin, link, loaded, store } from "./store.js";
import { banners, figures, needs, notices } from "./summary.js";
import { nodesView, reportView } from "./tables.js";
import { timelineView } from "./timeline.js";

const VIEWS = {
  graph: ["Graph", (run) => h(GraphView, { key: run.name, nodes: run.nodes })],
  timeline: ["Timeline", () => whenLoaded(loaded("timeline"), timelineView)],
  nodes: ["Nodes", (run) => nodesView(run.nodes)],
  council: ["Council", () => whenLoaded(loaded("council"), councilView)],
  report: ["Report", () => whenLoaded(loaded("report"), reportView)],
};

function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
}

function pulse(run) {
  if (embedded) return ["pending", `Report of ${moment(embedded.written)}`];
  if (store.offline) return ["gating", "Reconnecting…"];
  if (run.running) return ["active beating", "Draining"];
  return run.done ? ["landed", "Complete"] : ["pending", "Not running"];
}

function masthead({ run, runs, route }) {
  const [tone, words] = run ? pulse(run) : [], onChange = (event) => (location.hash = new URLSearchParams({ run: event.target.value }));
  const canAct = run && !embedded && !run.problem;
  return el("header", "masthead", el("div", "",
    h("a", { class: "brand", href: route.run ? link() : "#" },
      h("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: "M3 4l10 4L3 12" }),
        [[3, 4], [3, 12], [13, 8]].map(([cx, cy]) => h("circle", { cx, cy, r: 2.5 }))), el("span", "", "rootrun")),
    runs.length > 1
      ? h("select", { "aria-label": "Run", value: route.run, onChange }, runs.map(({ name, running }) => h("option", { value: name }, running ? `${name} (draining)` : name)))
      : el("strong", "run-name", run?.name),
    h("span", { class: `pulse is-${tone}`, role: "status" }, run && h("i"), el("span", "", words)),
    el("div", "buttons",
      canAct && button("Add node", () => addNode()),
      canAct && (run.running ? button("Stop", stopDrain) : tone !== "landed" && button("Start drain", startDrain, "primary")),
      button("◐", switchTheme, "icon", { "aria-label": "Switch between light and dark" }))));
}

function content({ run, route, runs, listed }) {
  if (!run) return listed && !runs.length && empty("This repository has no runs yet", "Start one with `rootrun drain GRAPH`, or name a graph: `rootrun serve GRAPH`.");
  if (route.node !== undefined) {
    const waiting = run.nodes.filter((node) => node.state === "escalated" && node.id !== route.node);
    return [
      el("p", "crumbs", h("a", { href: link() }, `← All of ${run.name}`),
        waiting.length > 0 && h("a", { href: link({ node: waiting[0].id }) }, `${waiting[0].id} needs you →`)),
      banners(run), whenLoaded(loaded("node", route.node), nodeView),
    ];
  }
  const tab = Object.hasOwn(VIEWS, route.tab) ? route.tab : "graph";
  return [
    el("h1", "unseen", run.branch), figures(run), needs(run), banners(run),
    el("div", "", tabs("Views", Object.entries(VIEWS).map(([key, [name]]) => [key, name, link({ tab: key })]), tab),
      h("div", { key: tab, class: "panel" }, VIEWS[tab][1](run))),
    notices(),
  ];
}

store.draw = () => {
  const stuck = store.run?.nodes.filter((node) => node.state === "escalated").length;
  document.title = `${stuck ? `(${stuck}) ` : ""}${store.run ? `${store.run.name} · ` : ""}rootrun`;
  render(
    h(Fragment, null, masthead(store),
      h("main", { tabIndex: -1 }, store.error && trouble(store.error), content(store)),
      store.dialog && h(Dialog, { dialog: store.dialog })),
    document.getElementById("page"));
};
addEventListener("resize", store.draw);
begin();
