"""A repository's SKILL.md folders: listed by name and description, and loaded on demand."""

import re
from pathlib import PurePosixPath
from typing import Protocol

from pydantic import BaseModel

from rootrun.agents.tools.action import Refusal
from rootrun.agents.turn import BoundTool, schema_of
from rootrun.base.text import excerpt, one_line
from rootrun.errors import suggest
from rootrun.models.messages import Tool

MAX_SKILLS = 100
_LOAD = "Load the instructions of one of this repository's skills, when it fits the work at hand:"


class TrackedFiles(Protocol):
    paths: list[str]

    def text(self, path: str) -> str | None: ...


class _Choice(BaseModel, defer_build=True):
    name: str


class Skills:
    """The skills are read once, so that no node can change them during a drain."""

    def __init__(self, tracked: TrackedFiles) -> None:
        self._texts: dict[str, str] = {}
        self._listing: list[str] = []
        paths = [path for path in tracked.paths if f"/{path}".endswith("/SKILL.md")]
        for path in sorted(paths, key=lambda path: path.count("/"))[:MAX_SKILLS]:
            text = (tracked.text(path) or "").replace("\r\n", "\n")
            if front := re.match(r"\s*---\s*\n(.*?)\n---", text, re.DOTALL):
                name = _field(front[1], "name") or PurePosixPath(path).parent.name
                lead = f"This is {path}. Paths in it start from its folder."
                # rootrun's own skill tells an agent to start a drain, but this agent is already inside one.
                if name != "rootrun" and name not in self._texts:
                    self._texts[name] = f"{lead}\n\n{excerpt(text, 100_000)}"
                    self._listing.append(f"- {name}: {_field(front[1], 'description')}")

    def tools(self) -> list[BoundTool]:
        description = "\n".join([_LOAD, *self._listing])
        return [BoundTool(Tool("skill", description, schema_of(_Choice)), self._load)] if self._texts else []

    async def _load(self, arguments: str) -> str:
        if (name := _Choice.model_validate_json(arguments).name) not in self._texts:
            raise Refusal(f"There is no skill '{name}'. {suggest(name, self._texts)}")
        return self._texts[name]


def _field(front_matter: str, key: str) -> str:
    """A YAML parser would fail here, because many real descriptions have an unquoted colon."""
    found = re.search(rf"(?m)^{key}:[ \t]*(?:[>|][-+]?$)?(.*(?:\n+[ \t]+.*)*)", front_matter)
    return one_line(re.sub(r"""(?s)^(["'])(.*)\1$""", r"\2", found[1].strip()), 1024) if found else ""
