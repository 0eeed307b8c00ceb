"""What the built-in tools share. Each class holds a tool's arguments, and the model reads its docstring."""

import uuid
from contextlib import suppress
from dataclasses import dataclass

import anyio
from pydantic import BaseModel

from rootrun.config import Role
from rootrun.errors import Lost
from rootrun.workspace import AgentFiles
from rootrun.workspace.paths import Reach

PAGE_CHARACTERS = 50_000


class Refusal(Exception):
    """The text is for the model, and says how to retry."""


class Failure(Exception):
    """A command ran and did not succeed. The text is its output."""


@dataclass
class ToolContext:
    """What the tools of one turn work with."""

    workspace: AgentFiles
    role: Role
    group: str = ""  # names the turn's background jobs, once it has any

    @property
    def has_shell(self) -> bool:
        # Unconfined, a shell could write anywhere. Even confined, it could read another judge's verdict.
        return self.role == "specialist" or (self.workspace.confined and self.role != "judge")

    @property
    def reach(self) -> Reach:
        return "shell" if self.has_shell else "libraries"

    def open_group(self) -> str:
        self.group = self.group or uuid.uuid4().hex
        return self.group

    async def close(self) -> None:
        if self.group:
            with anyio.CancelScope(shield=True), suppress(Lost):  # a lost worker ends them by itself
                await self.workspace.end_jobs(self.group)


class Action(BaseModel, defer_build=True):
    async def run(self, context: ToolContext) -> str:
        raise NotImplementedError
