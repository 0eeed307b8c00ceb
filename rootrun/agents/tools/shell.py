"""The tool that runs a model's commands."""

import re
from typing import ClassVar

from pydantic import Field

from rootrun.agents.tools.action import Action, Failure, ToolContext

MAX_SECONDS = 3600
START_SECONDS = 2.0  # long enough to show a background command that fails at once

_AMPERSAND = re.compile(r"(?m)(?<![&|>])&[ \t]*$|\bnohup\s|2>&1\s*&(?!&)")
_CLEANS_UP = re.compile(r"\b(wait|p?kill)\b")


class Bash(Action):
    """Run a command in a fresh bash at the repository root, with no input.

    Only files carry over between calls. Its processes end with it, unless you set background.
    """

    read_only: ClassVar[bool] = False
    command: str
    timeout: int = Field(300, ge=1, description="In seconds, 3600 at most.")
    background: bool = Field(default=False, description="Keep it running for this turn, as for a server.")

    async def run(self, context: ToolContext) -> str:
        workspace, seconds = context.workspace, min(self.timeout, MAX_SECONDS)  # many think in milliseconds
        if self.background:
            group = context.open_group()
            done = await workspace.start_job(
                self.command, START_SECONDS, read_only=self.read_only, group=group
            )
            if done.status == "timeout":
                return done.text
        else:
            done = await workspace.run(self.command, seconds, read_only=self.read_only, group=context.group)
        if done.status == "timeout":
            longer = "Pass a longer timeout if it needs one, or set" if seconds < MAX_SECONDS else "Set"
            raise Failure(
                f"{done.text}\n[Stopped after {seconds} s. {longer} background to keep it running.]"
            )
        ending = "[Stopped: it printed too much.]" if done.status == "flood" else f"[exit {done.status}]"
        if not self.background and _AMPERSAND.search(self.command) and not _CLEANS_UP.search(self.command):
            ending = f"[Anything started with & has now ended. To keep it running, set background.]\n{ending}"
        if done.status != 0:
            raise Failure(f"{done.text}\n{ending}".lstrip("\n"))
        return f"{done.text}\n{ending}".lstrip("\n")


class ReadOnlyBash(Bash):
    """Run a command, such as a test, in a fresh bash at the repository root, with no input.

    The checkout is read-only; $TMPDIR is not.
    """

    read_only = True
