"""A run's time and money. The terminal, the report and the page take every such figure from here."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from rootrun import events as ev
from rootrun.record.phases import Phase, role_at_work
from rootrun.record.transitions import by_a_person, target

_WAITING = ""  # stands in for a role while nobody is at work


@dataclass
class Span:
    kind: str  # a state, or queued, hook, or the hook's result
    doing: str
    start: float
    end: float | None = None


@dataclass(frozen=True)
class Figures:
    seconds: float  # for nodes, with an agent or the hook at work; for the run, with a drain running
    waiting_seconds: float  # for a worktree, for deps, or for a turn at the hook
    spend_usd: float
    reserved_usd: float  # for calls in flight, and not part of `spend_usd`


class Tally:
    """Its clock runs only during a drain, so the time between two drains is not counted."""

    def __init__(self) -> None:
        self.clock = 0.0
        self._wall: float | None = None  # the real time of the last event, or None between drains
        self._open: dict[str, Span] = {}
        self._seconds = defaultdict[str, defaultdict[str, float]](lambda: defaultdict(float))
        self._usd = defaultdict[str, defaultdict[str, float]](lambda: defaultdict(float))  # by node and role
        self._in_flight: dict[str, tuple[ev.Reserved, str]] = {}  # by call, each with its role

    def apply(self, event: ev.Event, at: float) -> None:
        if isinstance(event, ev.DrainStarted):
            self._close_all()  # a killed drain ends at its last event, and its calls are never charged
            self._wall = at
            while self._in_flight:
                call, role = self._in_flight.popitem()[1]
                self._spend(call.node, role, call.usd)
        elif self._wall is not None and not by_a_person(event):
            self.clock, self._wall = self.clock + max(0, at - self._wall), at
        match event:
            case ev.DrainEnded():
                self._close_all()
                self._wall = None
            case ev.Reserved():
                span = self._open.get(event.node)  # only the council calls a model outside a node's step
                self._in_flight[event.call] = event, (span and role_at_work(span.doing)) or "judge"
            case ev.Charged():
                self._in_flight.pop(event.call, None)
                self._spend(event.node, event.role, event.usd)
            case ev.NodeEvent():
                self._update_spans(event)

    def now(self, running: bool) -> float:
        return self.clock + (max(0, time.time() - self._wall) if running and self._wall else 0)

    def of_run(self, running: bool) -> Figures:
        total = self.of(self.payers(), running)
        return Figures(
            round(self.now(running), 1), total.waiting_seconds, total.spend_usd, total.reserved_usd
        )

    def of(self, ids: Iterable[str], running: bool, role: str | None = None) -> Figures:
        """The sum for these nodes. A killed drain's reservations count as spent, as they may be billed."""
        working = waiting = spent = reserved = 0.0
        for id in (ids := set(ids)):
            for who, seconds in self._seconds_by_role(id, running):
                if who == _WAITING:
                    waiting += seconds if role is None else 0
                elif role in (None, who):
                    working += seconds
            spent += sum(usd for who, usd in self._usd.get(id, {}).items() if role in (None, who))
        for call, who in self._in_flight.values():
            if call.node in ids and role in (None, who):
                reserved += call.usd
        spent, reserved = (spent, reserved) if running else (spent + reserved, 0)
        return Figures(round(working, 1), round(waiting, 1), round(spent, 9), round(reserved, 9))

    def payers(self) -> set[str]:
        """All nodes that have a figure, and the council's members."""
        return {*self._seconds, *self._open, *self._usd, *(c.node for c, _ in self._in_flight.values())}

    def roles(self, id: str) -> list[str]:
        calling = (role for call, role in self._in_flight.values() if call.node == id)
        timed = (role for role, _ in self._seconds_by_role(id, False))
        return [role for role in dict.fromkeys([*self._usd.get(id, ()), *timed, *calling]) if role]

    def _seconds_by_role(self, id: str, running: bool) -> list[tuple[str, float]]:
        found = list(self._seconds.get(id, {}).items())
        if (span := self._open.get(id)) and span.kind != "escalated":
            found.append((role_at_work(span.doing) or _WAITING, self.now(running) - span.start))
        return found

    def _spend(self, id: str, role: str, usd: float) -> None:
        self._usd[id][role] += usd

    def _update_spans(self, event: ev.NodeEvent) -> None:
        span, state = self._open.get(event.node), target(event)
        if isinstance(event, ev.Gated) and span and span.kind == "hook":
            span.kind = event.result
        elif not state:
            return
        if span:
            self._close(event.node)
        if state in ("active", "reviewing", "waiting", "gating", "escalated"):
            doing = event.doing if isinstance(event, ev.Entered) else ""
            kind = state if state != "gating" else "queued" if doing == Phase.QUEUED else "hook"
            self._begin(event.node, Span(kind, doing, self.clock))

    def _begin(self, id: str, span: Span) -> None:
        self._open[id] = span

    def _close(self, id: str) -> None:
        (span := self._open.pop(id)).end = self.clock
        if span.kind != "escalated":
            self._seconds[id][role_at_work(span.doing) or _WAITING] += self.clock - span.start

    def _close_all(self) -> None:
        for id in [id for id, span in self._open.items() if span.kind != "escalated"]:
            self._close(id)
