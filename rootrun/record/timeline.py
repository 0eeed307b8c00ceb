"""When things happened in a run. The page's timeline and the times in a report both come from here."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rootrun import events as ev
from rootrun.record.phases import Phase, role_at_work
from rootrun.record.transitions import by_a_person, target

SPEND_POINTS = 200


@dataclass
class Span:
    kind: str  # a state, or queued, hook, or the hook's result
    doing: str
    start: float
    end: float | None = None


class Timeline:
    """Its clock runs only during a drain, so the time between two drains is not counted."""

    def __init__(self) -> None:
        self.histories = defaultdict[str, list[tuple[float, ev.NodeEvent]]](list)
        self.councils: dict[str, None] = {}
        self.notices: list[str] = []  # this and the next two describe only the latest drain
        self.ended: ev.DrainEnded | None = None
        self.slept: ev.Slept | None = None
        self.most_agents = 0  # the most that were working at the same time
        self._agents: set[str] = set()  # the nodes that have an agent working now
        self._clock = 0.0
        self._wall: float | None = None  # the real time of the last event, or None between drains
        self._spans = defaultdict[str, list[Span]](list)
        self._open: dict[str, Span] = {}
        self._drains: list[float] = []
        self._landings: list[tuple[str, float]] = []
        self._spend = [(0.0, 0.0)]

    def apply(self, event: ev.Event, at: float) -> None:
        if isinstance(event, ev.DrainStarted):
            self._close_all()  # a killed drain ends at its last event
            self._wall, self.notices, self.ended, self.slept = at, [], None, None
            self._drains.append(self._clock)
        elif self._wall is not None and not by_a_person(event):
            self._clock, self._wall = self._clock + max(0, at - self._wall), at
        match event:
            case ev.DrainEnded():
                self._close_all()
                self._wall, self.ended = None, event
            case ev.Notice():
                self.notices.append(event.text)
            case ev.Slept():
                self.slept = event
            case ev.Convened():
                self.councils[event.sitting] = None
            case ev.Charged() if event.usd:
                self._spend.append((self._clock, self._spend[-1][1] + event.usd))
            case ev.Progress():
                self.histories[event.node].append((at, event))
        if isinstance(event, ev.NodeEvent):
            self._update_spans(event)

    def seconds(self, running: bool) -> float:
        return self._clock + (max(0, time.time() - self._wall) if running and self._wall else 0)

    def seconds_by_role(self) -> Iterator[tuple[str, str, float]]:
        """For each span in which an agent or the gate was at work: the node, the role and its length."""
        for id, spans in self._spans.items():
            for span in spans:
                if role := role_at_work(span.doing):
                    yield id, role, (self._clock if span.end is None else span.end) - span.start

    def as_json(self, running: bool) -> dict[str, Any]:
        now, step = self.seconds(running), len(self._spend) // SPEND_POINTS + 1

        def as_row(span: Span) -> tuple[str, str, float, float]:
            end = now if span.end is None else span.end
            return span.kind, span.doing, round(span.start, 2), round(end, 2)

        return {
            "seconds": now,
            "drains": self._drains,
            "landings": self._landings,
            "spend": [*self._spend[:-1:step], self._spend[-1]],
            "rows": [(id, list(map(as_row, spans))) for id, spans in self._spans.items()],
        }

    def _update_spans(self, event: ev.NodeEvent) -> None:
        span, state = self._open.get(event.node), target(event)
        if isinstance(event, ev.Gated) and span and span.kind == "hook":
            span.kind = event.result
        elif not state:
            return
        if span:
            self._close(event.node)
        if state == "landed":
            self._landings.append((event.node, self._clock))
        elif state in ("active", "reviewing", "waiting", "gating", "escalated"):
            doing = event.doing if isinstance(event, ev.Entered) else ""
            kind = state if state != "gating" else "queued" if doing == Phase.QUEUED else "hook"
            self._open[event.node] = Span(kind, doing, self._clock)
            self._spans[event.node].append(self._open[event.node])
            if role_at_work(doing) not in (None, "gate"):
                self._agents.add(event.node)
                self.most_agents = max(self.most_agents, len(self._agents))

    def _close(self, id: str) -> None:
        self._open.pop(id).end = self._clock
        self._agents.discard(id)

    def _close_all(self) -> None:
        for id in [id for id, span in self._open.items() if span.kind != "escalated"]:
            self._close(id)
