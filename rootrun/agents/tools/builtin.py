"""The built-in tools. Each class holds a tool's arguments, and its docstring is what the model reads.

A saved conversation continues only with the same tools, so rewording one starts such conversations again.
"""

import inspect
import json
import re
import shlex
from collections.abc import Sequence
from typing import ClassVar

from pydantic import BaseModel, Field, ValidationError

from rootrun.agents.turn import BoundTool, explain, schema_of
from rootrun.base.masking import mask_own
from rootrun.base.text import one_line
from rootrun.config import Role
from rootrun.models.messages import Call, Result, Tool
from rootrun.workspace import AgentFiles

PAGE_CHARACTERS = 50_000
LINE_CHARACTERS = 2000

_SUBJECTS = ("command", "pattern", "path", "question", "name", "url")


class Refusal(Exception):
    """The text is for the model, and says how to retry."""


class Failure(Exception):
    """A command ran and did not succeed. The text is its output."""


class Action(BaseModel, defer_build=True):
    async def run(self, workspace: AgentFiles) -> str:
        raise NotImplementedError


class Read(Action):
    """Read a text file, with line numbers. A long file comes in pages. For folders, use search."""

    path: str = Field(description="From the repository root, or a log's path that you were given.")
    offset: int = Field(1, ge=1, description="The first line to show.")
    limit: int = Field(2000, ge=1, description="How many lines to show.")

    async def run(self, workspace: AgentFiles) -> str:
        data = await workspace.read(self.path)
        if b"\0" in data[:8000]:
            return f"{self.path} is binary, {len(data):,} bytes."
        lines = data.splitlines()
        page, size = [], 0
        for number, raw in enumerate(lines[self.offset - 1 :][: self.limit], self.offset):
            line = raw.decode("utf-8-sig", "replace")
            cut = f" [... {len(line) - LINE_CHARACTERS:,} more characters]" if line[LINE_CHARACTERS:] else ""
            page.append(f"{number}\t{line[:LINE_CHARACTERS]}{cut}")
            if (size := size + len(page[-1])) > PAGE_CHARACTERS:
                break
        if (after := self.offset + len(page)) <= len(lines):
            page.append(f"[The file has {len(lines)} lines. Read on with offset {after}.]")
        return "\n".join(page) or f"[The file has {len(lines)} lines.]"


class Search(Action):
    """Find the lines that match a pattern, as path:line:text. Without a pattern, list the files."""

    pattern: str = Field("", description="A POSIX extended regular expression, as for `grep -E`.")
    path: str = Field(".", description="A folder, a file or a glob such as `*.py`.")
    ignore_case: bool = False

    async def run(self, workspace: AgentFiles) -> str:
        grep = ["grep", "--no-color", "--untracked", "-inIE" if self.ignore_case else "-nIE"]
        listing = ["ls-files", "--cached", "--others", "--exclude-standard"]
        arguments = [*grep, "-e", self.pattern] if self.pattern else listing
        command = ["git", "-c", "core.quotePath=false", *arguments, "--", self.path or "."]
        done = await workspace.run(shlex.join(command), 60, read_only=True)
        if done.status not in (0, 1):
            raise Refusal(done.text or "The search took too long; narrow its path.")
        return done.text or "Nothing matches."


class Write(Action):
    """Create a file, and its folders, or replace the whole of it. To change part of a file, use edit."""

    path: str = Field(description="From the repository root.")
    content: str

    async def run(self, workspace: AgentFiles) -> str:
        await workspace.write(self.path, self.content.encode())
        return f"Wrote {self.path}."


