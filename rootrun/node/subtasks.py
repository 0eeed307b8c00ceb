"""Subtasks: nodes that the foreman adds for real defects that lie outside the node under review."""

import itertools
from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from rootrun.agents.turn import InvalidAnswer, explain
from rootrun.graph.additions import needs_approval
from rootrun.graph.nodes import Node
from rootrun.node.context import NodeContext
from rootrun.roles.answers import Ruling


def subtasks(node: NodeContext, rulings: Iterable[Ruling]) -> list[dict[str, Any]]:
    """The nodes that these rulings add, as a graph file would have them. May raise InvalidAnswer."""
    graph, config = node.view.graph, node.settings.config
    taken = graph.nodes.keys() | graph.parents.keys()
    ids = (id for n in itertools.count(1) if (id := f"{node.id}.{n}") not in taken)
    used = len(graph.added.keys() - node.view.state.added)
    room = 0 if node.origin.replaces else config.limits.subtasks - used
    added: list[dict[str, Any]] = []
    for ruling in rulings:
        if not ruling.subtask:
            continue
        if ruling.uphold:
            raise InvalidAnswer(f"Either uphold {ruling.finding} or give it a subtask, but not both.")
        if len(added) >= room:
            raise InvalidAnswer("This run has no room for more subtasks. Uphold or dismiss the finding.")
        try:
            new = Node.model_validate({"id": next(ids), "deps": [node.id], **ruling.subtask.model_dump()})
        except ValidationError as error:
            raise InvalidAnswer(f"The subtask for {ruling.finding} is not valid: {explain(error)}") from None
        approve = node.definition.approve or needs_approval(new, config, node.settings.layout)
        inherited = {"approve": approve, "overlap": node.definition.overlap}
        added.append(new.model_dump(mode="json", exclude_defaults=True) | inherited)
    return added
