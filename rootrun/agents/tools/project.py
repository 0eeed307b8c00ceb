"""The tools that a project adds to the built-in ones: skills, scripts, MCP servers and a researcher."""

import hashlib
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import BaseModel, Field

from rootrun.agents.tools.action import Refusal, ToolContext
from rootrun.agents.tools.builtin import builtin_tools
from rootrun.agents.tools.shell import Bash, ReadOnlyBash
from rootrun.agents.tools.skills import Skills
from rootrun.agents.turn import BoundTool, Turn, schema_of
from rootrun.config import Config
from rootrun.errors import NeedsPerson, Unavailable
from rootrun.models.messages import Tool
from rootrun.workspace import AgentFiles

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


Research = Callable[[Turn], Awaitable[str]]


class ProjectTools:
    def __init__(self, config: Config, root: Path, skills: Skills, researcher: str) -> None:
        self._config, self._root, self._skills, self._researcher = config, root, skills, researcher

    @asynccontextmanager
    async def open(
        self, turn: Turn, workspace: AgentFiles, research: Research
    ) -> AsyncIterator[list[BoundTool]]:
        """All the tools of the turn's role, the built-in ones first."""
        context = ToolContext(workspace, turn.role)
        tools = builtin_tools(context) + self._skills.tools()
        if turn.role == "specialist" or workspace.confined:  # unconfined, a script could write anywhere
            shell = Bash if turn.role == "specialist" else ReadOnlyBash
            for name, script in self._config.scripts.items():
                if turn.role in script.roles:
                    about = f"{script.description or ''} It runs `{script.run}`.".strip()
                    run = partial(_run_script, shell, context, script.run)
                    tools.append(BoundTool(Tool(name, about, schema_of(_Arguments)), run))
        if turn.role in ("specialist", "planner"):
            tool = Tool("research", _RESEARCH, schema_of(_Question))
            tools.append(BoundTool(tool, partial(self._research, research, turn)))
        async with AsyncExitStack() as stack:
            stack.push_async_callback(context.close)
            for name, server in self._config.mcp.items():
                if turn.role in server.roles:
                    from rootrun.agents.tools.mcp import connected  # slow to import

                    session = connected(name, server, self._root, Path(workspace.path))
                    tools += await stack.enter_async_context(session)
            yield tools

    async def _research(self, research: Research, asker: Turn, arguments: str) -> str:
        question = _Question.model_validate_json(arguments).question
        turn = replace(
            asker,
            role="researcher",
            step=f"research-{hashlib.sha256(question.encode()).hexdigest()[:8]}",  # names its transcript
            system=self._researcher,
            prompt=f"# Step: research (node {asker.node})\n\n{question}",
            schema=schema_of(Report),
        )
        try:
            return await research(turn)
        except (NeedsPerson, Unavailable) as error:  # the agent that asked is not at fault, and can continue
            cause = error.cause if isinstance(error, Unavailable) else error
            raise Refusal(f"{cause} Find it out yourself.") from None


async def _run_script(shell: type[Bash], context: ToolContext, script: str, arguments: str) -> str:
    command = f"{script} {shlex.join(_Arguments.model_validate_json(arguments).args)}"
    return await shell(command=command, timeout=3600).run(context)
