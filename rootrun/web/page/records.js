// What was recorded of a node: its hook runs, its transcripts and its history.

import { el, empty, h, labelled, output, tag, timeOfDay, tokens, withCode } from "./parts.js";

const RESULTS = { green: ["landed", "passed"], red: ["escalated", "failed"], rewrote: ["gating", "rewrote files"], void: ["pending", "discarded"] };

function scrollToFailure(box) {
  const line = box?.querySelector(".failure");
  if (line) box.scrollTop = line.offsetTop - 60;
}

const hookRun = ({ at, result, hooks, asked_for, lines, failure, output: text }) =>
  h("article", { key: at, class: "box" },
    el("header", "", tag(...RESULTS[result]), asked_for && el("span", "muted", "the specialist asked for it"),
      el("span", "muted", result === "void" ? "A node ahead in the train did not land as predicted" : Object.entries(hooks).map(([name, passed]) => `${passed ? "✓" : "×"} ${name}`).join(" · ")),
      el("time", "muted", timeOfDay(at))),
    text && h("pre", { class: "output", tabIndex: 0, ref: scrollToFailure },
      lines.map((pieces, n) => el("div", n === failure ? "failure" : "", tokens("ansi", pieces), "\n"))));

export const hookView = ({ gates, proof }) => [
  gates.toReversed().map(hookRun),
  proof && labelled("The output of the node's tests on the old code", output(proof)),
  !gates.length && !proof && empty("The hook has not run on this node"),
];

export const transcriptView = ({ conversations }) =>
  conversations.length ? conversations.map(({ id, round, name, entries, cut }) =>
    h("details", { key: `${round} ${id}`, class: "file", open: name === "specialist" && round === 1 },
      el("summary", "", el("strong", "", name), conversations.at(-1).round > 1 && el("span", "muted", `round ${round}`), cut && el("span", "muted", "only its end is shown")),
      entries.map(([kind, text]) => el("div", "entry", el("span", "muted", kind), kind === "reply" ? el("p", "prose", text) : output(text)))))
    : empty("No transcript", "rootrun records transcripts for API agents and agent CLIs, but not for command agents.");

export const storyView = ({ story }) =>
  story.length ? el("ol", "story box", story.map(([at, text]) => el("li", "", el("time", "muted", timeOfDay(at)), el("span", "", withCode(text))))) : empty("This node has not started");
