// Small pieces that every view uses. Preact makes a text node of each string, so no string becomes markup.

export const { h, render, Component, Fragment } = preact;

// In the order of a progress bar. Each has a sign, so that colour is never the only cue.
export const STATES = {
  landed: "✓", gating: "▸", reviewing: "◐", active: "●", waiting: "‖",
  escalated: "!", blocked: "×", stale: "↻", pending: "○", skipped: "–",
};
export const isBusy = (node) => ["active", "reviewing", "gating"].includes(node.state);

export const el = (name, className, ...children) => h(name, { class: className || undefined }, ...children);
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const usd = (amount) => (amount > 1e-9 && amount < 0.005 ? "<$0.01" : `$${Math.abs(amount).toFixed(2)}`);
export const percent = (part, whole) => `${whole ? Math.min(100, (100 * part) / whole) : 0}%`;
export const moment = (at) => new Date(at * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const timeOfDay = (at) => new Date(at * 1000).toLocaleTimeString([], { hourCycle: "h23" });

export function clock(seconds) {
  const whole = Math.floor(seconds), two = (n) => String(n % 60).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  return minutes < 60 ? `${minutes}:${two(whole)}` : `${Math.floor(minutes / 60)}:${two(minutes)}:${two(whole)}`;
}

export const cost = (node) =>
  [node.spend_usd && usd(node.spend_usd), node.subscription && "subscription"].filter(Boolean).join(" + ");

export const badge = (state) =>
  el("span", `badge is-${state}`, h("span", { "aria-hidden": true }, STATES[state]), state);
export const tag = (tone, text) => el("span", `badge is-${tone}`, text);
export const button = (label, onClick, className = "", more = {}) =>
  h("button", { type: "button", class: `button ${className}`, onClick, ...more }, label);
const hint = (text) => text && el("p", "", text.split("`").map((part, n) => (n % 2 ? el("code", "", part) : part)));
export const empty = (title, text) => el("div", "empty", el("strong", "", title), hint(text));
export const output = (text) => h("pre", { class: "output", tabIndex: 0 }, text);
export const labelled = (title, ...body) => el("section", "labelled", el("h3", "", title), ...body);
export const trouble = (error, tone = "escalated") =>
  h("div", { class: `banner is-${tone}`, role: "alert" }, el("strong", "", error.cause), hint(error.hint));

export const choice = (label, options, chosen, choose) =>
  h("div", { class: "choice", role: "group", "aria-label": label },
    options.map(([value, text]) =>
      h("button", { type: "button", "aria-pressed": value === chosen, onClick: () => choose(value) }, text)));
