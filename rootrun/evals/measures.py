"""Summarises an eval's trials as measures with intervals."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from rootrun.evals.evaluation import BASELINE, CANDIDATE, Evaluation
from rootrun.evals.intervals import Interval, change, level
from rootrun.evals.trial import Trial


@dataclass(frozen=True)
class Measure:
    sides: dict[str, Interval]
    change: Interval | None  # candidate minus baseline, over the trials that both have finished
    verdict: str | None  # better, worse or unclear


def measures(run: Evaluation) -> dict[str, Measure]:
    found: defaultdict[str, dict[str, dict[tuple[str, int], float]]] = defaultdict(dict)
    for slot in filter(run.trials.__contains__, run.plan.slots):
        label = run.plan.cases[slot.case].label
        for name, value in _values(run.trials[slot], label, run.plan.graded).items():
            found[name].setdefault(slot.side, {})[slot.case, slot.repeat] = value
    # A verdict on part of the trials would depend on when the eval happened to stop.
    return {name: _measure(sides, name == "false_alarms", run.complete) for name, sides in found.items()}


def regressions(found: dict[str, Measure]) -> list[str]:
    """The grader's two marks are part of `score`. Testing them as well would add false regressions."""
    marks = ("requirements", "quality")
    return [name for name, measure in found.items() if measure.verdict == "worse" and name not in marks]


def as_json(run: Evaluation) -> dict[str, Any]:
    found = measures(run)
    sides = {side: {"name": c.name, "fingerprint": c.fingerprint} for side, c in run.plan.sides.items()}
    return {
        "complete": run.complete,
        "regressions": regressions(found),
        "spend_usd": run.budget.spend,
        "budget_usd": run.budget.budget_usd,
        "configurations": sides,
        "measures": {name: asdict(measure) for name, measure in found.items()},
        "trials": [
            asdict(slot) | trial.model_dump() | {"score": trial.score, "record": str(run.record(slot))}
            for slot, trial in run.trials.items()
        ],
        "unscored": [asdict(slot) | {"reason": reason} for slot, reason in run.unscored.items()],
    }


def _values(trial: Trial, label: str, graded: bool) -> dict[str, float]:
    if label != "drain":
        return {"catches": trial.passed} if label == "defect" else {"false_alarms": not trial.passed}
    values = {"solved": float(trial.passed)} | ({"score": trial.score} if graded else {})
    if grade := trial.grade:
        values |= {"requirements": grade.requirements.value, "quality": grade.quality.value}
    return values


def _measure(sides: dict[str, dict[tuple[str, int], float]], lower_is_better: bool, final: bool) -> Measure:
    levels = {side: level(_by_case(values)) for side, values in sides.items()}
    old, new = sides.get(BASELINE, {}), sides.get(CANDIDATE, {})
    if not (pairs := {key: new[key] - old[key] for key in new if key in old}):
        return Measure(levels, None, None)
    moved = change(_by_case(pairs))
    up, down = ("worse", "better") if lower_is_better else ("better", "worse")
    verdict = up if moved.low > 0 else down if moved.high < 0 else "unclear"
    return Measure(levels, moved, verdict if final else None)


def _by_case(values: dict[tuple[str, int], float]) -> list[float]:
    repeats = defaultdict(list)
    for (case, _), value in values.items():
        repeats[case].append(value)
    return [fmean(found) for found in repeats.values()]
