"""How long a drain would take if nothing went wrong: the real scheduler, on a clock that only counts."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass

from rootrun.graph.nodes import Graph
from rootrun.graph.scheduler import Scheduler


@dataclass(frozen=True)
class Outcome:
    time: float
    catch_ups: int  # the turns that starting early adds


def simulate(graph: Graph, jobs: int, work: Mapping[str, float], catch_up: float = 0.25) -> Outcome:
    """A catch-up takes that share of the node's work. Reviews and hooks take no time."""
    scheduler, now = Scheduler(graph, jobs), 0.0
    turns: list[tuple[float, str, bool]] = []  # when each ends, and whether it began early
    worked_ahead: set[str] = set()
    while True:
        for id in scheduler.start():
            took = work[id] * (catch_up if id in worked_ahead else 1)
            heapq.heappush(turns, (now + took, id, bool(scheduler.unlanded_deps(id))))
        if not turns:
            return Outcome(now, len(worked_ahead))
        now = turns[0][0]
        while turns and turns[0][0] == now:
            _, id, early = heapq.heappop(turns)
            scheduler.stop(id)
            if early:
                worked_ahead.add(id)
            else:
                scheduler.land(id)
