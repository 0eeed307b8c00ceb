"""The tools that read and change one file."""

import re

from pydantic import Field

from rootrun.agents.tools.action import PAGE_CHARACTERS, Action, Refusal, ToolContext
from rootrun.agents.tools.images import as_image
from rootrun.base.text import plural

LINE_CHARACTERS = 2000

_LINE_END = re.compile(rb"\r?\n")


class Read(Action):
    """Read an image, or a text file with line numbers, in pages. For folders, use search."""

    path: str = Field(description="From the repository root, or absolute, as for a log or a library.")
    offset: int = Field(1, ge=1, description="The first line to show.")
    limit: int = Field(2000, ge=1, description="How many lines to show.")

    async def run(self, context: ToolContext) -> str:
        data = await context.workspace.read(self.path, context.reach)
        if image := as_image(self.path, data):
            return image
        if b"\0" in data[:8000]:
            return f"{self.path} is binary, {len(data):,} bytes."
        # Only \n ends a line, so that the numbers agree with those of search and of a diff.
        lines = data.removesuffix(b"\n").split(b"\n") if data else []
        page, size = [], 0
        for number, raw in enumerate(lines[self.offset - 1 :][: self.limit], self.offset):
            line = raw.removesuffix(b"\r").decode("utf-8-sig", "replace")
            cut = f" [... {len(line) - LINE_CHARACTERS:,} more characters]" if line[LINE_CHARACTERS:] else ""
            page.append(f"{number}\t{line[:LINE_CHARACTERS]}{cut}")
            if (size := size + len(page[-1])) > PAGE_CHARACTERS:
                break
        if (after := self.offset + len(page)) <= len(lines):
            page.append(f"[The file has {len(lines)} lines. Read on with offset {after}.]")
        if not _is_utf8(data):
            page.append(
                "[The file is not UTF-8. Each \ufffd stands for other bytes, which write would lose.]"
            )
        return "\n".join(page) or f"[The file has {len(lines)} lines.]"


class Write(Action):
    """Create a file, and its folders, or replace the whole of it. To change part of a file, use edit."""

    path: str = Field(description="From the repository root.")
    content: str

    async def run(self, context: ToolContext) -> str:
        if self.path.endswith("/"):
            raise Refusal("Give the path of a file. Its folders are created for you.")
        await context.workspace.write(self.path, self.content.encode())
        return f"Wrote {self.path}."


class Edit(Action):
    """Replace text in a file. `old` must occur exactly once, unless you set replace_all."""

    path: str = Field(description="From the repository root.")
    old: str = Field(min_length=1, description="The exact text, indentation included, without line numbers.")
    new: str
    replace_all: bool = False

    async def run(self, context: ToolContext) -> str:
        if self.old == self.new:
            raise Refusal("`old` and `new` are the same, so nothing would change.")
        # Working on bytes leaves the rest of the file as it is, whatever its encoding and line ends.
        data = await context.workspace.read(self.path)
        old = re.compile(rb"\r?\n".join(map(re.escape, re.split(rb"\r?\n", self.old.encode()))))
        if not (starts := [match.start() for match in old.finditer(data)]):
            raise Refusal(f"`old` is not in {self.path}. Read the file again and copy the text exactly.")
        # An occurrence that overlaps the first is as likely to be the one that was meant.
        second = old.search(data, starts[0] + (2 if data.startswith(b"\r\n", starts[0]) else 1))
        if second and not self.replace_all:
            starts = starts if len(starts) > 1 else [starts[0], second.start()]
            problem = f"`old` occurs {len(starts)} times, at lines {_lines(data, starts)}."
            raise Refusal(f"{problem} Include more of what is around it, or set replace_all.")

        def replacement(match: re.Match[bytes]) -> bytes:
            line_end = _LINE_END.search(data, match.start()) or _LINE_END.search(data)
            return _LINE_END.sub(line_end[0] if line_end else b"\n", self.new.encode())

        await context.workspace.write(self.path, old.sub(replacement, data))
        if not self.replace_all:
            return f"Edited {self.path}."
        return f"Edited {self.path} in {plural(len(starts), 'place')}, at lines {_lines(data, starts)}."


def _lines(data: bytes, starts: list[int]) -> str:
    numbers = ", ".join(str(data.count(b"\n", 0, start) + 1) for start in starts[:10])
    return f"{numbers} and more" if starts[10:] else numbers


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data
