// Draft comments on lines. Each keystroke is saved, and a node's drafts are sent together as one revision.

import { button, el, h, prose } from "./parts.js";
import { recallForRun, rememberForRun, store, update } from "./store.js";

export const draftsOn = (id) => recallForRun(store.run, "comments", id) ?? [];
export const commentsOn = (id) => draftsOn(id).filter(({ text }) => text.trim());

const keep = (id, drafts) => rememberForRun(drafts.length ? drafts : null, "comments", id);
// Another tab may have changed a comment since it was sent. Then it stays.
export const forgetComments = (id, sent) => keep(id, commentsOn(id).filter(({ key, text }) => !sent.some((other) => other.key === key && other.text === text)));

export function addComment(id, place) {
  const key = crypto.randomUUID();
  keep(id, [...commentsOn(id), { key, ...place, text: "" }]);
  update({ editing: key });
}

const focusAtEnd = (box) => box && (box.focus(), box.setSelectionRange(box.value.length, box.value.length));

export function commentCard(id, comment, isAdrift) {
  const { key, path, line, code, text } = comment, editing = store.editing === key;
  const onInput = ({ target }) => keep(id, draftsOn(id).map((other) => (other.key === key ? { ...other, text: target.value } : other)));
  function close({ target }, deleted) {
    let before = target.closest(".comment");
    while (before && !before.matches(".line")) before = before.previousElementSibling;
    keep(id, commentsOn(id).filter((other) => !deleted || other.key !== key));
    update({ editing: null });
    before?.focus();
  }
  const onKeyDown = (event) => (event.key === "Escape" || (event.key === "Enter" && (event.ctrlKey || event.metaKey))) && close(event);
  return (editing || text.trim()) && h("article", { key, class: "comment is-active" },
    el("header", "", el("strong", "", "Your comment"), el("span", "muted", "not sent yet"),
      el("div", "buttons", editing ? button("Done", close) : button("Edit", () => update({ editing: key })), button("Delete", (event) => close(event, true)))),
    isAdrift && el("p", "muted", `On ${path}:${line}, which is not in this diff:`, el("code", "block", code)),
    editing ? h("textarea", { ref: focusAtEnd, rows: 3, "aria-label": `Comment on line ${line} of ${path}`, defaultValue: text, onInput, onKeyDown }) : prose(text));
}
