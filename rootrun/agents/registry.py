"""From an entry under `agents:` to an agent that can take turns."""

import os
import shutil
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from rootrun.agents.api.agent import ModelAgent
from rootrun.agents.api.calls import Caller, Pace
from rootrun.agents.command import CommandAgent
from rootrun.agents.turn import Agent
from rootrun.config import AgentConfig, Limits
from rootrun.config.vendors import VENDORS
from rootrun.errors import RootrunError
from rootrun.models.model import Model
from rootrun.record.budget import Budget
from rootrun.record.log import Log

if TYPE_CHECKING:
    from rootrun.agents.clis.adapter import Adapter

CLIS = ("claude", "codex")

GET_TWO_FAMILIES = (
    "Each change is reviewed by another family than wrote it. Install Claude Code (`claude`) and Codex "
    "(`codex`) and log in to them; or, in place of either, export one of "
    + ", ".join(vendor.key_env for vendor in VENDORS.values() if vendor.default_model)
    + "; or list two under `agents:` in rootrun.yaml, which may be an OpenRouter model, "
    "a local server or any command. `rootrun init` writes examples."
)


class AgentRegistry:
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
            from rootrun.agents.clis.agent import CliAgent

            return CliAgent(name, _logged_in(name, config), self.log, self._budget, self._limits)
        if config.command:
            return CommandAgent(name, config.command, self._root)
        model = Model(name, config)
        caller = Caller(model, self.log, self._budget, self._paces[model.endpoint.url], self._limits.retries)
        return ModelAgent(name, caller, self.log, self._limits.calls)


def available_agents() -> dict[str, AgentConfig]:
    """For a config that lists none: one agent for each family, in order of preference.

    Two keys are a choice that installing a CLI should not undo. One key may well be exported for
    something else, so a subscription comes before it.
    """
    usable = {n: v for n, v in VENDORS.items() if v.default_model and os.environ.get(v.key_env, "").strip()}
    keys = {name: AgentConfig(model=f"{name}:{vendor.default_model}") for name, vendor in usable.items()}
    if len(keys) >= 2:
        return keys
    clis = {name: AgentConfig.model_validate({"cli": name}) for name in CLIS if shutil.which(name)}
    ready = {name: config for name, config in clis.items() if _adapter(name, config).login != "none"}
    found: dict[str, AgentConfig] = {}
    for name, config in (ready | keys | clis).items():
        # A CLI that is not logged in is hired only for want of another, so that the error says to log in.
        wanted = name in ready or name in keys or len(found) < 2
        if wanted and all(other.trained_by != config.trained_by for other in found.values()):
            found[name] = config
    return found


def check_agent(name: str, config: AgentConfig, root: Path) -> str:
    """For `doctor`: refuse what `hire` would, or describe the agent."""
    if config.cli:
        from rootrun.agents.clis.meter import prices

        cli = _logged_in(name, config)
        paid = "paid by the token, and checked between turns" if prices(name, cli) else "on your subscription"
        return f"{cli.title} with {cli.model}, {paid}. Its credentials are not tried."
    if config.command:
        CommandAgent(name, config.command, root)
        return f"A command of the family {config.trained_by}."
    model = Model(name, config)
    key = f"{model.key_env} is set, and not tried" if model.key_env else "no key is needed"
    return f"{config.model}: {key}; a call reserves ${model.worst_case(1):.2f} plus its input."


def _adapter(name: str, config: AgentConfig) -> "Adapter":
    from rootrun.agents.clis.claude import Claude
    from rootrun.agents.clis.codex import Codex

    return (Claude if config.cli == "claude" else Codex)(name, config)


def _logged_in(name: str, config: AgentConfig) -> "Adapter":
    cli = _adapter(name, config)
    if cli.login == "none":
        raise RootrunError(f"Agent '{name}' cannot work: {cli.title} is not logged in.", f"{cli.remedy}.")
    return cli
