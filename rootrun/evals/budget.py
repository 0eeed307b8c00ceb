"""One budget for all of an eval's trials, although each trial has its own log."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rootrun import api
from rootrun import events as ev
from rootrun.record.log import Log


class EvalBudget:
    def __init__(self, folder: Path, budget_usd: float) -> None:
        self.budget_usd = budget_usd
        self.log = Log(folder)

    @property
    def spend(self) -> float:
        return self.log.state.spend

    def on_event(self, event: ev.Event) -> None:
        """Copy spend into the eval's log. A reservation comes before its call, so a kill cannot lose it."""
        if isinstance(event, ev.Reserved | ev.Charged):
            self.log.append(event)

    @contextmanager
    def shared_with(self, project: api.Project, keep_in: Path) -> Iterator[None]:
        """Charge the eval's spend so far to the project's budget. Afterwards, copy its log to `keep_in`."""
        project.log.append(ev.Charged("(earlier trials)", "earlier", self.spend, "eval", ""))
        try:
            yield
        finally:
            shutil.rmtree(keep_in, ignore_errors=True)
            shutil.copytree(project.folder, keep_in)
