// Reading the run's commits in order.

import { dropButton, reviseButton } from "./actions.js";
import { commentsOn } from "./comments.js";
import { diffView, revisionView } from "./diff.js";
import { badge, button, el, empty, h, plural, prose, pullLink, tabs, tag, trouble, whenLoaded, withCode } from "./parts.js";
import { canAct, link, loaded, recallForRun, rememberForRun, store } from "./store.js";

const KEYS = [["n p", "next and previous commit"], ["j k", "move by line"], ["c", "comment"], ["s", "send"], ["m", "mark as read"]];

const readMarks = () => recallForRun(store.run, "read") ?? {};
const linkTo = ({ key }, more) => link({ tab: "review", commit: key, ...more });
const nodeOf = ({ nodes }) => nodes.length === 1 && store.run.nodes.find(({ id }) => id === nodes[0]);

function mark({ key, commit, identity }, isRead) {
  rememberForRun({ ...readMarks(), [key]: isRead ? { commit, identity } : undefined }, "read");
  store.draw();
}

function listed(entry, shown, marks) {
  const read = marks[entry.key], isRead = read?.identity === entry.identity, node = nodeOf(entry);
  const drafts = node && canAct() ? commentsOn(node.id).filter(({ on }) => (on ?? entry.key) === entry.key).length : 0;
  return h("li", { key: entry.key },
    h("a", { href: linkTo(entry), class: isRead ? "read" : "", "aria-current": entry === shown ? "page" : undefined },
      h("span", { class: "tick", role: "img", "aria-label": isRead ? "Read" : "Unread" }, isRead ? "✓" : "●"),
      el("span", "subject", withCode(entry.subject)),
      el("span", "about", el("span", "mono muted", entry.commit.slice(0, 7)), el("span", "muted", entry.nodes.join(", ") || "a person's commit"),
        node && node.state !== "landed" ? badge(node.state) : entry.to_replay && tag("pending", "to be replayed"),
        read && !isRead && tag("gating", "changed"), drafts > 0 && tag("active", plural(drafts, "comment")))));
}

function commitView(entry, commits, marks) {
  const place = commits.indexOf(entry), [previous, next] = [commits[place - 1], commits[place + 1]];
  const node = nodeOf(entry), isRead = marks[entry.key]?.identity === entry.identity, found = loaded("commit", entry.commit);
  const id = node ? node.id : undefined, target = { id, on: entry.key }, changes = !isRead && marks[entry.key] && loaded("changes");
  const views = {
    ...(changes && { unread: ["Since you read it", () => diffView(changes, { ...target, ifEmpty: ["Its own lines are as you read them", "Only its message, or the code beneath it, has changed."] })] }),
    whole: ["Whole commit", () => diffView(found.diff, { ...target, findings: found.findings, ifEmpty: ["This commit changes no file"] })],
    ...(found?.revision && { revision: ["What the revision changed", () => revisionView(found.revision, target)] }),
  };
  const view = Object.hasOwn(views, store.route.show) ? store.route.show : Object.keys(views)[0];
  const step = (to, key, label, sign) => to && h("a", { class: "button icon", href: linkTo(to), "data-key": key, "aria-label": label }, sign);
  const markSent = (comments) =>
    commits.filter(({ key }) => (comments.length ? comments.some(({ on }) => on === key) : key === entry.key)).forEach((sent) => mark(sent, true));
  const wasSwapped = !marks[entry.key] && store.opened?.key === entry.key && store.opened.identity !== entry.identity;
  function toggle() {
    mark(entry, !isRead);
    if (!isRead && next) location.hash = linkTo(next);
  }
  return h("article", { key: entry.key, class: "stack" },
    el("header", "commit-head",
      el("div", "", h("h2", { tabIndex: -1 }, withCode(entry.subject)),
        el("p", "muted", `${place + 1} of ${commits.length} · `, el("span", "mono", entry.commit.slice(0, 10)),
          entry.nodes.map((name) => [" · ", h("a", { href: link({ node: name }) }, name)]), node?.pull_request && [" · ", pullLink(node)])),
      el("div", "buttons",
        node && (node.choices.length ? h("a", { class: "button primary", href: link({ node: id }) }, "Read and answer")
          : found && [reviseButton({ ...node, if_revised: found.if_revised }, markSent), dropButton({ ...node, if_dropped: found.if_dropped })]),
        button(isRead ? "Mark as unread" : "Mark as read", toggle, "", { "data-key": "m", disabled: !found }),
        step(previous, "p", "Previous commit", "↑"), step(next, "n", "Next commit", "↓"))),
    store.refusal ? trouble(store.refusal, "gating") : wasSwapped && trouble({ cause: "This commit was replaced while you had it open." }, "gating"),
    node?.reason && el("div", `banner is-${node.state}`, badge(node.state), " ", prose(node.reason, "inline")),
    whenLoaded(found, ({ message }) => [
      prose(message.split("\n").slice(1).join("\n").trim(), "message"),
      Object.keys(views).length > 1 && tabs("What to show", Object.entries(views).map(([key, [name]]) => [key, name, linkTo(entry, { show: key })]), view),
      h("div", { key: view, class: "stack" }, views[view][1]()),
    ]));
}

export function reviewView({ commits }) {
  if (!commits.length) return empty("Nothing has landed yet", "Each node's commit will appear here, for you to read and comment on.");
  const marks = readMarks(), shown = commits.find(({ key }) => key === store.route.commit);
  const read = commits.filter(({ key, identity }) => marks[key]?.identity === identity).length;
  return el("div", "review",
    h("nav", { class: "commits", "aria-label": "Commits" },
      el("p", "muted progress", `${read} of ${commits.length} read`),
      el("ol", "", commits.map((entry) => listed(entry, shown, marks))),
      el("dl", "keys", KEYS.filter(([keys]) => canAct() || !"cs".includes(keys)).map(([keys, meaning]) =>
        [el("dt", "", keys.split(" ").map((key) => el("kbd", "", key))), el("dd", "", meaning)]))),
    shown ? commitView(shown, commits, marks)
      : store.route.commit !== undefined && empty("This commit is no longer on the branch", "Choose another from the list."));
}
