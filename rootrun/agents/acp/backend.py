"""The back end's three functions. The agent itself is a CliAgent."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rootrun.agents.acp.adapter import AcpAdapter
from rootrun.agents.acp.gemini import Gemini
from rootrun.agents.acp.opencode import OpenCode
from rootrun.agents.backends import Services
from rootrun.agents.clis.agent import CliAgent
from rootrun.agents.clis.meter import prices
from rootrun.config import AgentConfig
from rootrun.system.process import from_checkout

_ADAPTERS: dict[str | None, type[AcpAdapter]] = {"gemini": Gemini, "opencode": OpenCode}
_UNCONFINED = "Its program runs outside the sandbox. To confine it, list its own folders under `state`."


def create(name: str, config: AgentConfig, services: Services) -> CliAgent:
    return CliAgent(name, adapter(name, config, services.root).logged_in(), services)


def check(name: str, config: AgentConfig, root: Path) -> str:
    cli = adapter(name, config, root).logged_in()
    paid = "on your subscription, unless it reports a cost" if cli.reports_cost else "on your subscription"
    paid = "paid by the token, and checked between turns" if prices(name, cli) else paid
    described = f"{cli.title} with {cli.model}, {paid}."
    return described if config.cli or config.state else f"{described} {_UNCONFINED}"


def read_transcript(line: Any) -> Iterator[tuple[str, str]]:
    match line:
        case {"type": "rootrun.reply" | "rootrun.call" | "rootrun.result" as kind, "text": str(text)}:
            yield kind.removeprefix("rootrun."), text


def adapter(name: str, config: AgentConfig, root: Path) -> AcpAdapter:
    if config.acp:
        config = config.model_copy(update={"acp": tuple(from_checkout(config.acp, root))})
    state = tuple(path if path[0] in "~$" else str(root / path) for path in config.state)
    cli = _ADAPTERS.get(config.cli, AcpAdapter)(name, config.model_copy(update={"state": state}))
    cli.find(cli.config.acp_command[0])
    return cli
