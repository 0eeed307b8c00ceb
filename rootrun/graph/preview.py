"""The schedule that a graph would follow if every node took equally long and nothing went wrong."""

from dataclasses import dataclass

from rootrun.graph.nodes import Graph
from rootrun.graph.scheduler import Scheduler


@dataclass
class Start:
    wave: int
    beside: list[str]  # the deps that have not landed when it starts
    why: str | None  # what kept it out of the wave before


def preview(graph: Graph, jobs: int) -> dict[str, Start]:
    """When each node starts, in order. Catch-up, review and the gate are taken to be instant."""
    scheduler = Scheduler(graph, jobs)
    starts: dict[str, Start] = {}
    wave = 0
    previous = Scheduler(graph, jobs)  # kept one wave behind, to say what each node was waiting for
    while started := scheduler.start():
        wave += 1
        for id in started:
            starts[id] = Start(wave, scheduler.unlanded_deps(id), previous.why(id) if wave > 1 else None)
        _finish(previous)
        previous.start()
        _finish(scheduler)
    return starts


def _finish(scheduler: Scheduler) -> None:
    for id in list(scheduler.holding):  # a node takes its hold after its deps do
        scheduler.stop(id)
        scheduler.land(id)
