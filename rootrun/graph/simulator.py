"""Simulates a drain in which nothing goes wrong, with the real scheduler and a virtual clock."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass

from rootrun.graph.nodes import Graph
from rootrun.graph.scheduler import Scheduler

CATCH_UP = 0.25  # the usual length of a catch-up turn, as a share of the node's work


@dataclass
class Start:
    wave: int
    beside: list[str]  # the deps that have not landed when the node starts
    why: str | None  # why the node did not start in the previous wave


@dataclass(frozen=True)
class Outcome:
    time: float
    starts: dict[str, Start]  # in order


def simulate(graph: Graph, jobs: int, work: Mapping[str, float], catch_up: float = CATCH_UP) -> Outcome:
    """A catch-up turn takes the fraction `catch_up` of the node's work. Reviews and hooks take no time."""
    scheduler, now, wave = Scheduler(graph, jobs), 0.0, 0
    before: Scheduler | None = None
    turns: list[tuple[float, str, bool]] = []  # when each turn ends, and whether it began early
    starts: dict[str, Start] = {}
    while True:
        wave += 1
        for id in scheduler.start():
            early = scheduler.unlanded_deps(id)
            heapq.heappush(turns, (now + work[id] * (catch_up if id in starts else 1), id, bool(early)))
            if id not in starts:
                starts[id] = Start(wave, early, before.why(id) if before else None)
        if not turns:
            return Outcome(now, starts)
        now, before = turns[0][0], scheduler.copy()
        while turns and turns[0][0] == now:
            _, id, began_early = heapq.heappop(turns)
            scheduler.stop(id)
            if not began_early:
                scheduler.land(id)
        if not catch_up:
            for id in list(scheduler.holding):  # this has each node after its deps
                if id not in scheduler.working and not scheduler.unlanded_deps(id):
                    scheduler.land(id)


def preview(graph: Graph, jobs: int) -> dict[str, Start]:
    """When each node would start if all took equally long and needed no catch-up."""
    return simulate(graph, jobs, dict.fromkeys(graph.nodes, 1), catch_up=0).starts
