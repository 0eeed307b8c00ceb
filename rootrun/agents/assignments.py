"""Choosing the agents for each role, by name. Each role has a list, in the order of its fallbacks."""

import os
import shutil
from collections.abc import Iterable, Sequence

from rootrun.agents.second_family import second_family
from rootrun.config import AgentConfig, Config, Role
from rootrun.config.vendors import VENDORS
from rootrun.errors import RootrunError

RoleAgents = dict[Role, Sequence[str]]

JUDGES = 3
_DEFAULT_TO_SPECIALIST: tuple[Role, ...] = ("foreman", "planner", "researcher")


class Assignments:
    def __init__(self, config: Config) -> None:
        self.agents = config.agents or available_agents()
        self._roles, self._listed = config.roles, bool(config.agents)

    def for_node(self, specialist: str | None = None, reviewer: str | None = None) -> RoleAgents:
        """The arguments are the agents that the node names, if it names any.

        Raises RootrunError if the reviewer would be of the specialist's family.
        """
        if unknown := {specialist, reviewer} - {None, *self.agents}:  # a person added the node mid-drain
            cause = f"A node names the agent '{unknown.pop()}', which was not in this drain's config."
            raise RootrunError(cause, "Run the same command again, so that the config is read again.")
        usual = self._roles.specialist or [self._other_than(next(iter(self._roles.reviewer), None))]
        writers = [specialist] if specialist else usual
        readers = [reviewer] if reviewer else self._roles.reviewer
        readers = readers or list(dict.fromkeys(map(self._other_than, writers)))
        if specialist and not reviewer and self.families(readers) == self.families(writers):
            readers = usual
        if reviewer:  # drop the fallback specialists whose work this reviewer may not review
            writers = [name for name in writers if self.families([name]) != self.families(readers)] or writers
        for writer in writers:
            if self.families(readers) == self.families([writer]):
                family = self.agents[writer].trained_by
                cause = f"'{readers[0]}' cannot review '{writer}': they are both of the family {family}."
                raise RootrunError(cause, self._second_family())
        others: RoleAgents = {role: getattr(self._roles, role) or writers for role in _DEFAULT_TO_SPECIALIST}
        return {"specialist": writers, "reviewer": readers, **others}

    def for_planning(self) -> RoleAgents:
        """By default, the planner is the first specialist or other agent whose family has no judge."""
        judged, likely = self.families(self._roles.council), [*self._roles.specialist, *self.agents]
        free = [name for name in likely if self.agents[name].trained_by not in judged]
        names = self._roles.planner or (free or likely)[:1] or [self._other_than(None)]
        return {"planner": names, "researcher": self._roles.researcher or names}

    def judges(self) -> Sequence[str]:
        judges = self._roles.council
        hint = "Set `roles: {planner: A, council: [B, C, D]}`, with agents of four different families."
        if len(judges) != JUDGES or len(self.families(judges)) != JUDGES:
            found = ", ".join(f"{name} ({self.agents[name].trained_by})" for name in judges) or "none"
            raise RootrunError(f"The council needs three judges of three families, and has {found}.", hint)
        if shared := self.families(judges) & self.families(self.for_planning()["planner"]):
            raise RootrunError(f"A judge is of the planner's family, {min(shared)}.", hint)
        return judges

    def families(self, names: Iterable[str]) -> set[str]:
        return {self.agents[name].trained_by for name in names}

    def _other_than(self, name: str | None) -> str:
        """The first agent of another family."""
        family = name and self.agents[name].trained_by
        for other, agent in self.agents.items():
            if agent.trained_by != family:
                return other
        found = f"Only one model family is available: {family}." if name else "No agent is available."
        raise RootrunError(found, self._second_family())

    def _second_family(self) -> str:
        return second_family(self.agents, available_agents() if self._listed else {}, self._listed)


def available_agents() -> dict[str, AgentConfig]:
    """For a config that lists none: one agent for each family, in order of preference.

    Two exported keys show a deliberate choice, so they win over installed CLIs. A single key may be
    exported for something else, so a subscription comes before it.
    """
    usable = {n: v for n, v in VENDORS.items() if v.default_model and os.environ.get(v.key_env, "").strip()}
    keys = {name: AgentConfig(model=f"{name}:{vendor.default_model}") for name, vendor in usable.items()}
    if len(keys) >= 2:
        return keys
    from rootrun.agents.acp.gemini import Gemini
    from rootrun.agents.clis.agent import ADAPTERS

    clis = {name: AgentConfig.model_validate({"cli": name}) for name in ADAPTERS if shutil.which(name)}
    ready = {name: config for name, config in clis.items() if ADAPTERS[name](name, config).login != "none"}
    if shutil.which("gemini"):  # the other known agents run many families, so they need a config
        gemini = clis["gemini"] = AgentConfig(cli="gemini")
        # With a key, it would cost as much as the API, whose calls are capped more closely.
        if (login := Gemini("gemini", gemini).login) == "plan" or (login != "none" and "google" not in keys):
            ready["gemini"] = gemini
    found: dict[str, AgentConfig] = {}
    for name, config in (ready | keys | clis).items():
        # A CLI that is not logged in is the last resort, so that the error can say to log in.
        wanted = name in ready or name in keys or len(found) < 2
        if wanted and all(other.trained_by != config.trained_by for other in found.values()):
            found[name] = config
    return found
