"""What is kept of a CLI's conversation: its id, how much of its usage is charged, and its events."""

import json
from dataclasses import asdict
from pathlib import Path

from rootrun.agents.clis.stream import Json, json_object
from rootrun.base.files import replace_file
from rootrun.base.masking import mask_json
from rootrun.events import Usage

NOTHING = Usage(0, 0)


class Session:
    def __init__(self, folder: Path, name: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.events = folder / f"{name}.jsonl"
        self._file = folder / f"{name}.session"
        stored = json_object(self._file.read_bytes()) if self._file.exists() else {}
        self.id: str | None = stored.get("id")
        self.charged = Usage(**stored["charged"]) if stored else NOTHING
        self.usd: float = stored.get("usd", 0)  # charged so far
        self.reported: float = stored.get("reported", 0)  # the latest total cost that the CLI gave
        self.uncounted: int = stored.get("uncounted", 0)  # the tokens of calls whose usage is yet to come
        self.briefed: bool = stored.get("briefed", False)  # it has answered, so it has the system prompt
        self.worktree: str = stored.get("worktree", "")  # where it last ran

    def switch_to(self, id: str | None) -> None:
        if id != self.id:
            self.id, self.charged, self.briefed = id, NOTHING, False
            self.usd = self.reported = 0

    def save(self) -> None:
        stored: Json = {"id": self.id, "charged": asdict(self.charged), "briefed": self.briefed}
        stored |= {"usd": self.usd, "reported": self.reported, "uncounted": self.uncounted}
        stored |= {"worktree": self.worktree}
        replace_file(self._file, json.dumps(stored).encode())

    def record(self, event: Json) -> None:
        with self.events.open("a") as file:
            file.write(json.dumps(mask_json(event)) + "\n")
