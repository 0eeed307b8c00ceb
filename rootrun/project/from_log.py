"""A run whose graph or config can no longer be read, put together from its log."""

import os
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from rootrun.base.writeset import WriteSet
from rootrun.events import Event
from rootrun.graph.nodes import Graph, Node
from rootrun.project.project import Project, run_folder
from rootrun.record.log import Log


class Remains(Project):
    """For looking at. It has the nodes that were begun, as they read then."""

    def __init__(self, name: str, graph: Path, cwd: Path, timed: Callable[[Event, float], None]) -> None:
        self._name = name
        super().__init__(graph, Path(os.devnull), cwd=cwd, timed=timed)

    def load(self, graph: Path, to_run: bool = False) -> Graph:
        nodes = {}
        for id, record in Log(run_folder(self.repo, self._name)).state.nodes.items():
            if text := dict(record.attempt.text or {}):
                part_of = tuple(text.pop("part_of", ()))
                nodes[id] = Node(id=id, **text)
                nodes[id]._part_of = part_of
        deps = {id: [dep for dep in node.deps if dep in nodes] for id, node in nodes.items()}
        try:
            order = list(TopologicalSorter(deps).static_order())
        except CycleError:  # the nodes were begun under different versions of the file
            order, deps = list(nodes), {id: [] for id in nodes}
        depth = {id: len(order) - place for place, id in enumerate(order)}
        writes = {id: WriteSet(node.writes) for id, node in nodes.items()}
        return Graph(graph, self._name, nodes, writes, depth, deps=deps)
