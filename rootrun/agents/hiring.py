"""From an entry under `agents:` to an agent that can take turns."""

import os
from collections import defaultdict
from pathlib import Path

import anyio

from rootrun.agents.calls import Caller, Pace
from rootrun.agents.command import CommandAgent
from rootrun.agents.loop import ModelAgent
from rootrun.agents.turn import Agent
from rootrun.config import AgentConfig, Limits
from rootrun.errors import RootrunError
from rootrun.models.model import Model
from rootrun.record.budget import Budget
from rootrun.record.log import Log
from rootrun.vendors import VENDORS

GET_TWO_FAMILIES = (
    "Each change is reviewed by another family than wrote it. Export two of "
    + ", ".join(vendor.key_env for vendor in VENDORS.values() if vendor.default_model)
    + "; or list two under `agents:` in rootrun.yaml, which may be an OpenRouter model, "
    "a local server or any command. `rootrun init` writes examples."
)


class Staff:
    """The agents that work for one log, under one budget."""

    def __init__(self, root: Path, log: Log, limits: Limits) -> None:
        self.log = log
        self._root = root
        self._limits = limits
        self._budget = Budget(log, limits)
        self._paces = defaultdict[str, Pace](Pace)
        self._hired: dict[str, Agent] = {}

    def hire(self, name: str, config: AgentConfig) -> Agent:
        """Refuses an agent that could not work, so that a run fails before it spends."""
        if name not in self._hired:
            self._hired[name] = self._new(name, config)
        return self._hired[name]

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            for agent in self._hired.values():
                await agent.aclose()

    def _new(self, name: str, config: AgentConfig) -> Agent:
        if config.cli:
            raise RootrunError(f"Agent '{name}': this version cannot drive `cli:` agents.", "Use a `model:`.")
        if config.command:
            return CommandAgent(name, config.command, self._root)
        model = Model(name, config)
        caller = Caller(model, self.log, self._budget, self._paces[model.endpoint.url], self._limits.retries)
        return ModelAgent(name, caller, self.log, self._limits.calls)


def agents_at_hand() -> dict[str, AgentConfig]:
    """For a config that lists none, in order of preference."""
    usable = {n: v for n, v in VENDORS.items() if v.default_model and os.environ.get(v.key_env, "").strip()}
    return {name: AgentConfig(model=f"{name}:{vendor.default_model}") for name, vendor in usable.items()}


def vet(name: str, config: AgentConfig, root: Path) -> str:
    """For `doctor`: refuse what `hire` would, or describe the agent."""
    if config.cli:
        raise RootrunError(f"Agent '{name}': this version cannot drive `cli:` agents.", "Use a `model:`.")
    if config.command:
        CommandAgent(name, config.command, root)
        return f"A command of the family {config.trained_by}."
    model = Model(name, config)
    key = f"{model.key_env} is set, and not tried" if model.key_env else "no key is needed"
    return f"{config.model}: {key}; a call reserves ${model.worst_case(1):.2f} plus its input."
