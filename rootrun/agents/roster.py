"""Which agent fills which role for each node."""

from collections.abc import Iterable

from rootrun.agents.hiring import GET_TWO_FAMILIES, Staff, agents_at_hand
from rootrun.agents.turn import Agent, Role
from rootrun.config import Config
from rootrun.errors import RootrunError
from rootrun.graph.nodes import Node


class Casting:
    """Names only: who would fill each role."""

    def __init__(self, config: Config) -> None:
        self.agents = config.agents or agents_at_hand()
        self._roles = config.roles

    def cast(self, specialist: str | None = None, reviewer: str | None = None) -> dict[Role, str]:
        """The arguments are a node's own choices."""
        usual = self._roles.specialist or self._other_than(self._roles.reviewer)
        writer = specialist or usual
        reader = reviewer or self._roles.reviewer or self._other_than(writer)
        if specialist and not reviewer and self._family(reader) == self._family(writer):
            reader = usual
        if self._family(reader) == self._family(writer):
            family = self._family(writer)
            cause = f"'{reader}' cannot review '{writer}': they are both of the family {family}."
            raise RootrunError(cause, GET_TWO_FAMILIES)
        return {"specialist": writer, "reviewer": reader, "foreman": self._roles.foreman or writer}

    def _other_than(self, name: str | None) -> str:
        """The first agent of another family."""
        for other in self.agents:
            if not name or self._family(other) != self._family(name):
                return other
        found = f"Only one model family is at hand: {self._family(name)}." if name else "No agent is at hand."
        raise RootrunError(found, GET_TWO_FAMILIES)

    def _family(self, name: str) -> str:
        return self.agents[name].trained_by


class Roster:
    """Making one checks every agent that these nodes need, so that a run fails before it spends."""

    def __init__(self, config: Config, nodes: Iterable[Node], staff: Staff) -> None:
        casting, self.aclose = Casting(config), staff.aclose
        self._names = {node.id: casting.cast(node.specialist, node.reviewer) for node in nodes}
        names = sorted({name for cast in self._names.values() for name in cast.values()})
        self._agents = {name: staff.hire(name, casting.agents[name]) for name in names}

    def agent(self, node: str, role: Role) -> Agent:
        return self._agents[self._names[node][role]]

    def summary(self) -> dict[str, str]:
        """For each role, who fills it."""
        labels: dict[str, dict[str, None]] = {}
        for cast in self._names.values():
            for role, name in cast.items():
                labels.setdefault(role, {})[self._agents[name].label] = None
        return {role: ", ".join(found) for role, found in labels.items()}
