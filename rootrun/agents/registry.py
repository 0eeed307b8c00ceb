"""Turning the entries under `agents:` into agents that can take turns."""

from collections.abc import Mapping
from pathlib import Path

import anyio

from rootrun.agents.backends import Services, backend_of
from rootrun.agents.turn import Agent
from rootrun.config import AgentConfig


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
