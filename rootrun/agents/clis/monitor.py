"""Following one run of a CLI: show what it does, charge what it uses, and stop it when it is stuck."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import anyio

from rootrun.agents.backends import Services
from rootrun.agents.clis.meter import Meter
from rootrun.agents.clis.session import Session
from rootrun.agents.clis.stream import (
    Activity,
    BetweenTools,
    Called,
    CliEvent,
    Failed,
    Finished,
    Json,
    Started,
    Used,
)
from rootrun.agents.turn import LONGEST_WAIT, Turn
from rootrun.base.text import one_line
from rootrun.events import Acted

PATIENCE = 300  # the seconds that a CLI may take to make progress after a failed call


class Monitor:
    def __init__(
        self, turn: Turn, session: Session, meter: Meter, services: Services, is_revised: Callable[[], bool]
    ) -> None:
        self.scope = anyio.CancelScope()  # cancelling this stops the CLI
        self.started = False
        self.interrupted = False  # for a revision
        self.charges = 0
        self._calls = 0  # of a CLI that is not charged after each
        self._is_revised = is_revised
        self.outcome: Failed | Finished | None = None
        self._turn, self._session, self._meter = turn, session, meter
        self._log, self._limits = services.log, services.limits
        self._retries = 0  # since the last progress

    def handle(self, event: CliEvent | Json) -> None:
        match event:
            case dict():
                self._session.record(event)
            case Started():
                self.started = True
                if event.fresh:
                    self._session.switch_to(None)
                self._session.switch_to(event.session)
                self._session.save()
            case Activity():
                self._progress(event.text)
            case Used():
                self.charges += self._meter.count(self._turn, self._session, event)
                self._limit_calls()
            case Called():
                self._calls += 1
                if event.tokens:
                    self._session.uncounted += event.tokens
                    self._session.save()
                self._limit_calls()
            case BetweenTools():
                if not self.scope.cancel_called and self._is_revised():
                    self.interrupted = True
                    self.scope.cancel()
            case Failed(retrying=True):
                self._retrying(event)
            case _:
                self.outcome = event

    @property
    def calls(self) -> int:
        return max(self.charges, self._calls)

    def _limit_calls(self) -> None:
        if self.calls > self._limits.calls and not isinstance(self.outcome, Finished):
            self.outcome = Failed("endless", f"It used up limits.calls ({self._limits.calls}).")
            self.scope.cancel()

    def _progress(self, text: str) -> None:
        if self._retries and not self.scope.cancel_called:
            self._retries, self.outcome, self.scope.deadline = 0, None, math.inf
        if text:
            self._log.append(Acted(self._turn.node, one_line(text, 120)))

    def _retrying(self, failure: Failed) -> None:
        """Limit the CLI's retries, which could otherwise continue for longer than a turn may last."""
        self._retries += 1
        self._log.append(Acted(self._turn.node, one_line(f"retrying: {failure.text}", 120)))
        distant = (failure.until or 0) > time.time() + LONGEST_WAIT
        self.outcome = failure if distant else replace(failure, until=None)
        # A login that has expired is renewed after the first refusal. No retry makes a request shorter.
        if distant or self._retries > {"setup": 2, "too_long": 0}.get(failure.kind, self._limits.retries):
            self.scope.cancel()
        self.scope.deadline = min(self.scope.deadline, anyio.current_time() + PATIENCE)