class Edit(Action):
    """Replace one piece of a file. `old` must occur exactly once, so include enough lines around it."""

    path: str = Field(description="From the repository root.")
    old: str = Field(min_length=1, description="The exact text, indentation included, without line numbers.")
    new: str

    async def run(self, workspace: AgentFiles) -> str:
        # Working on bytes leaves the rest of the file as it is, whatever its encoding and line ends.
        data = await workspace.read(self.path)
        old = re.compile(rb"\r?\n".join(map(re.escape, re.split(rb"\r?\n", self.old.encode()))))
        found = list(old.finditer(data))
        if not found:
            raise Refusal(f"`old` is not in {self.path}. Read the file again and copy the text exactly.")
        if len(found) > 1:
            lines = ", ".join(str(data.count(b"\n", 0, match.start()) + 1) for match in found[:10])
            problem = f"`old` occurs {len(found)} times, at lines {lines}."
            raise Refusal(f"{problem} Include more of what is around it.")
        start, end = found[0].span()
        line_end = re.compile(rb"\r?\n").search(data, start) or re.search(rb"\r?\n", data)
        new = re.sub(rb"\r?\n", line_end[0] if line_end else b"\n", self.new.encode())
        await workspace.write(self.path, data[:start] + new + data[end:])
        return f"Edited {self.path}."


class Bash(Action):
    """Run a command in a fresh bash at the repository root, with no input.

    Nothing carries over between calls but files, and background processes end when the command does.
    """

    read_only: ClassVar[bool] = False
    command: str
    timeout: int = Field(300, ge=1, description="In seconds, 3600 at most.")

    async def run(self, workspace: AgentFiles) -> str:
        seconds = min(self.timeout, 3600)  # many models think in milliseconds
        done = await workspace.run(self.command, seconds, read_only=self.read_only)
        if done.status == "timeout":
            raise Failure(f"{done.text}\n[Stopped after {seconds} s. Pass a longer timeout if it needs one.]")
        ending = "[Stopped: it printed too much.]" if done.status == "flood" else f"[exit {done.status}]"
        if done.status != 0:
            raise Failure(f"{done.text}\n{ending}".lstrip("\n"))
        return f"{done.text}\n{ending}".lstrip("\n")


class ReadOnlyBash(Bash):
    """Run a command, such as a test, in a fresh bash at the repository root, with no input.

    The checkout is read-only; $TMPDIR is not.
    """

    read_only = True


def builtin_tools(workspace: AgentFiles, role: Role) -> list[BoundTool]:
    kinds: dict[str, type[Action]] = {"read": Read, "search": Search}
    if role == "specialist":
        kinds |= {"write": Write, "edit": Edit, "bash": Bash}
    # Unconfined, a shell could write anywhere. Even confined, it could read another judge's verdict.
    elif workspace.confined and role != "judge":
        kinds["bash"] = ReadOnlyBash
    return [_bind(name, kind, workspace) for name, kind in kinds.items()]


class Toolbox:
    """Runs a model's tool calls, and turns each error into a result that the model can act on."""

    def __init__(self, tools: Sequence[BoundTool]) -> None:
        self._runs = {bound.tool.name: bound.run for bound in tools}
        self.tools = [bound.tool for bound in tools]

    async def run(self, call: Call) -> Result:
        try:
            if call.name not in self._runs:
                names = ", ".join(self._runs)
                raise Refusal(f"You have no tool '{call.name}'. Yours are {names} and submit.")
            return Result(call.id, mask_own(await self._runs[call.name](call.arguments or "{}")))
        except Failure as failure:
            return Result(call.id, mask_own(str(failure)), failed=True)
        except ValidationError as error:
            problem = f"The arguments do not fit: {explain(error)}"
        except OSError as error:
            problem = f"{call.name} failed: {error.strerror or error}."
        except (Refusal, ValueError) as error:  # ValueError: a NUL in a path or command
            problem = str(error)
        return Result(call.id, f"Error: {problem}", error=True, failed=True)


def _bind(name: str, kind: type[Action], workspace: AgentFiles) -> BoundTool:
    tool = Tool(name, inspect.getdoc(kind) or "", schema_of(kind))
    return BoundTool(tool, lambda arguments: kind.model_validate_json(arguments).run(workspace))


def describe(call: Call) -> str:
    try:
        arguments = json.loads(call.arguments)
        subject = next(arguments[key] for key in _SUBJECTS if key in arguments)
    except (ValueError, TypeError, StopIteration):
        subject = ""
    return one_line(f"{call.name} {subject}", 120)
