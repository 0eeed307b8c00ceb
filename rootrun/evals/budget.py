"""One ceiling on spend for all of an eval's trials, which each have a log of their own."""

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

    def hear(self, event: ev.Event) -> None:
        """A reservation gets here before its call is made, so a kill cannot lose it."""
        if isinstance(event, ev.Reserved | ev.Charged):
            self.log.append(event)

    @contextmanager
    def shared_with(self, project: api.Project, keep_in: Path) -> Iterator[None]:
        """The project's log opens with all that is spent, so that its own budget is the eval's."""
        project.log.append(ev.Charged("(earlier trials)", "earlier", self.spend, "eval", ""))
        try:
            yield
        finally:
            shutil.rmtree(keep_in, ignore_errors=True)
            shutil.copytree(project.folder, keep_in)
