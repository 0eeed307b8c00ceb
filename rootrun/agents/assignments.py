"""Names only: who would fill each role, each list in its order of fallbacks."""

from collections.abc import Iterable, Sequence

from rootrun.agents.registry import GET_TWO_FAMILIES, available_agents
from rootrun.config import Config, Role
from rootrun.errors import RootrunError

RoleAgents = dict[Role, Sequence[str]]

JUDGES = 3


class Assignments:
    def __init__(self, config: Config) -> None:
        self.agents = config.agents or available_agents()
        self._roles = config.roles

    def cast(self, specialist: str | None = None, reviewer: str | None = None) -> RoleAgents:
        """For a node. The arguments are its own choices."""
        usual = self._roles.specialist or [self._other_than(next(iter(self._roles.reviewer), None))]
        writers = [specialist] if specialist else usual
        readers = [reviewer] if reviewer else self._roles.reviewer
        readers = readers or list(dict.fromkeys(map(self._other_than, writers)))
        if specialist and not reviewer and self.families(readers) == self.families(writers):
            readers = usual
        if reviewer:  # the fallbacks that it could not review are of no use to this node
            writers = [name for name in writers if self.families([name]) != self.families(readers)] or writers
        for writer in writers:
            if self.families(readers) == self.families([writer]):
                family = self.agents[writer].trained_by
                cause = f"'{readers[0]}' cannot review '{writer}': they are both of the family {family}."
                raise RootrunError(cause, GET_TWO_FAMILIES)
        others: RoleAgents = {
            "foreman": self._roles.foreman or writers,
            "planner": self._roles.planner or writers,
        }
        return {"specialist": writers, "reviewer": readers, **others, **self._researchers(writers)}

    def planner(self) -> RoleAgents:
        """By default, the likeliest specialist that could face the council."""
        judged, likely = self.families(self._roles.council), [*self._roles.specialist, *self.agents]
        free = [name for name in likely if self.agents[name].trained_by not in judged]
        names = self._roles.planner or (free or likely)[:1] or [self._other_than(None)]
        return {"planner": names, **self._researchers(names)}

    def judges(self) -> Sequence[str]:
        judges, hint = (
            self._roles.council,
            "Set `roles: {planner: A, council: [B, C, D]}` with four families.",
        )
        if len(judges) != JUDGES or len(self.families(judges)) != JUDGES:
            found = ", ".join(f"{name} ({self.agents[name].trained_by})" for name in judges) or "none"
            raise RootrunError(f"The council needs three judges of three families, and has {found}.", hint)
        if shared := self.families(judges) & self.families(self.planner()["planner"]):
            raise RootrunError(f"A judge is of the planner's family, {min(shared)}.", hint)
        return judges

    def families(self, names: Iterable[str]) -> set[str]:
        return {self.agents[name].trained_by for name in names}

    def _researchers(self, default: Sequence[str]) -> RoleAgents:
        return {"researcher": self._roles.researcher or default}

    def _other_than(self, name: str | None) -> str:
        """The first agent of another family."""
        family = name and self.agents[name].trained_by
        for other, agent in self.agents.items():
            if agent.trained_by != family:
                return other
        found = f"Only one model family is at hand: {family}." if name else "No agent is at hand."
        raise RootrunError(found, GET_TWO_FAMILIES)
