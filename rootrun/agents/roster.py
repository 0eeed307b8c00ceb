"""Which agent fills which role for each node."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import anyio

from rootrun.agents.calls import Caller, Pace
from rootrun.agents.command import CommandAgent
from rootrun.agents.loop import ModelAgent
from rootrun.agents.turn import Agent, Role
from rootrun.config import AgentConfig, Config
from rootrun.errors import RootrunError
from rootrun.graph.nodes import Node
from rootrun.models.model import Model
from rootrun.record.budget import Budget
from rootrun.record.log import Log
from rootrun.vendors import VENDORS

_TWO_FAMILIES = (
    "Each change is reviewed by another family than wrote it. Export two of "
    + ", ".join(vendor.key_env for vendor in VENDORS.values() if vendor.default_model)
    + "; or list two under `agents:` in rootrun.yaml, which may be an OpenRouter model, "
    "a local server or any command. `rootrun init` writes examples."
)


class Casting:
    """Names only: who would fill each role."""

    def __init__(self, config: Config) -> None:
        self.agents = config.agents or _agents_from_keys()
        self._roles = config.roles

    def usable(self, name: str) -> AgentConfig:
        if self.agents[name].cli:
            hint = "Use a `model:`, or run the CLI through a `command:` agent."
            raise RootrunError(f"Agent '{name}': this version cannot drive `cli:` agents.", hint)
        return self.agents[name]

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
            raise RootrunError(cause, _TWO_FAMILIES)
        return {"specialist": writer, "reviewer": reader, "foreman": self._roles.foreman or writer}

    def _other_than(self, name: str | None) -> str:
        """The first agent of another family."""
        for other in self.agents:
            if not name or self._family(other) != self._family(name):
                return other
        found = f"Only one model family is at hand: {self._family(name)}." if name else "No agent is at hand."
        raise RootrunError(found, _TWO_FAMILIES)

    def _family(self, name: str) -> str:
        return self.agents[name].trained_by


class Roster:
    """Making one checks every agent that these nodes need, so that a run fails before it spends."""

    def __init__(self, config: Config, nodes: Iterable[Node], root: Path, log: Log, budget: Budget) -> None:
        casting, paces = Casting(config), defaultdict[str, Pace](Pace)
        self._names = {node.id: casting.cast(node.specialist, node.reviewer) for node in nodes}
        self._agents: dict[str, Agent] = {}
        for name in sorted({name for cast in self._names.values() for name in cast.values()}):
            if (agent := casting.usable(name)).command:
                self._agents[name] = CommandAgent(name, agent.command, root)
            else:
                model = Model(name, agent)
                caller = Caller(model, log, budget, paces[model.endpoint.url], config.limits.retries)
                self._agents[name] = ModelAgent(name, caller, log, config.limits.calls)

    def agent(self, node: str, role: Role) -> Agent:
        return self._agents[self._names[node][role]]

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            for agent in self._agents.values():
                await agent.aclose()

    def summary(self) -> dict[str, str]:
        """For each role, who fills it."""
        labels: dict[str, dict[str, None]] = {}
        for cast in self._names.values():
            for role, name in cast.items():
                labels.setdefault(role, {})[self._agents[name].label] = None
        return {role: ", ".join(found) for role, found in labels.items()}


def _agents_from_keys() -> dict[str, AgentConfig]:
    usable = {n: v for n, v in VENDORS.items() if v.default_model and os.environ.get(v.key_env, "").strip()}
    return {name: AgentConfig(model=f"{name}:{vendor.default_model}") for name, vendor in usable.items()}
