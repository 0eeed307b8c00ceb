// The actions that a person can take. Each is confirmed in a dialog, which also shows any error.

import { button, el, h, plural, trouble } from "./parts.js";
import { embedded, send } from "./source.js";
import { link, refresh, store, update } from "./store.js";

const ask = (dialog) => update({ dialog });
const field = (label, name, more = {}, note = "") =>
  el("label", "field", el("span", "", label, note && el("small", "", note)),
    h(more.rows ? "textarea" : "input", { name, required: true, autocomplete: "off", ...more }));
const checkbox = (label, name) => el("label", "checkbox", h("input", { type: "checkbox", name }), label);
const linesOf = (text) => (text ?? "").split("\n").map((line) => line.trim()).filter(Boolean);

const ANSWERS = {
  amend: ["Amend", "The planner's amendment is written to the graph file. The next drain uses it."],
  retry: ["Retry", "The step that failed runs again. Fix the cause of the failure first."],
  guide: ["Guide", "The specialist gets another round, and every role sees what you write."],
  accept: ["Accept", "The node's worktree, with any edits of yours, goes to the hook without further review. The commit records that you accepted it."],
  skip: ["Skip", "The node and its dependants are left out of the run. Its work is kept, and you can undo this."],
};

// Such a node has no failed step and no worktree: the question is about what a person did to its commit.
const ABOUT_HISTORY = {
  retry: "The specialist makes the change again, in a new commit.",
  guide: "The specialist makes the change again, with what you write.",
  accept: "The branch stays as it is, and the node counts as done.",
};

function answer(node, action) {
  const [verb, usual] = ANSWERS[action];
  const restores = node.dropped && action === "retry" && "The node comes back with its work, and so do its dependants.";
  const text = (node.question && ABOUT_HISTORY[action]) || restores || usual;
  ask({
    title: `${verb} ${node.id}`, verb, text, danger: action === "skip",
    fields: action === "guide" && field("Guidance", "guidance", { rows: 5 }),
    submit: (form) => send("POST", [store.run.name, "nodes", node.id, "resolve"], { action, ...form }),
  });
}

// The fingerprint is taken now, so that no refresh can change what is approved.
function approve({ id, fingerprint, diff }) {
  ask({
    title: `Approve ${id}`, verb: "Approve",
    text: `This approves the diff on the screen (${fingerprint.slice(0, 12)}), and no other.`,
    fields: diff.cut > 0 && trouble({ cause: `${plural(diff.cut, "line")} of the diff did not fit on this page.`, hint: "`rootrun show` prints the whole diff." }, "gating"),
    submit: () => send("POST", [store.run.name, "nodes", id, "approve"], { fingerprint }),
  });
}

// Approving and amending are offered only beside the diff that they are about.
export function answerButtons(node) {
  if (embedded) return null;
  const likeliest = node.choices.find((action) => action !== "retry");
  return el("div", "buttons", node.choices.map((action) => {
    const style = action === likeliest ? "primary" : "";
    if (!node.diff && (action === "approve" || action === "amend"))
      return h("a", { class: "button primary", href: link({ node: node.id }) }, `Read and ${action}`);
    if (action === "approve") return button("Approve", () => approve(node), style);
    return button(ANSWERS[action][0], () => answer(node, action), style);
  }));
}

export function addNode(origin) {
  const after = origin && store.run.nodes.filter((node) => node.deps.includes(origin) && node.state === "landed");
  ask({
    title: origin ? `Add a subtask to ${origin}` : "Add a node", verb: "Add",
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

export function startDrain() {
  const { name, jobs, budget_usd } = store.run;
  ask({
    title: `Drain ${name}`, verb: "Start", text: "The drain continues from where the run stopped. It keeps running if you close this page or its server.",
    fields: [
      field("Budget in USD", "budget", { type: "number", min: 0, step: "any", defaultValue: budget_usd }, "for the whole run"),
      field("Jobs", "jobs", { type: "number", min: 1, defaultValue: jobs }, "how many nodes may work at once"),
      checkbox("Wait for a usage limit or an outage to pass, instead of pausing", "wait"),
    ],
    submit: (form) => send("POST", [name, "drain"], { jobs: +form.jobs, budget_usd: +form.budget, wait: !!form.wait }),
  });
}

export const stopDrain = () =>
  ask({
    title: "Stop the drain", verb: "Stop", danger: true, text: "The work is saved. The next drain repeats only the model calls that were in progress.",
    submit: () => send("DELETE", [store.run.name, "drain"]),
  });

export function Dialog({ dialog }) {
  async function onSubmit(event) {
    event.preventDefault();
    const form = event.target;
    update({ dialog: Object.assign(dialog, { busy: true, error: null }) });
    try {
      await dialog.submit(Object.fromEntries(new FormData(form)));
      form.parentNode.close();
    } catch (error) {
      dialog.error = error;
    }
    dialog.busy = false;
    await refresh();
  }
  const onClose = () => store.dialog === dialog && update({ dialog: null });
  return h("dialog", { ref: showModal, onClose, "aria-label": dialog.title },
    h("form", { onSubmit },
      el("h2", "", dialog.title), el("p", "muted", dialog.text), dialog.fields, dialog.error && trouble(dialog.error),
      el("div", "buttons end",
        button("Cancel", (event) => event.target.closest("dialog").close()),
        h("button", { class: `button ${dialog.danger ? "danger" : "primary"}`, disabled: dialog.busy }, dialog.verb))));
}

const showModal = (element) => element?.showModal();
