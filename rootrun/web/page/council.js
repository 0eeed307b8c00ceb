// The council's record.

import { el, empty, labelled, prose, tag, withCode } from "./parts.js";

const verdict = (said, note) =>
  el("article", "box",
    el("header", "", el("strong", "", said.judge), el("span", "muted", note), tag(said.verdict === "approve" ? "landed" : "escalated", said.verdict)),
    Object.entries(said.objections).map(([id, text]) => el("p", "prose", el("b", "", `${id} `), withCode(text))),
    Object.entries(said.withdrawn).map(([id, why]) => el("p", "prose", el("b", "", `${id} is withdrawn. `), withCode(why))));

export function councilView({ sittings }) {
  if (!sittings.length) return empty("The council has not judged this run", "Name three judges under `roles.council`, and they will judge a plan before it is drained.");
  return sittings.map((sitting) =>
    el("div", "sitting",
      el("div", `banner is-${sitting.stopped ? "escalated" : "landed"}`, el("strong", "", sitting.outcome),
        el("p", "", `The council judged ${sitting.present ? "the current" : "an earlier"} version of the issue, plan and graph (${sitting.hash.slice(0, 8)}).`)),
      labelled("Verdicts", el("div", "columns", sitting.verdicts.map((said) => verdict(said, said.family)))),
      sitting.rebuttal && labelled("The planner's rebuttal", el("article", "box", prose(sitting.rebuttal.rebuttal))),
      sitting.second.length > 0 && labelled("After the rebuttal", el("div", "columns",
        sitting.second.map((said) => verdict(said, `the dissent ${sitting.standing.includes(said.judge) ? "remains" : "is resolved"}`)))),
      sitting.failures.length > 0 && labelled("Failures", sitting.failures.map(({ who, reason }) => el("p", "prose", el("b", "", `${who}: `), withCode(reason))))));
}
