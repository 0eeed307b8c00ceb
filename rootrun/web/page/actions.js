// The actions that a person can take.

import { commentsOn, forgetComments } from "./comments.js";
import { ask, checkbox, field } from "./dialog.js";
import { button, el, h, plural, trouble } from "./parts.js";
import { send } from "./source.js";
import { canAct, link, loaded, store } from "./store.js";

const linesOf = (text) => (text ?? "").split("\n").map((line) => line.trim()).filter(Boolean);
const capital = (word) => word[0].toUpperCase() + word.slice(1);

// Every request about a node says which question was on the screen, or that none was.
function askAbout(id, dialog, request) {
  const seen = store.asRead?.identity ?? "", commit = () => store.run.nodes.find((node) => node.id === id)?.commit, shown = commit();
  async function submit(form) {
    const [route, body] = request(form, shown);
    await send("POST", [store.run.name, "nodes", id, route], { ...body, seen });
    Object.assign(store, { asRead: null, refusal: null });
    dialog.done?.();
  }
  ask({ ...dialog, submit, isOutdated: () => (loaded("node", id)?.identity ?? seen) !== seen || commit() !== shown });
}

function answer({ id, offers, diff }, action) {
  const { fingerprint } = store.asRead ?? {}, lands = ["approve", "accept"].includes(action);
  askAbout(id, {
    title: `${capital(action)} ${id}`, verb: capital(action), text: offers[action], danger: action === "skip",
    draft: action === "guide" && `guide ${id}`,
    fields: [
      action === "guide" && field("Guidance", "guidance", { rows: 5 }),
      lands && diff.cut > 0 && trouble({ cause: `${plural(diff.cut, "line")} of the diff did not fit on this page.`, hint: "`rootrun show` prints the whole diff." }, "gating"),
    ],
  }, (form) => (action === "approve" ? ["approve", { fingerprint }] : ["resolve", { action, ...form }]));
}

// An answer that lands a diff is offered only beside that diff.
export function answerButtons(node, besideDiff) {
  const likeliest = node.choices.find((action) => action !== "retry");
  return canAct() && el("div", "buttons", node.choices.map((action) => {
    const style = action === likeliest ? "primary" : "";
    if (!besideDiff && ["approve", "accept"].includes(action))
      return h("a", { class: `button ${style}`, href: link({ node: node.id }) }, `Read and ${action}`);
    return button(capital(action), () => answer(node, action), style);
  }));
}

function revise({ id, state, commit, choices, if_revised }, done) {
  const comments = commentsOn(id), general = comments.length > 0;
  const effect = commit ? "The specialist revises the commit, which is then replaced. Later commits go through the hook again."
    : choices.length ? "The specialist gets another round, with what you write."
    : `The specialist is told ${state === "pending" ? "when it starts" : "as soon as it can be"}, and the node cannot land before that.`;
  askAbout(id, {
    title: general ? `Send ${plural(comments.length, "comment")} to ${id}` : `Ask ${id} for a change`, verb: "Send", text: `${effect} ${if_revised}`, draft: `revise ${id}`,
    fields: [
      general && el("ul", "dotted sent", comments.map(({ path, line, text }) => el("li", "", el("span", "mono muted", `${path}:${line} `), text))),
      field(general ? "Anything else" : "What should change", "text", { rows: 4, required: !general }, general && "optional"),
      commit && checkbox("Keep the commit, and add another", "follow_up"),
    ],
    done: () => (forgetComments(id, comments), done?.(comments)),
  }, (form, commit) => ["revise", { commit, text: form.text, follow_up: !!form.follow_up, comments: comments.map(({ key, on, ...comment }) => comment) }]);
}

export function reviseButton(node, done) {
  const count = commentsOn(node.id).length;
  if (!canAct() || (node.choices.length && !count)) return null; // Guide does the same
  return button(count ? `Send ${plural(count, "comment")}` : "Ask for a change", () => revise(node, done), count ? "primary" : "", { "data-key": "s" });
}

export function dropButton({ id, state, choices, members, if_dropped }) {
  const dialog = { title: `Drop ${id}`, verb: "Drop", danger: true, text: `${if_dropped} Any commits are taken off the branch.` };
  const drop = () => (members ? ask({ ...dialog, submit: () => send("POST", [store.run.name, "nodes", id, "drop"]) }) : askAbout(id, dialog, (form, commit) => ["drop", { commit }]));
  return canAct() && state !== "skipped" && !choices?.length && button("Drop", drop, "", { "data-key": "d" });
}

export function addNode(origin) {
  const after = origin && store.run.nodes.filter((node) => node.deps.includes(origin) && node.state === "landed");
  ask({
    title: origin ? `Add a subtask to ${origin}` : "Add a node", verb: "Add", draft: `add ${origin}`,
    text: origin
      ? `The subtask lands after ${origin}, and before the nodes that depend on ${origin}.` +
        (after.length ? ` These nodes have already landed, so they will become stale and get a follow-up: ${after.map((node) => node.id).join(", ")}.` : "")
      : "The node is stored in the run's log. Your graph file is not changed.",
    fields: [
      field("Id", "id", { maxLength: 100 }),
      field("Intent", "intent", { rows: 2 }),
      field("Acceptance", "acceptance", { rows: 2 }, "one on each line"),
      field("Writes", "writes", { rows: 2, class: "mono" }, "a path on each line"),
      !origin && field("Deps", "deps", { rows: 1, required: false }, "an id on each line, if any"),
      checkbox("Wait for my approval before it lands", "approve"),
    ],
    submit: (form) =>
      send("POST", [store.run.name, "nodes", ...(origin ? [origin, "subtasks"] : [])], {
        ...form, acceptance: linesOf(form.acceptance), writes: linesOf(form.writes), deps: linesOf(form.deps), approve: !!form.approve,
      }),
  });
}

// A limit is sent only if the person has changed it, so that the config still decides the others.
export function startDrain({ wait = false } = {}) {
  const { name, configured, shown, nothing_to_drain } = store.run;
  if (nothing_to_drain) return ask({ title: "There is nothing to drain", text: nothing_to_drain });
  const changed = (form) => Object.keys(configured).filter((key) => +form[key] !== configured[key]).map((key) => [key, +form[key]]);
  ask({
    title: `Drain ${name}`, verb: "Start", text: "The drain continues from where the run stopped. It keeps running if you close this page or its server.",
    fields: [
      field("Budget in USD", "budget_usd", { type: "number", min: 0, step: "any", defaultValue: configured.budget_usd }, `for the whole run${shown.spent && `, which has spent ${shown.spent}`}`),
      field("Jobs", "jobs", { type: "number", min: 1, defaultValue: configured.jobs }, "how many nodes may work at once"),
      checkbox("Wait for a usage limit or an outage to pass, instead of pausing", "wait", { defaultChecked: wait }),
    ],
    submit: (form) => send("POST", [name, "drain"], { ...Object.fromEntries(changed(form)), wait: !!form.wait }),
  });
}

export const stopDrain = () =>
  ask({
    title: "Stop the drain", verb: "Stop", danger: true, text: "The work is saved. The next drain repeats only the model calls that were in progress.",
    submit: () => send("DELETE", [store.run.name, "drain"], undefined, { stay: true }),
  });
