// A diff, with each finding and each draft comment under its line.

import { addComment, commentCard, draftsOn } from "./comments.js";
import { button, el, empty, h, plural, prose, tag, tokens, trouble, withCode } from "./parts.js";
import { embedded } from "./source.js";
import { canAct, refresh, store } from "./store.js";

const SEVERITIES = { high: "escalated", medium: "gating", low: "pending" };
const SIGNS = { "+": "added", "-": "removed", "\\": "aside" };

export function findingCard({ finding, ruling, reply, open, outcome, round }, all) {
  const said = (who, text) => el("p", "prose said", el("b", "", `${who} `), withCode(text));
  const earlier = all.find((other) => other.round === round && other.raised_again === finding.id);
  const isUnmended = /^(accepted by|left as|not fixed|its rebuttal failed)/.test(outcome);
  return el("article", `finding is-${open ? SEVERITIES[finding.severity] : "pending"}`,
    el("header", "", el("strong", "", finding.id), tag(SEVERITIES[finding.severity], finding.severity),
      el("span", "muted mono", [finding.path, finding.line].filter(Boolean).join(":")),
      el("span", "muted", [all.at(-1).round > 1 && `round ${round}`, earlier && `repeats ${earlier.finding.id}`].filter(Boolean).join(" · ")),
      tag(open ? "escalated" : isUnmended ? "gating" : outcome === "fixed" ? "landed" : "pending", outcome)),
    prose(finding.claim, "claim"),
    prose(finding.evidence, "muted"),
    ruling && said(`Foreman ${ruling.uphold ? "upheld" : "dismissed"}`, ruling.reason),
    reply && said(`Specialist ${reply.action}`, reply.note));
}

const placeOf = (path, [sign, before, after, pieces]) =>
  ({ path, line: after ?? before, removed: sign === "-", code: pieces.filter(([kind]) => kind !== "end").map(([, text]) => text).join("") });

// Lines move when a commit is replaced, so a comment goes with the nearest line that still has its code.
function lineOf(comment, files) {
  const distance = (line) => Math.abs((line[2] ?? line[1]) - comment.line);
  const fits = (line) => (line[0] === "-") === comment.removed && placeOf("", line).code === comment.code;
  const lines = files.filter(({ path }) => path === comment.path).flatMap(({ hunks }) => hunks.flatMap((hunk) => hunk.lines));
  return lines.filter(fits).sort((a, b) => distance(a) - distance(b))[0];
}

function fileView(file, place, allFindings, comments, id, on) {
  const findings = allFindings.filter((found) => found.finding.path === file.path), card = (found) => findingCard(found, allFindings);
  const numbers = new Set(file.hunks.flatMap((hunk) => hunk.lines.map((line) => line[2])));
  function lineView(line) {
    const [sign, before, after, pieces] = line, open = id !== undefined && sign !== "\\";
    const comment = () => addComment(id, { ...placeOf(file.path, line), on });
    const onKeyDown = (event) => ["c", "Enter"].includes(event.key) && !event.ctrlKey && !event.metaKey && (event.preventDefault(), comment());
    const gutter = (className, text) => h("span", { class: className, onClick: open ? comment : undefined, title: open ? "Comment on this line" : undefined }, text);
    return [
      h("div", { class: `line ${SIGNS[sign] ?? ""} ${open ? "commentable" : ""}`, "data-line": after, tabIndex: line === file.hunks[0].lines[0] ? 0 : -1, onKeyDown: open ? onKeyDown : undefined },
        gutter("gutter", before), gutter("gutter", after), gutter("sign", sign), el("code", "", tokens("token", pieces))),
      after && findings.filter((found) => found.at === after).map(card),
      comments.get(line)?.map((found) => commentCard(id, found)),
    ];
  }
  return h("details", { key: `${place}${file.path}`, class: "file", open: true },
    el("summary", "", el("strong", "mono", file.path), el("span", "muted", file.facts.join(" · ")),
      el("span", "counts", el("ins", "", `+${file.added}`), el("del", "", `−${file.removed}`))),
    findings.filter((found) => !found.at || !numbers.has(found.at)).map(card),
    file.hunks.map((hunk) => [el("div", "hunk", hunk.header), hunk.lines.map(lineView)]));
}

function showAllLines() {
  store.allLines = true;
  refresh();
}

// With the `id` of a node, its lines can be commented on. `on` is the key of the commit, as a node may have several.
export function diffView(diff, { findings = [], id, on, ifEmpty }) {
  if (!canAct()) id = undefined;
  const paths = new Set(diff.files.map((file) => file.path));
  const comments = Map.groupBy(id === undefined ? [] : draftsOn(id), (comment) =>
    on && comment.on && comment.on !== on ? undefined : lineOf(comment, diff.files));
  return [
    diff.cut > 0 && trouble({ cause: `${plural(diff.cut, "line")} of this diff did not fit.`, hint: "`rootrun show` prints the whole diff." }, "gating",
      !embedded && !store.allLines && button("Show up to 100,000 lines", showAllLines)),
    findings.filter((found) => !paths.has(found.finding.path)).map((found) => findingCard(found, findings)),
    comments.get(undefined)?.map((comment) => commentCard(id, comment, true)),
    // A file that becomes a link is listed twice.
    diff.files.map((file, n) => fileView(file, +(diff.files[n - 1]?.path === file.path), findings, comments, id, on)),
    !diff.files.length && empty(...ifEmpty),
  ];
}

export const revisionView = ({ asked, answered, diff }, target) => [
  el("section", "box asked", el("h3", "", "You asked"), asked.map((text) => prose(text))),
  diffView(diff, { ...target, ifEmpty: [answered ? "The revision changed no file" : "The specialist has not answered yet"] }),
];

export const plainDiff = (text) =>
  el("div", "file", text.split("\n").map((line) => el("div", `line plain ${SIGNS[line[0]] ?? ""}`, el("code", "", line))));
