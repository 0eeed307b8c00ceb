"""A tally that also remembers when each thing happened, for the page and the report."""

from collections import defaultdict
from typing import Any

from rootrun import events as ev
from rootrun.record.phases import role_at_work
from rootrun.record.tally import Span, Tally

SPEND_POINTS = 200


class Timeline(Tally):
    def __init__(self) -> None:
        super().__init__()
        self.histories = defaultdict[str, list[tuple[float, ev.NodeEvent]]](list)
        self.councils: dict[str, None] = {}
        self.notices: list[str] = []  # this and the next describe only the latest drain
        self.slept: ev.Slept | None = None
        self.most_agents = 0  # the most that were working at the same time
        self._agents: set[str] = set()  # the nodes that have an agent working now
        self._spans = defaultdict[str, list[Span]](list)
        self._drains: list[float] = []
        self._landings: list[tuple[str, float]] = []
        self._spent = [(0.0, 0.0)]

    def apply(self, event: ev.Event, at: float) -> None:
        super().apply(event, at)
        match event:
            case ev.DrainStarted():
                self.notices, self.slept = [], None
                self._drains.append(self.clock)
            case ev.Notice():
                self.notices.append(event.text)
            case ev.Slept():
                self.slept = event
            case ev.Convened():
                self.councils[event.sitting] = None
            case ev.Progress() | ev.Tried() | ev.Revised() | ev.Dropped() | ev.Restored():
                self.histories[event.node].append((at, event))
        if isinstance(event, ev.Landed):
            self._landings.append((event.node, self.clock))

    def agent_seconds(self, running: bool) -> float:
        times = (found for id in self._spans for found in self._seconds_by_role(id, running))
        return sum(seconds for role, seconds in times if role and role != "gate")

    def as_json(self, running: bool) -> dict[str, Any]:
        now, step = self.now(running), len(self._spent) // SPEND_POINTS + 1
        total = self.of_run(running).spend_usd
        last = self._spent[-1][0] if abs(total - self._spent[-1][1]) < 1e-9 else now

        def as_row(span: Span) -> tuple[str, str, float, float]:
            end = now if span.end is None else span.end
            return span.kind, span.doing, round(span.start, 2), round(end, 2)

        return {
            "seconds": now,
            "drains": self._drains,
            "landings": self._landings,
            "spend": [*self._spent[::step], (last, total)] if total else [(0, 0)],
            "rows": [(id, list(map(as_row, spans))) for id, spans in self._spans.items()],
        }

    def _spend(self, id: str, role: str, usd: float) -> None:
        super()._spend(id, role, usd)
        if usd:
            self._spent.append((self.clock, self._spent[-1][1] + usd))

    def _begin(self, id: str, span: Span) -> None:
        super()._begin(id, span)
        self._spans[id].append(span)
        if role_at_work(span.doing) not in (None, "gate"):
            self._agents.add(id)
            self.most_agents = max(self.most_agents, len(self._agents))

    def _close(self, id: str) -> None:
        super()._close(id)
        self._agents.discard(id)
