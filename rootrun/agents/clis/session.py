"""What is kept of a CLI's conversation: its id, how much of its usage is charged, and its events."""

import json
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

from rootrun.base.files import replace_file
from rootrun.base.masking import mask_json
from rootrun.events import Usage

NOTHING = Usage(0, 0)


class Session:
    def __init__(self, folder: Path, name: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.events = folder / f"{name}.jsonl"
        self._file = folder / f"{name}.session"
        self.id: str | None = None
        self.charged = NOTHING
        self.briefed = False  # it has answered, so it has the system prompt
        self.worktree = ""  # where it last ran
        try:
            stored = json.loads(self._file.read_text())
        except (FileNotFoundError, ValueError):
            return
        self.id, self.charged, self.briefed = stored["id"], Usage(**stored["charged"]), stored["briefed"]
        self.worktree = stored["worktree"]

    def become(self, id: str | None) -> None:
        if id != self.id:
            self.id, self.charged, self.briefed = id, NOTHING, False

    def save(self) -> None:
        stored = {"id": self.id, "charged": asdict(self.charged), "briefed": self.briefed}
        replace_file(self._file, json.dumps(stored | {"worktree": self.worktree}).encode())

    def record(self, event: dict[str, Any]) -> None:
        with self.events.open("a") as file:
            file.write(json.dumps(mask_json(event)) + "\n")


def beyond(total: Usage, charged: Usage) -> Usage:
    return Usage(*(max(0, a - b) for a, b in zip(astuple(total), astuple(charged), strict=True)))
