// A diff, with each finding under its line.

import { el, empty, h, plural, tag, trouble } from "./parts.js";

const SEVERITIES = { high: "escalated", medium: "gating", low: "pending" };
const SIGNS = { "+": "added", "-": "removed", "\\": "aside" };

export function findingCard({ finding, ruling, reply, open }) {
  const said = (who, text) => el("p", "prose said", el("b", "", `${who} `), text);
  const outcome = !ruling ? (open ? "awaits a ruling" : "closed without a ruling") : !ruling.uphold ? "dismissed" : open ? "upheld" : "closed";
  return el("article", `finding is-${open ? SEVERITIES[finding.severity] : "pending"}`,
    el("header", "", el("strong", "", finding.id), tag(SEVERITIES[finding.severity], finding.severity),
      el("span", "muted mono", [finding.path, finding.line].filter(Boolean).join(":")), tag(open ? "escalated" : "pending", outcome)),
    el("p", "prose claim", finding.claim),
    el("p", "prose muted", finding.evidence),
    ruling && said(`Foreman ${ruling.uphold ? "upheld" : "dismissed"}`, ruling.reason),
    reply && said(`Specialist ${reply.action}`, reply.note));
}

function fileView(file, findings) {
  const numbers = new Set(file.hunks.flatMap((hunk) => hunk.lines.map((line) => line[2])));
  const line = ([sign, before, after, tokens]) => [
    h("div", { class: `line ${SIGNS[sign] ?? ""}`, "data-line": after },
      el("span", "gutter", before), el("span", "gutter", after), el("span", "sign", sign),
      el("code", "", tokens.map(([kind, text]) => (kind ? el("span", `token-${kind}`, text) : text)))),
    after && findings.filter((found) => found.at === after).map(findingCard),
  ];
  return h("details", { key: file.path, class: "file", open: true },
    el("summary", "", el("strong", "mono", file.path), el("span", "muted", file.facts.join(" · ")),
      el("span", "counts", el("ins", "", `+${file.added}`), el("del", "", `−${file.removed}`))),
    findings.filter((found) => !found.at || !numbers.has(found.at)).map(findingCard),
    file.hunks.map((hunk) => [el("div", "hunk", hunk.header), hunk.lines.map(line)]));
}

export function diffView({ diff, findings }) {
  const paths = new Set(diff.files.map((file) => file.path));
  return [
    diff.cut > 0 && trouble({ cause: `${plural(diff.cut, "line")} of this diff did not fit.`, hint: "`rootrun show` prints the whole diff." }, "gating"),
    findings.filter((found) => !paths.has(found.finding.path)).map(findingCard),
    diff.files.map((file) => fileView(file, findings.filter((found) => found.finding.path === file.path))),
    !diff.files.length && empty("No file has changed", "The diff appears here after each of the specialist's turns."),
  ];
}

export const plainDiff = (text) =>
  el("div", "file", text.split("\n").map((line) => el("div", `line plain ${SIGNS[line[0]] ?? ""}`, el("code", "", line))));
