// The page's header and overall layout.

import { addNode, startDrain, stopDrain } from "./actions.js";
import { councilView } from "./council.js";
import { Dialog } from "./dialog.js";
import { GraphView } from "./graph.js";
import { onShortcut } from "./keys.js";
import { nodeView, parentView } from "./node.js";
import { Fragment, button, el, empty, h, moment, render, tabs, trouble, whenLoaded } from "./parts.js";
import { reviewView } from "./review.js";
import { recall, remember } from "./saved.js";
import { embedded } from "./source.js";
import { begin, canAct, link, loaded, store } from "./store.js";
import { banners, figures, needs, notices } from "./summary.js";
import { nodesView, reportView } from "./tables.js";
import { timelineView } from "./timeline.js";

const VIEWS = {
  graph: ["Graph", (run) => h(GraphView, { key: run.name, run })],
  review: ["Review", () => whenLoaded(loaded("commits"), reviewView)],
  timeline: ["Timeline", () => whenLoaded(loaded("timeline"), timelineView)],
  nodes: ["Nodes", (run) => nodesView(run.nodes)],
  council: ["Council", () => whenLoaded(loaded("council"), councilView)],
  report: ["Report", () => whenLoaded(loaded("report"), reportView)],
};

function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  remember((style.colorScheme = dark ? "light" : "dark"), "theme");
}

function pulse(run) {
  if (embedded) return ["pending", `Report of ${moment(embedded.written)}`];
  if (store.offline) return ["gating", "Reconnecting…"];
  if (run.running) return ["active beating", "Draining"];
  if (run.problem) return ["escalated", "Cannot be read"];
  return run.done ? ["landed", "Complete"] : ["pending", "Not running"];
}

function masthead({ run, runs, route }) {
  const [tone, words] = run ? pulse(run) : [], onChange = (event) => (location.hash = new URLSearchParams({ run: event.target.value }));
  return el("header", "masthead", el("div", "",
    h("a", { class: "brand", href: route.run ? link() : "#" },
      h("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: "M3 4l10 4L3 12" }),
        [[3, 4], [3, 12], [13, 8]].map(([cx, cy]) => h("circle", { cx, cy, r: 2.5 }))), el("span", "", "rootrun")),
    runs.length > 1
      ? h("select", { "aria-label": "Run", value: route.run, onChange }, runs.map(({ name, running }) => h("option", { value: name }, running ? `${name} (draining)` : name)))
      : el("strong", "run-name", run?.name),
    h("span", { class: `pulse is-${tone} ${embedded ? "dated" : ""}`, role: "status" }, run && h("i"), el("span", "", words)),
    el("div", "buttons",
      run && canAct() && button("Add node", () => addNode()),
      run?.running ? !embedded && button("Stop", stopDrain) : run && canAct() && !run.done && button("Start drain", () => startDrain(), "primary"),
      button("◐", switchTheme, "icon", { "aria-label": "Switch between light and dark" }))));
}

function nodePage(run, id, error) {
  const waiting = run.nodes.find((node) => node.state === "escalated" && node.id !== id), parent = run.parents.find((found) => found.id === id);
  const isMissing = embedded && !parent && !run.nodes.some((node) => node.id === id);
  const failure = isMissing ? { cause: `This run has no node '${id}'.` } : error;
  return [
    el("p", "crumbs", h("a", { href: link() }, `← All of ${run.name}`),
      waiting && h("a", { href: link({ node: waiting.id }) }, `${waiting.id} needs you →`)),
    run.problem && trouble(run.problem), banners(run),
    failure ? trouble(failure) : parent ? parentView(parent) : whenLoaded(loaded("node", id), nodeView),
  ];
}

function content({ run, route, runs, listed, error }) {
  if (!run && error)
    return trouble(error, "escalated", el("div", "buttons", runs.map(({ name }) => h("a", { class: "button", href: link({ run: name }) }, `Open ${name}`))));
  if (!run) return listed && !runs.length && empty("This repository has no runs yet", "Start one with `rootrun drain GRAPH`, or name a graph: `rootrun serve GRAPH`.");
  if (route.node !== undefined) return nodePage(run, route.node, error);
  // The log alone lacks the nodes that have not begun, so counts from it would mislead.
  const problem = run.problem && trouble(run.problem, "escalated", !route.tab && el("div", "buttons", h("a", { class: "button", href: link({ tab: "nodes" }) }, "See what the log has")));
  if (problem && !route.tab) return problem;
  const tab = Object.hasOwn(VIEWS, route.tab) ? route.tab : "graph";
  return [
    el("h1", "unseen", run.branch), problem || [figures(run), needs(run)], banners(run),
    el("div", "", tabs("Views", Object.entries(VIEWS).map(([key, [name]]) => [key, name, link({ tab: key })]), tab),
      error ? trouble(error) : h("div", { key: tab, class: tab === "review" ? "" : "panel" }, VIEWS[tab][1](run))),
    notices(),
  ];
}

store.draw = () => {
  const stuck = store.run?.nodes.filter((node) => node.state === "escalated").length;
  document.title = `${stuck ? `(${stuck}) ` : ""}${store.run ? `${store.run.name} · ` : ""}rootrun`;
  render(
    h(Fragment, null, masthead(store),
      h("main", { tabIndex: -1 }, content(store)),
      store.dialog && h(Dialog, { dialog: store.dialog })),
    document.getElementById("page"));
};
document.documentElement.style.colorScheme = recall("theme") ?? "";
addEventListener("resize", store.draw);
addEventListener("keydown", onShortcut);
begin();
