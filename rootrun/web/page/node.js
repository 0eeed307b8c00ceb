// One node: what it needs, what it changed, and how it got there.

import { addNode, answerButtons, dropButton, reviseButton } from "./actions.js";
import { diffView, findingCard, plainDiff, revisionView } from "./diff.js";
import { badge, button, el, empty, h, labelled, prose, pullLink, tabs, trouble, whenLoaded, withCode } from "./parts.js";
import { hookView, storyView, transcriptView } from "./records.js";
import { canAct, link, loaded, store, update } from "./store.js";
import { nodesTable } from "./tables.js";

const usage = ({ shown }) =>
  el("dl", "usage", [["Working", shown.seconds], ["Waiting", shown.waiting], ["Spent", shown.spent], ["Reserved", shown.reserved]]
    .map(([name, value]) => value && [el("dt", "muted", name), el("dd", "", value)]));

function facts(node) {
  const list = (items, className) => el("ul", className, items.map((item) => el("li", "", item)));
  const section = (title, text) => text && labelled(title, prose(text));
  const nodes = (title, ids) => ids.length > 0 && labelled(title, el("p", "chips", ids.map((id) => h("a", { href: link({ node: id }) }, id))));
  return el("aside", "facts",
    node.begun && labelled("Time and cost", usage(node)),
    labelled("Acceptance", list(node.acceptance.map(withCode), "dotted")),
    labelled("Writes", list(node.writes, "mono")),
    nodes("Lands after", node.deps),
    nodes("Lands before", store.run.nodes.filter((other) => other.deps.includes(node.id)).map((other) => other.id)),
    nodes("Part of", store.run.parents.filter(({ members }) => members.includes(node.id)).map(({ id }) => id)),
    Object.keys(node.agents).length > 0 && labelled("Agents", list(Object.entries(node.agents).map(([role, name]) => [name, el("span", "muted", ` ${role}`)]))),
    section("Message", node.message.split("\nRootrun-")[0].trim()),
    section("Guidance", node.guidance.join("\n\n")),
    section("Hand-over", node.handover),
    section("The researcher's brief", node.brief),
    node.worktree && labelled("Worktree, which you may edit", el("p", "mono prose", node.worktree)));
}

// Until the person says that they have read this, their answers name the earlier version and are refused.
function changesSinceRead(now) {
  const before = store.asRead ?? now, changes = loaded("changes");
  if (before.identity === now.identity && !store.refusal) return null;
  const said = ({ state, reason }) => [badge(state), " ", prose(reason, "inline")];
  return h("section", { class: "changed box is-gating", role: "alert", tabIndex: -1 },
    el("header", "", el("strong", "", store.refusal?.cause ?? "This node has changed since you opened it."),
      button("I have read the changes", () => update({ asRead: now.identity ? now : null, refusal: null }), "primary")),
    before.reason !== now.reason && [labelled("It said", el("div", "", said(before))), labelled("It now says", el("div", "", said(now)))],
    before.fingerprint === now.fingerprint ? el("p", "muted", before === now ? "Below is the node as it is now." : "Its diff is the same, but the node has moved on since.")
      : changes ? labelled("Changes to its diff", diffView(changes, { ifEmpty: ["Only the code beneath it has changed"] }))
      : el("p", "muted", "Its diff has changed. Read the whole of it below."));
}

export function nodeView(node) {
  const { id, findings } = node, ifEmpty = ["No file has changed", "The diff appears here after each of the specialist's turns."];
  const parts = {
    diff: ["Diff", () => diffView(node.diff, { findings, id, ifEmpty }), node.diff.files.length],
    ...(node.revision && { revision: ["Revision", () => revisionView(node.revision, { id })] }),
    findings: ["Findings", () => (findings.length ? findings.map((found) => findingCard(found, findings)) : empty("No finding was raised")), findings.length],
    hook: ["Hook", () => hookView(node), node.gates.length],
    transcript: ["Transcript", () => whenLoaded(loaded("transcript", id), transcriptView)],
    history: ["History", () => storyView(node)],
  };
  const part = Object.hasOwn(parts, store.route.part) ? store.route.part : "diff";
  return h("div", { key: id, class: "node" },
    el("header", "node-head",
      el("h1", "", id), badge(node.state), node.commit && el("span", "muted mono", node.commit.slice(0, 10)), pullLink(node),
      el("div", "buttons", reviseButton(node), dropButton(node), canAct() && button("Add subtask", () => addNode(id)))),
    prose(node.intent, "intent"),
    changesSinceRead(node),
    node.unreadable && trouble({ cause: node.unreadable, hint: "The diff lacks those edits, and no answer is possible until that is put right." }),
    node.reason && el("section", node.choices.length || node.state === "escalated" ? "need" : `banner is-${node.state}`,
      prose(node.reason), node.choices.length > 0 && answerButtons(node, part === "diff")),
    node.proposal && labelled("The planner says", prose(node.proposal.reason), node.proposal.diff && plainDiff(node.proposal.diff)),
    el("div", "split",
      el("div", "",
        tabs("Parts of the node", Object.entries(parts).map(([key, [name, , count]]) => [key, name, link({ node: id, part: key }), count]), part),
        h("div", { key: part, class: "stack" }, parts[part][1]())),
      facts(node)));
}

export const parentView = (parent) =>
  el("div", "node",
    el("header", "node-head", el("h1", "", parent.id), badge(parent.state), el("div", "buttons", dropButton(parent))),
    prose(parent.intent, "intent"),
    el("div", "panel", nodesTable(store.run.nodes.filter(({ id }) => parent.members.includes(id)))));
