"""Which agent fills which role for each node."""

import os
from collections.abc import Iterable
from pathlib import Path

import anyio

from rootrun.agents.calls import Caller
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


class Roster:
    """Making one checks every agent that these nodes need, so that a run fails before it spends."""

    def __init__(self, config: Config, nodes: Iterable[Node], root: Path, log: Log, budget: Budget) -> None:
        self._configs = config.agents or _agents_from_keys()
        self._roles = config.roles
        self._names = {node.id: self._cast(node) for node in nodes}
        self._agents: dict[str, Agent] = {}
        for name in sorted({name for cast in self._names.values() for name in cast.values()}):
            agent = self._configs[name]
            if agent.cli:
                hint = "Use a `model:`, or run the CLI through a `command:` agent."
                raise RootrunError(f"Agent '{name}': this version cannot drive `cli:` agents.", hint)
            if agent.command:
                self._agents[name] = CommandAgent(name, agent.command, root)
            else:
                caller = Caller(Model(name, agent), log, budget, config.limits.retries)
                self._agents[name] = ModelAgent(name, caller, log, config.limits.calls)

    def agent(self, node: str, role: Role) -> Agent:
        return self._agents[self._names[node][role]]

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            for agent in self._agents.values():
                await agent.close()

    def summary(self) -> dict[str, str]:
        """For each role, who fills it."""
        labels: dict[str, dict[str, None]] = {}
        for cast in self._names.values():
            for role, name in cast.items():
                labels.setdefault(role, {})[self._agents[name].label] = None
        return {role: ", ".join(found) for role, found in labels.items()}

    def _cast(self, node: Node) -> dict[Role, str]:
        usual_specialist = self._roles.specialist or self._other_than(self._roles.reviewer)
        specialist = node.specialist or usual_specialist
        reviewer = node.reviewer or self._roles.reviewer or self._other_than(specialist)
        if node.specialist and not node.reviewer and self._family(reviewer) == self._family(specialist):
            reviewer = usual_specialist
        if self._family(reviewer) == self._family(specialist):
            raise RootrunError(
                f"Node '{node.id}' would be written by '{specialist}' and reviewed by '{reviewer}', "
                f"which are both of the family {self._family(specialist)}.",
                _TWO_FAMILIES,
            )
        return {"specialist": specialist, "reviewer": reviewer, "foreman": self._roles.foreman or specialist}

    def _other_than(self, name: str | None) -> str:
        """The first agent of another family."""
        for other in self._configs:
            if not name or self._family(other) != self._family(name):
                return other
        found = f"Only one model family is at hand: {self._family(name)}." if name else "No agent is at hand."
        raise RootrunError(found, _TWO_FAMILIES)

    def _family(self, name: str) -> str:
        return self._configs[name].trained_by


def _agents_from_keys() -> dict[str, AgentConfig]:
    usable = {n: v for n, v in VENDORS.items() if v.default_model and os.environ.get(v.key_env, "").strip()}
    return {name: AgentConfig(model=f"{name}:{vendor.default_model}") for name, vendor in usable.items()}
