"""A repository's SKILL.md folders: listed by name and description, and loaded on demand."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Protocol

from pydantic import BaseModel

from rootrun.agents.tools.builtin import Refusal
from rootrun.agents.turn import BoundTool, schema_of
from rootrun.base.text import excerpt, one_line
from rootrun.errors import suggest
from rootrun.models.messages import Tool

MOST_SKILLS = 100
_LOAD = "Load the instructions of one of this repository's skills, when it fits the work at hand:"


class TrackedFiles(Protocol):
    paths: list[str]

    def text(self, path: str) -> str | None: ...


class _Choice(BaseModel, defer_build=True):
    name: str


@dataclass(frozen=True)
class _Skill:
    description: str
    text: str


class Skills:
    """They are read once, so that no node can change them during a drain."""

    def __init__(self, tracked: TrackedFiles) -> None:
        self._skills: dict[str, _Skill] = {}
        paths = [path for path in tracked.paths if f"/{path}".endswith("/SKILL.md")]
        for path in sorted(paths, key=lambda path: path.count("/"))[:MOST_SKILLS]:
            text = (tracked.text(path) or "").replace("\r\n", "\n")
            if front := re.match(r"\s*---\s*\n(.*?)\n---", text, re.DOTALL):
                name = _field(front[1], "name") or PurePosixPath(path).parent.name
                lead = f"This is {path}. Paths in it start from its folder."
                if name != "rootrun":  # ours tells an agent to start a drain, and this one is inside one
                    skill = _Skill(_field(front[1], "description"), f"{lead}\n\n{excerpt(text, 100_000)}")
                    self._skills.setdefault(name, skill)

    def tools(self) -> list[BoundTool]:
        listed = [f"- {name}: {skill.description}" for name, skill in self._skills.items()]
        tool = listed and Tool("skill", "\n".join([_LOAD, *listed]), schema_of(_Choice))
        return [BoundTool(tool, self._load)] if tool else []

    async def _load(self, arguments: str) -> str:
        if (name := _Choice.model_validate_json(arguments).name) not in self._skills:
            raise Refusal(f"There is no skill '{name}'. {suggest(name, self._skills)}")
        return self._skills[name].text


def _field(front_matter: str, key: str) -> str:
    """Not by a YAML parser: many real descriptions hold an unquoted colon."""
    found = re.search(rf"(?m)^{key}:[ \t]*(?:[>|][-+]?$)?(.*(?:\n+[ \t]+.*)*)", front_matter)
    return one_line(re.sub(r"""(?s)^(["'])(.*)\1$""", r"\2", found[1].strip()), 1024) if found else ""
