"""A trial is one attempt at one case by one configuration. Both kinds of case use the real drain."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import anyio
from pydantic import BaseModel

from rootrun import api
from rootrun import events as ev
from rootrun.evals.budget import EvalBudget
from rootrun.evals.candidate import Candidate
from rootrun.evals.case_repo import PATCH, CaseRepo
from rootrun.evals.grading import Grade
from rootrun.roles.answers import Finding

GRADE_WEIGHT = 0.7
TEST_OUTPUT = "tests.txt"
SCRIPTED = "(eval)"

Outcome = Literal["solved", "failed", "caught", "missed", "quiet", "false alarm", "no answer"]


class Unscored(Exception):
    """The trial broke for a reason that is not the model's."""


class Trial(BaseModel, defer_build=True):
    outcome: Outcome
    detail: str = ""
    spend_usd: float = 0  # the candidate's, without grading
    grade: Grade | None = None
    ungraded: str | None = None  # why there is no grade, where one was wanted

    @property
    def passed(self) -> bool:
        return self.outcome in ("solved", "caught", "quiet")

    @property
    def score(self) -> float:
        deterministic = 1.0 if self.passed else 0.0
        if not self.grade:
            return deterministic
        return GRADE_WEIGHT * self.grade.value + (1 - GRADE_WEIGHT) * deterministic


async def drain_trial(case_repo: CaseRepo, candidate: Candidate, budget: EvalBudget, folder: Path) -> Trial:
    project = case_repo.project(candidate)
    stopped = await _drain(project, budget, folder, lambda _: False)
    tip = project.branch.tip()
    tested = await case_repo.hidden_tests(tip)
    case_repo.save_patch(tip, folder)
    (folder / TEST_OUTPUT).write_text(tested.output, "utf-8", "replace")
    if stopped or not tested.passed:
        return Trial(outcome="failed", detail=stopped or "Every node landed, and the hidden tests fail.")
    return Trial(outcome="solved")


async def review_trial(case_repo: CaseRepo, candidate: Candidate, budget: EvalBudget, folder: Path) -> Trial:
    """A scripted specialist makes the change, and the drain ends once the reviewer has answered."""
    case, patch = case_repo.case, case_repo.folder / PATCH
    case_repo.save_patch(case_repo.solved(planted=True), case_repo.folder)
    answer = json.dumps({"status": "ready", "message": case.nodes[0].intent})
    script = 'git apply --whitespace=nowarn "$0" && printf "%s\\n" "$1"'
    scripted = {"command": ["sh", "-c", script, str(patch), answer], "family": SCRIPTED}
    agents = candidate.settings["agents"] | {SCRIPTED: scripted}
    roles = {"specialist": SCRIPTED, "reviewer": candidate.settings["roles"]["reviewer"]}
    project = case_repo.project(candidate, agents=agents, roles=roles)
    if stopped := await _drain(project, budget, folder, lambda event: isinstance(event, ev.Reviewed)):
        return Trial(outcome="no answer", detail=stopped)
    review = next(event for event in api.events(project) if isinstance(event, ev.Reviewed))
    # Clean cases use the same severity threshold, so a reviewer who overrates findings gets false alarms.
    serious = [Finding(**asdict(f)) for f in review.findings if f.severity != "low" and not f.strays]
    if not case.defect:
        return Trial(outcome="false alarm", detail=serious[0].claim) if serious else Trial(outcome="quiet")
    if catch := next(filter(case.caught_by, serious), None):
        return Trial(outcome="caught", detail=catch.claim)
    return Trial(outcome="missed")


async def _drain(
    project: api.Project, budget: EvalBudget, folder: Path, enough: Callable[[ev.Event], bool]
) -> str:
    """Drain until `enough` accepts an event. Returns the reasons for any escalations."""
    escalations: list[ev.Escalated] = []

    def on_event(event: ev.Event) -> None:
        budget.on_event(event)
        if isinstance(event, ev.Escalated):
            escalations.append(event)
        if enough(event):
            scope.cancel()

    with budget.shared_with(project, folder / "drain"), anyio.CancelScope() as scope:
        await api.drain_async(project, budget_usd=budget.budget_usd, on_event=on_event)
    if faults := [stop.reason for stop in escalations if stop.fault]:
        raise Unscored(faults[0])
    return "\n".join(f"{stop.node} needs a person: {stop.reason}" for stop in escalations)
