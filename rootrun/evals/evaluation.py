"""Runs an eval's trials, and saves each one as it finishes."""

import hashlib
import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from rootrun.base.files import replace_file
from rootrun.base.text import printable, slug
from rootrun.errors import NeedsPerson, Paused, RootrunError, Unavailable
from rootrun.evals.budget import EvalBudget
from rootrun.evals.candidate import Candidate
from rootrun.evals.case import Case
from rootrun.evals.case_repo import open_case_repo
from rootrun.evals.grading import grade
from rootrun.evals.trial import TEST_OUTPUT, Trial, Unscored, drain_trial, review_trial
from rootrun.git.repo import Repo
from rootrun.project.run_lock import drain_lock

BASELINE, CANDIDATE = "baseline", "candidate"
NOT_YET = "The eval stopped before the grader answered."


@dataclass(frozen=True)
class Slot:
    repeat: int
    case: str
    side: str


@dataclass(frozen=True)
class Plan:
    repo: Repo
    source: Path  # the cases' folder
    cases: dict[str, Case]
    sides: dict[str, Candidate]
    repeats: int
    graded: bool

    @property
    def slots(self) -> list[Slot]:
        """Baseline and candidate alternate, so that a vendor's error or an early stop affects both alike."""
        return [Slot(*slot) for slot in itertools.product(range(1, self.repeats + 1), self.cases, self.sides)]


class Evaluation:
    def __init__(self, plan: Plan, folder: Path, budget_usd: float) -> None:
        self.plan = plan
        self.folder = folder
        self.budget = EvalBudget(folder, budget_usd)
        self.trials = {slot: trial for slot in plan.slots if (trial := self._load(slot))}
        self.unscored: dict[Slot, str] = {}
        self.complete = False

    async def run(self, announce: Callable[[Slot], None]) -> None:
        """Run the unfinished trials. One trial runs at a time, so none can see another's files."""
        for slot in self.plan.slots:
            trial = self.trials.get(slot)
            if trial and (trial.grade or not self._is_graded(slot)):
                continue
            try:
                trial = trial or await self._run_trial(slot)
                if self._is_graded(slot):
                    await self._grade(slot, trial)
            except Unscored as error:
                self.unscored[slot] = str(error)
            announce(slot)
        self.complete = not self.unscored

    def record(self, slot: Slot) -> Path:
        case = f"{slug(slot.case)}-{self.plan.cases[slot.case].hash}"
        return self.folder / slot.side / case / str(slot.repeat)

    async def _run_trial(self, slot: Slot) -> Trial:
        case, spent = self.plan.cases[slot.case], self.budget.spend
        attempt = drain_trial if case.kind == "drain" else review_trial
        with open_case_repo(case, self.plan.repo, self.plan.source) as case_repo:
            trial = await attempt(case_repo, self.plan.sides[slot.side], self.budget, self.record(slot))
        trial.spend_usd, trial.detail = round(self.budget.spend - spent, 9), printable(trial.detail)
        trial.ungraded = NOT_YET if self._is_graded(slot) else None
        self._save(slot, trial)
        return trial

    async def _grade(self, slot: Slot, trial: Trial) -> None:
        """The candidate's grader marks the baseline too, since two graders' marks cannot be compared."""
        folder, candidate = self.record(slot), self.plan.sides[CANDIDATE]
        output = (folder / TEST_OUTPUT).read_text("utf-8")
        results = {"outcome": trial.outcome, "detail": trial.detail, "hidden_tests": output}
        try:
            with open_case_repo(self.plan.cases[slot.case], self.plan.repo, self.plan.source) as case_repo:
                trial.grade = await grade(case_repo, candidate, self.budget, folder, results)
            trial.ungraded = None
        except (NeedsPerson, RootrunError) as error:
            if isinstance(error, Paused) and not isinstance(error, Unavailable):
                raise  # the budget is spent, which is not the grader's failure
            trial.ungraded = printable(error.cause if isinstance(error, RootrunError) else str(error))
        self._save(slot, trial)

    def _is_graded(self, slot: Slot) -> bool:
        return self.plan.graded and self.plan.cases[slot.case].kind == "drain"

    def _save(self, slot: Slot, trial: Trial) -> None:
        replace_file(self.record(slot) / "trial.json", trial.model_dump_json(indent=2).encode())
        self.trials[slot] = trial

    def _load(self, slot: Slot) -> Trial | None:
        file = self.record(slot) / "trial.json"
        if not file.exists():
            return None
        try:
            trial = Trial.model_validate_json(file.read_bytes())
        except ValidationError:
            raise RootrunError(f"{file} is damaged.", "Delete it to run that trial again.") from None
        if not self._is_graded(slot):
            trial.grade = trial.ungraded = None
        elif not trial.grade:
            trial.ungraded = trial.ungraded or NOT_YET
        return trial


@contextmanager
def evaluation(plan: Plan, budget_usd: float, fresh: bool) -> Iterator[Evaluation]:
    """The same configurations continue the same eval, whichever cases and repeats are chosen."""
    key = hashlib.sha256("".join(side.fingerprint for side in plan.sides.values()).encode()).hexdigest()[:12]
    folder = plan.repo.folder / "evals" / key
    with drain_lock(plan.repo, f"(eval) {key}") as ours:
        if not ours:
            raise RootrunError("Another eval of these configurations is running.", "Wait, or stop it first.")
        if fresh and folder.exists():
            folder.rename(f"{folder}.{time.time_ns()}")
        yield Evaluation(plan, folder, budget_usd)
