// One node: what it needs, what it changed, and how it got there.

import { addNode, answerButtons } from "./actions.js";
import { diffView, findingCard, plainDiff } from "./diff.js";
import { badge, button, clock, cost, el, empty, h, labelled, output, tag, timeOfDay } from "./parts.js";
import { embedded } from "./source.js";
import { link, loaded, store } from "./store.js";

const RESULTS = { green: "landed", red: "escalated", rewrote: "gating", void: "pending" };
const RESULT_LABELS = { green: "passed", red: "failed", rewrote: "rewrote files", void: "discarded" };

export const tabs = (label, entries, current) =>
  h("nav", { class: "tabs", "aria-label": label }, entries.map(([key, name, href, count]) =>
    h("a", { href, "aria-current": key === current ? "page" : undefined }, name, count > 0 && el("span", "count", count))));

export const whenLoaded = (data, view) =>
  data === undefined ? el("div", "empty muted", store.error ? "" : "Loading…")
    : data === null ? empty("This did not fit in the report", "Use `rootrun serve` or `rootrun show` to see it.") : view(data);

const hookView = ({ gates, proof }) => [
  gates.toReversed().map((gate) =>
    el("article", "box",
      el("header", "", tag(RESULTS[gate.result], RESULT_LABELS[gate.result]),
        el("span", "muted", gate.result === "void" ? "A node ahead in the train did not land as predicted" : Object.entries(gate.hooks).map(([name, passed]) => `${passed ? "✓" : "×"} ${name}`).join("  ")),
        el("time", "muted", timeOfDay(gate.at))),
      gate.output && output(gate.output))),
  proof && labelled("The output of the node's tests on the old code", output(proof)),
  !gates.length && !proof && empty("The hook has not run on this node"),
];

const transcriptView = ({ conversations }) =>
  conversations.length ? conversations.map(({ name, entries, cut }, place) =>
    h("details", { key: place, class: "file", open: place === 0 },
      el("summary", "", el("strong", "", name), cut && el("span", "muted", "only its end is shown")),
      entries.map(([kind, text]) => el("div", "entry", el("span", "muted", kind), kind === "reply" ? el("p", "prose", text) : output(text)))))
    : empty("No transcript", "rootrun records transcripts for API agents and agent CLIs, but not for command agents.");

const storyView = ({ story }) =>
  story.length ? el("ol", "story box", story.map(([at, text]) => el("li", "", el("time", "muted", timeOfDay(at)), text))) : empty("This node has not started");

function facts(node) {
  const list = (items, className) => el("ul", className, items.map((item) => el("li", "", item)));
  const prose = (title, text) => text && labelled(title, el("p", "prose", text));
  const nodes = (title, ids) => ids.length > 0 && labelled(title, el("p", "chips", ids.map((id) => h("a", { href: link({ node: id }) }, id))));
  return el("aside", "facts",
    labelled("Acceptance", list(node.acceptance, "dotted")),
    labelled("Writes", list(node.writes, "mono")),
    nodes("Lands after", node.deps),
    nodes("Lands before", store.run.nodes.filter((other) => other.deps.includes(node.id)).map((other) => other.id)),
    prose("Part of", node.part_of?.join("\n")),
    Object.keys(node.agents).length > 0 && labelled("Agents", list(Object.entries(node.agents).map(([role, name]) => [name, el("span", "muted", ` ${role}`)]))),
    prose("Message", node.message.split("\nRootrun-")[0].trim()),
    prose("Guidance", node.guidance.join("\n\n")),
    prose("Hand-over", node.handover),
    prose("The researcher's brief", node.brief),
    node.worktree && labelled("Worktree, which you may edit", el("p", "mono prose", node.worktree)));
}

export function nodeView(node) {
  const parts = {
    diff: ["Diff", () => diffView(node), node.diff.files.length],
    findings: ["Findings", () => (node.findings.length ? node.findings.map(findingCard) : empty("No finding was raised")), node.findings.length],
    hook: ["Hook", () => hookView(node), node.gates.length],
    transcript: ["Transcript", () => whenLoaded(loaded("transcript", node.id), transcriptView)],
    history: ["History", () => storyView(node)],
  };
  const part = Object.hasOwn(parts, store.route.part) ? store.route.part : "diff";
  const offered = { ...node, choices: node.choices.filter((action) => action !== "approve" || part === "diff") };
  return h("div", { key: node.id, class: "node" },
    el("header", "node-head",
      el("h1", "", node.id), badge(node.state),
      el("span", "muted", [node.commit?.slice(0, 10), node.seconds > 0 && clock(node.seconds), cost(node)].filter(Boolean).join(" · ")),
      !embedded && !store.run.problem && button("Add subtask", () => addNode(node.id))),
    el("p", "prose intent", node.intent),
    node.reason && el("section", node.choices.length || node.state === "escalated" ? "need" : `banner is-${node.state}`,
      el("p", "prose", node.reason), node.choices.length > 0 && answerButtons(offered)),
    node.proposal && labelled("The planner says", el("p", "prose", node.proposal.reason), node.proposal.diff && plainDiff(node.proposal.diff)),
    el("div", "split",
      el("div", "",
        tabs("Parts of the node", Object.entries(parts).map(([key, [name, , count]]) => [key, name, link({ node: node.id, part: key }), count]), part),
        h("div", { key: part, class: "stack" }, parts[part][1]())),
      facts(node)));
}
