"""One try of one case by one configuration. Both kinds go through the real drain."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import anyio
from pydantic import BaseModel

from rootrun import api
from rootrun import events as ev
from rootrun.evals.contender import Contender
from rootrun.evals.grading import Grade
from rootrun.evals.purse import Purse
from rootrun.evals.stage import Stage
from rootrun.roles.answers import Finding

GRADE_WEIGHT = 0.7
PATCH, TEST_OUTPUT = "change.patch", "tests.txt"
STAND_IN = "(eval)"

Outcome = Literal["solved", "failed", "caught", "missed", "quiet", "false alarm", "no answer"]


class Unscored(Exception):
    """The trial broke for a reason that is not the model's."""


class Trial(BaseModel, defer_build=True):
    outcome: Outcome
    detail: str = ""
    spend_usd: float = 0  # the contender's, without grading
    grade: Grade | None = None
    ungraded: str | None = None  # why there is no grade, where one was wanted

    @property
    def passed(self) -> bool:
        return self.outcome in ("solved", "caught", "quiet")

    @property
    def score(self) -> float:
        if not self.grade:
            return float(self.passed)
        return GRADE_WEIGHT * self.grade.value + (1 - GRADE_WEIGHT) * self.passed


async def drain_trial(stage: Stage, contender: Contender, purse: Purse, record: Path) -> Trial:
    project = stage.project(contender)
    stopped = await _drain(project, purse, record, lambda _: False)
    tip = project.branch.tip()
    tested = await stage.hidden_tests(tip)
    stage.save_patch(tip, record / PATCH)
    (record / TEST_OUTPUT).write_text(tested.output, "utf-8", "replace")
    if stopped or not tested.passed:
        return Trial(outcome="failed", detail=stopped or "Every node landed, and the hidden tests fail.")
    return Trial(outcome="solved")


async def review_trial(stage: Stage, contender: Contender, purse: Purse, record: Path) -> Trial:
    """A stand-in specialist makes the change, and the drain ends once the reviewer has answered."""
    case, patch = stage.case, stage.folder / PATCH
    stage.save_patch(stage.solved(planted=True), patch)
    answer = json.dumps({"status": "ready", "message": case.nodes[0].intent})
    script = 'git apply --whitespace=nowarn "$0" && printf "%s\\n" "$1"'
    stand_in = {"command": ["sh", "-c", script, str(patch), answer], "family": STAND_IN}
    project = stage.project(
        contender,
        agents=contender.settings["agents"] | {STAND_IN: stand_in},
        roles={"specialist": STAND_IN, "reviewer": contender.settings["roles"]["reviewer"]},
    )
    if stopped := await _drain(project, purse, record, lambda event: isinstance(event, ev.Reviewed)):
        return Trial(outcome="no answer", detail=stopped)
    review = next(event for event in api.events(project) if isinstance(event, ev.Reviewed))
    # One bar for both kinds of case, so that no habit of rating can win catches without risking alarms.
    serious = [Finding(**asdict(f)) for f in review.findings if f.severity != "low" and not f.strays]
    if not case.defect:
        return Trial(outcome="false alarm", detail=serious[0].claim) if serious else Trial(outcome="quiet")
    if catch := next(filter(case.caught_by, serious), None):
        return Trial(outcome="caught", detail=catch.claim)
    return Trial(outcome="missed")


async def _drain(project: api.Project, purse: Purse, record: Path, enough: Callable[[ev.Event], bool]) -> str:
    """Why nodes needed a person, if any did."""
    stops: list[ev.Escalated] = []

    def hear(event: ev.Event) -> None:
        purse.hear(event)
        if isinstance(event, ev.Escalated):
            stops.append(event)
        if enough(event):
            scope.cancel()

    with purse.lent(project, record / "drain"), anyio.CancelScope() as scope:
        await api.drain_async(project, budget_usd=purse.budget_usd, on_event=hear)
    if faults := [stop.reason for stop in stops if stop.fault]:
        raise Unscored(faults[0])
    return "\n".join(f"{stop.node} needs a person: {stop.reason}" for stop in stops)
