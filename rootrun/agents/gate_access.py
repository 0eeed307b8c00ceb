"""The two ways for a specialist to run the gate: a tool for API agents, and a program for all others."""

import os
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from rootrun.agents.tools.action import Refusal
from rootrun.agents.turn import Agent, BoundTool, Turn, TurnContext
from rootrun.base.background import in_background
from rootrun.models.messages import Tool
from rootrun.workspace import AgentFiles, CliHost, Report

RunGate = Callable[[], Awaitable[tuple[bool, str]]]  # whether it is green, and what to tell the specialist

POLL_SECONDS = 0.2
_ABOUT = "Run the repository's pre-commit hook on your work as it stands. A formatter's changes are kept."
HOW_TO_RUN_THE_PROGRAM = 'If you want to run the gate, the command is `"$ROOTRUN_GATE"`. It may take minutes.'

# The program may be in a sandbox with no network, so it asks through a folder that it can write to. The
# reply comes through one that it cannot, so that no link of a model's can redirect rootrun's own write.
_PROGRAM = """\
#!/bin/sh
request=$(mktemp {requests}/gate-request-XXXXXXXX) || exit 2
reply={replies}/${{request##*/}}
until [ -s "$reply.status" ]; do sleep 0.1; done
cat "$reply.output"
exit "$(cat "$reply.status")"
"""


def gate_tool(run: RunGate) -> BoundTool:
    async def call(_: str) -> str:
        green, said = await run()
        if not green:  # as an error, it also holds back an answer that the same reply submits
            raise Refusal(said)
        return said

    return BoundTool(Tool("gate", _ABOUT, {"type": "object", "properties": {}}), call)


class WithGateProgram(Agent):
    """The program stops working when the agent ends, so that no run overlaps the check of its answer."""

    def __init__(self, agent: Agent, run: RunGate) -> None:
        self.label, self._agent, self._run = agent.label, agent, run

    async def take(self, turn: Turn, context: TurnContext) -> str:
        async with _gate_program(context.workspace, self._run) as program:
            return await self._agent.take(replace(turn, gate=program), context)


@asynccontextmanager
async def _gate_program(workspace: AgentFiles, run: RunGate) -> AsyncIterator[str]:
    """The path of a program that works for as long as the block lasts."""

    async def serve(seen: set[str]) -> None:
        while True:
            await anyio.sleep(POLL_SECONDS)
            if new := await workspace.run_on_host(partial(_requests, path), report=_ignore) - seen:
                seen |= new
                green, said = await run()
                for name in new:
                    await workspace.write_scratch(f"{name}.output", f"{said}\n")
                    await workspace.write_scratch(f"{name}.status", "0" if green else "1")

    path, old = await workspace.run_on_host(_install, report=_ignore)
    async with in_background(partial(serve, old)):
        yield path


async def _install(host: CliHost, report: Report) -> tuple[str, set[str]]:
    """Returns the program's path, and the requests that earlier turns have left."""
    program = Path(await host.write_scratch("gate", ""))
    (requests := _request_folder(str(program))).mkdir(exist_ok=True)
    folders = {"requests": shlex.quote(str(requests)), "replies": shlex.quote(str(program.parent))}
    program.write_bytes(os.fsencode(_PROGRAM.format(**folders)))
    program.chmod(0o700)
    return str(program), await _requests(str(program), host, report)


async def _requests(program: str, host: CliHost, report: Report) -> set[str]:
    return {file.name for file in _request_folder(program).glob("gate-request-????????")}


def _request_folder(program: str) -> Path:
    return Path(program).parent.with_name("tmp")


def _ignore(report: object) -> None:
    pass
