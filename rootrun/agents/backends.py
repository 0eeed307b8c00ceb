"""The kinds of agent. To add one, write a module with the functions of `Backend`, and list it here."""

import importlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, cast

import anyio

from rootrun.agents.turn import Agent
from rootrun.config import AgentConfig, Limits
from rootrun.record.budget import Budget
from rootrun.record.log import Log

# By the attribute of an agent's config that selects it. The first that is set wins: a CLI may name a model.
BACKENDS = {
    "acp_command": "rootrun.agents.acp.backend",
    "cli": "rootrun.agents.clis.agent",
    "command": "rootrun.agents.command",
    "model": "rootrun.agents.api.agent",
}


@dataclass(frozen=True)
class Services:
    """The objects that all the agents of one drain or planning command share."""

    root: Path  # the user's checkout
    log: Log
    budget: Budget
    limits: Limits
    busy_until: dict[str, float] = field(default_factory=dict)  # by server, after a rate limit


class Backend(Protocol):
    def create(self, name: str, config: AgentConfig, services: Services) -> Agent:
        """Raises RootrunError for an agent that could not work, so that a run fails before it spends."""

    def check(self, name: str, config: AgentConfig, root: Path) -> str:
        """For `doctor`: raise what `create` would, or describe the agent in a sentence."""

    def read_transcript(self, line: Any) -> Iterator[tuple[str, str]]:
        """The prompts, replies, calls and results in one JSON line, if this back end wrote that line."""


def load(key: str) -> Backend:
    """A back end is imported on first use, which keeps start-up fast."""
    return cast(Backend, importlib.import_module(BACKENDS[key]))


def backend_of(config: AgentConfig) -> Backend:
    return load(next(key for key in BACKENDS if getattr(config, key)))


class AgentRegistry:
    def __init__(self, configs: Mapping[str, AgentConfig], services: Services) -> None:
        self.configs = configs
        self._services = services
        self._agents: dict[str, Agent] = {}

    def get(self, name: str) -> Agent:
        if name not in self._agents:
            self._agents[name] = backend_of(config := self.configs[name]).create(name, config, self._services)
        return self._agents[name]

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            for agent in self._agents.values():
                await agent.aclose()


def check_agent(name: str, config: AgentConfig, root: Path) -> str:
    return backend_of(config).check(name, config, root)
