"""A run whose graph or config can no longer be read, put together from its log."""

import os
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from rootrun.base.writeset import WriteSet
from rootrun.events import Event
from rootrun.git.repo import Repo
from rootrun.graph.nodes import Graph, Node
from rootrun.project.graph_files import run_folder
from rootrun.project.project import Project
from rootrun.record.log import Log


def project_from_log(name: str, graph: Path, cwd: Path, timed: Callable[[Event, float], None]) -> Project:
    """The project has only the nodes that were begun, with the text that they had then."""
    nodes, state = {}, Log(run_folder(Repo(cwd), name)).state
    for id, record in state.nodes.items():
        if record.attempt.text:
            nodes[id] = Node.from_text(id, record.attempt.text)
    deps = {id: [dep for dep in node.deps if dep in nodes] for id, node in nodes.items()}
    try:
        order = list(TopologicalSorter(deps).static_order())
    except CycleError:  # the nodes were begun under different versions of the file
        order, deps = list(nodes), {id: [] for id in nodes}
    depth = {id: len(order) - place for place, id in enumerate(order)}
    writes = {id: WriteSet(node.writes) for id, node in nodes.items()}
    branch = state.drain.branch if state.drain else None
    begun = Graph(graph, name, nodes, writes, depth, deps=deps, branch=branch)
    return Project(begun, Path(os.devnull), cwd=cwd, timed=timed)
