"""The tools that a project adds to a model's own: skills, scripts, MCP servers and a researcher."""

import hashlib
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import BaseModel, Field

from rootrun.agents.tools.builtin import Bash, ReadOnlyBash, Refusal
from rootrun.agents.tools.skills import Skills
from rootrun.agents.turn import BoundTool, Turn, schema_of
from rootrun.config import Config, Script
from rootrun.errors import NeedsPerson
from rootrun.graph.implied.tree import Tree
from rootrun.models.messages import Tool

_RESEARCH = (
    "Hand a question about the repository to a read-only agent, and get its report. It starts with no "
    "context but your question. Use it where the answer would take much reading and you need only the result."
)


class Report(BaseModel, defer_build=True):
    report: str = Field(min_length=1, description="In Markdown, with paths and line numbers.")


class _Question(BaseModel, defer_build=True):
    question: str = Field(min_length=1, description="Complete in itself, with what you need it for.")


class _Arguments(BaseModel, defer_build=True):
    args: list[str] = Field(default_factory=list, description="Added to the command, each as one word.")


Ask = Callable[[Turn, type[Report]], Awaitable[Report]]


class ProjectTools:
    """`researcher` is that role's system prompt."""

    def __init__(self, config: Config, root: Path, tracked: Tree, researcher: str) -> None:
        self.minutes = config.limits.turn_minutes
        self._config = config
        self._root = root
        self._skills = Skills(tracked)
        self._researcher = researcher

    @asynccontextmanager
    async def open(self, ask: Ask, turn: Turn) -> AsyncIterator[list[BoundTool]]:
        extras = self._skills.tools()
        if turn.role == "specialist" or turn.workspace.confined:  # unconfined, a script could write anywhere
            for name, script in self._config.scripts.items():
                if turn.role in script.roles:
                    about = f"{script.description or ''} It runs `{script.run}`.".strip()
                    extras.append(
                        BoundTool(Tool(name, about, schema_of(_Arguments)), partial(_run, turn, script))
                    )
        if turn.role in ("specialist", "planner"):
            tool = Tool("research", _RESEARCH, schema_of(_Question))
            extras.append(BoundTool(tool, partial(self._research, ask, turn)))
        if servers := {
            name: server for name, server in self._config.mcp.items() if turn.role in server.roles
        }:
            from rootrun.agents.tools.mcp import connected

            async with connected(servers, self._root, Path(turn.workspace.path)) as served:
                yield extras + served
        else:
            yield extras

    async def _research(self, ask: Ask, asker: Turn, arguments: str) -> str:
        question = _Question.model_validate_json(arguments).question
        turn = replace(
            asker,
            role="researcher",
            step=f"research-{hashlib.sha256(question.encode()).hexdigest()[:8]}",  # names its transcript
            system=self._researcher,
            prompt=f"# Step: research (node {asker.node})\n\n{question}",
            schema=schema_of(Report),
            correction="",
        )
        try:
            return (await ask(turn, Report)).report
        except NeedsPerson as trouble:
            raise Refusal(f"{trouble} Find it out yourself.") from None


async def _run(turn: Turn, script: Script, arguments: str) -> str:
    command = f"{script.run} {shlex.join(_Arguments.model_validate_json(arguments).args)}"
    kind = Bash if turn.role == "specialist" else ReadOnlyBash
    return await kind(command=command, timeout=3600).run(turn.workspace)
