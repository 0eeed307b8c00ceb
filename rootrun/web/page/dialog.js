// The dialog that confirms an action, keeps its draft, and shows any error.

import { button, el, h, prose, trouble } from "./parts.js";
import { recallForRun, refresh, rememberForRun, store, update } from "./store.js";

export const ask = (dialog) => update({ dialog, editing: null });
export const field = (label, name, more = {}, note = "") =>
  el("label", "field", el("span", "", label, note && el("small", "", note)),
    h(more.rows ? "textarea" : "input", { name, required: true, autocomplete: "off", ...more }));
export const checkbox = (label, name, more = {}) => el("label", "checkbox", h("input", { type: "checkbox", name, ...more }), label);

const valuesOf = (form) => Object.fromEntries(new FormData(form));

function open(element) {
  if (!element) return;
  const { draft } = store.dialog, { elements } = element.querySelector("form");
  for (const [name, value] of Object.entries((draft && recallForRun(store.run, "form", draft)) || {}))
    if (elements[name]) Object.assign(elements[name], elements[name].type === "checkbox" ? { checked: true } : { value });
  element.showModal();
}

export function Dialog({ dialog }) {
  async function onSubmit(event) {
    event.preventDefault();
    if (dialog.busy) return;
    const form = event.target;
    update({ dialog: Object.assign(dialog, { busy: true, error: null }) });
    try {
      await dialog.submit(valuesOf(form));
      if (dialog.draft) rememberForRun(null, "form", dialog.draft);
      form.parentNode?.close();
    } catch (error) {
      dialog.error = error;
    }
    await refresh();
    dialog.busy = false;
    if (document.activeElement === document.body) document.querySelector("main").focus({ preventScroll: true }); // its button is gone
    if (!dialog.error || !dialog.isOutdated?.()) return store.draw();
    form.parentNode?.close(); // the page behind it shows what has changed
    update({ refusal: dialog.error });
    document.querySelector(".changed")?.focus();
  }
  const onClose = () => store.dialog === dialog && update({ dialog: null });
  const onInput = (event) => dialog.draft && rememberForRun(valuesOf(event.currentTarget), "form", dialog.draft);
  const onKeyDown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.currentTarget.requestSubmit();
  return h("dialog", { ref: open, onClose, "aria-label": dialog.title },
    h("form", { onSubmit, onInput, onKeyDown },
      el("h2", "", dialog.title), prose(dialog.text, "muted"), dialog.fields, dialog.error && trouble(dialog.error),
      el("div", "buttons end",
        button(dialog.submit ? "Cancel" : "Close", (event) => event.target.closest("dialog").close()),
        dialog.submit && h("button", { class: `button ${dialog.danger ? "danger" : "primary"}`, disabled: dialog.busy }, dialog.verb))));
}
