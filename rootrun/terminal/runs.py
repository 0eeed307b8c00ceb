"""The list of a repository's runs."""

import shlex

from rootrun.base.text import one_line
from rootrun.project.runs import RunSummary
from rootrun.terminal import say
from rootrun.terminal.table import aligned, usd


def print_runs(runs: list[RunSummary]) -> None:
    if not runs:
        return say('This repository has no runs yet. Start one with: rootrun do "what to do"')
    for run, line in zip(runs, aligned(list(map(_cells, runs))), strict=True):
        say(line, "bold red" if run.needs_you else "", wrap=False)
    say(f"\nSee one with: rootrun status {shlex.quote(runs[0].name)}", "dim")


def _cells(run: RunSummary) -> list[str]:
    figures = [f"{run.landed} of {run.nodes} landed", usd(run.spend_usd)] if run.nodes else ["", ""]
    return [run.name, _state(run), *figures, one_line(run.needs_you, 200)]


def _state(run: RunSummary) -> str:
    return "needs you" if run.needs_you else "running" if run.running else "done" if run.done else "stopped"
