"""An eval's trials as they finish, and its measures."""

import os

from rootrun.base.text import one_line, plural
from rootrun.evals.evaluation import Evaluation, Slot
from rootrun.evals.intervals import Interval
from rootrun.evals.measures import measures, regressions
from rootrun.terminal import say
from rootrun.terminal.table import aligned, spending, usd


def opening(run: Evaluation) -> None:
    plan = run.plan
    for side, candidate in plan.sides.items():
        roles = candidate.settings["roles"]
        agents = "; ".join(
            f"{role} {', '.join(roles[role])}" for role in ("specialist", "reviewer", "foreman")
        )
        say(f"{side}: {candidate.name} ({agents})")
    size = f"{plural(len(plan.cases), 'case')}, {plural(plan.repeats, 'repeat')}"
    say(f"{size}: {plural(len(plan.slots), 'trial')}, under a ceiling of {usd(run.budget.budget_usd)}.")
    if run.trials:
        say(f"Reusing {plural(len(run.trials), 'finished trial')}; --fresh starts over.")
    say()


def announce(run: Evaluation, slot: Slot) -> None:
    lead = f"{slot.case:{max(map(len, run.plan.cases))}}  #{slot.repeat}  {slot.side:9}"
    if not (trial := run.trials.get(slot)):
        return say(f"{lead}  not scored  {one_line(run.unscored[slot])}", "red")
    notes: list[str] = [trial.outcome]
    if grade := trial.grade:
        marks = f"requirements {grade.requirements.score}, quality {grade.quality.score}"
        notes.append(f"score {trial.score:.0%} ({marks})")
    elif trial.ungraded:
        notes.append(f"deterministic score only ({one_line(trial.ungraded, 100)})")
    notes += [] if trial.passed else [one_line(trial.detail, 100)]
    say("  ".join([lead, *notes]).rstrip(), "" if trial.passed else "yellow")


def summary(run: Evaluation) -> None:
    found, sides = measures(run), list(run.plan.sides)
    rows = [["", "cases", *sides, *(["change", ""] if len(sides) > 1 else [])]]
    for name, measure in found.items():
        cases = max(interval.cases for interval in measure.sides.values())
        row = [name.replace("_", " "), str(cases), *(_range(measure.sides.get(side)) for side in sides)]
        rows.append(row + ([_range(measure.change, "+"), measure.verdict or ""] if len(sides) > 1 else []))
    if found:
        say()
        for line in aligned(rows):
            say(line, "bold red" if line.endswith("worse") else "", wrap=False)
        say("The brackets give 95% intervals over the cases.\n")
    for side in sides:
        own = [trial for slot, trial in run.trials.items() if slot.side == side]
        line = f"{side}: {plural(len(own), 'trial')} for {usd(sum(trial.spend_usd for trial in own))}."
        if ungraded := sum(bool(trial.ungraded) for trial in own):
            line += f" Not graded, so the deterministic score stands alone: {ungraded}."
        say(line)
    say(spending(run.budget.log.state, f"{usd(run.budget.spend)} of {usd(run.budget.budget_usd)} in all"))
    say(f"The records are in {os.path.relpath(run.folder)}")
    if not run.complete:
        scored = f"{len(run.trials)} of {len(run.plan.slots)} trials are scored"
        say(f"{scored}. There is no verdict until all are.", "yellow")
    elif len(sides) > 1 and not regressions(found):
        say("No regression is shown. A change within its interval is not ruled out.", "bold")


def _range(interval: Interval | None, sign: str = "") -> str:
    if not interval:
        return "-"
    return f"{interval.mean:{sign}.0%} [{interval.low:{sign}.0%}, {interval.high:{sign}.0%}]"
