"""Nodes that are added during a run. They are kept in the log, and not in the graph's file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from rootrun.base.writeset import WriteSet
from rootrun.config import Config
from rootrun.events import Added, Ruled
from rootrun.graph.deny import denied
from rootrun.graph.file import implied_by
from rootrun.graph.implied import Layout
from rootrun.graph.nodes import Graph, Node


def effective_graph(
    graph: Graph,
    additions: Sequence[Added | Ruled],
    config: Config,
    layout: Layout,
    left: Iterable[Node] = (),
) -> Graph:
    """A copy of the graph with the added nodes, and with those of `left` that are not among them.

    A node in the file replaces an added node of the same id.
    """
    copies = {name: dict(getattr(graph, name)) for name in ("nodes", "writes", "depth", "implied", "added")}
    for name in ("deps", "members"):
        copies[name] = {id: list(ids) for id, ids in getattr(graph, name).items()}
    graph = replace(graph, left=set(graph.left), **copies)  # type: ignore[arg-type]
    ids = {node["id"] for e in additions for node in (e.subtasks if isinstance(e, Ruled) else [e.fields])}
    for node in (node for node in left if node.id not in ids):
        graph.add(node, "", implied_by(WriteSet(node.writes), config, layout))
        graph.left.add(node.id)
        del graph.added[node.id]
    for event in additions:
        origin = event.node if isinstance(event, Ruled) else event.origin
        if isinstance(event, Ruled):  # the foreman's subtasks get the same agents as their origin
            like = graph.nodes.get(origin)
            agents = like.model_dump(include={"specialist", "reviewer"}) if like else {}
            added = [agents | subtask for subtask in event.subtasks]
        else:
            added = [event.fields]
        for node in map(Node.model_validate, added):
            if node.id not in graph.nodes and node.id not in graph.parents:
                graph.add(node, origin, implied_by(WriteSet(node.writes), config, layout))
    return graph


def needs_approval(node: Node, config: Config, layout: Layout) -> bool:
    """No council has seen an added node, so a person must approve one that writes to the deny list."""
    writes = [*node.writes, *implied_by(WriteSet(node.writes), config, layout)]
    return node.approve or bool(denied(writes, config.deny, layout.tree))
