"""One append-only event log per graph. `drain` and `resolve` may write to it at the same time."""

import fcntl
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import IO

from pydantic import TypeAdapter

from rootrun import events
from rootrun.base.masking import mask_json
from rootrun.base.text import slug
from rootrun.errors import RootrunError
from rootrun.events import Event
from rootrun.record.state import RunState

VERSION = 1
FILE = "events.jsonl"

# These are looked up later, so they are never masked.
_NAMES = frozenset({"node", "origin", "paths", "strays", "conflicts", "worktree", "name", "graph", "config"})


class Log:
    def __init__(
        self,
        folder: Path,
        *listeners: Callable[[Event], None],
        timed: Callable[[Event, float], None] | None = None,
    ) -> None:
        """These listeners hear the past as well, and `timed` hears when each event was."""
        self._timed = timed
        self.folder = folder
        self.path = folder / FILE
        self.state = RunState()
        self.listeners = list(listeners)
        self._offset = 0
        self._lines = 0
        self.refresh()

    def transcripts(self, node: str) -> Path:
        return self.folder / "transcripts" / slug(node)

    def refresh(self) -> None:
        """Take in what other processes have appended."""
        if self.path.exists() and self.path.stat().st_size != self._offset:
            with self.path.open("rb") as file:
                self._read_on(file)

    def append(self, event: Event) -> None:
        if not self._offset:
            self.folder.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if file.seek(0, os.SEEK_END) != self._offset:
                self._read_on(file)
                file.truncate(self._offset)  # a writer that was killed may have left half a line
            self.state.allow(event)
            fields, at = asdict(event), round(time.time(), 3)
            entry = {"event": type(event).__name__, "at": at}
            line = json.dumps(entry | mask_json(fields, _NAMES))
            header = "" if self._offset else json.dumps({"rootrun": "events", "version": VERSION}) + "\n"
            file.write(f"{header}{line}\n".encode())
            file.flush()
            if line != json.dumps(entry | fields):
                return self._read_on(file)  # so that we know what a later drain will: the masked text
            self._offset, self._lines = file.tell(), self._lines + 1 + bool(header)
            self._take(event, at)

    def sync(self) -> None:
        """Make what has been appended survive a power cut too, at the price of a wait for the disk."""
        with self.path.open("rb") as file:
            os.fsync(file.fileno())

    def restart(self, archive: Path) -> None:
        """Move the log and the transcripts beside it to `archive`, and begin an empty one."""
        if self.folder.exists():
            self.folder.rename(archive)
        self.state, self._offset, self._lines = RunState(), 0, 0

    def _read_on(self, file: IO[bytes]) -> None:
        file.seek(self._offset)
        for line in file:
            if not line.endswith(b"\n"):
                break
            self._offset += len(line)
            self._lines += 1
            try:
                entry = json.loads(line)
                if self._lines == 1:
                    self._check_version(entry["version"])
                    continue
                event, at = _reader(entry["event"]).validate_python(entry), entry["at"]
            except (ValueError, KeyError, TypeError, AttributeError):
                raise RootrunError(
                    f"{self.path}:{self._lines}: This line is damaged, so progress and spend are unknown.",
                    "Mend or delete the line. Landed nodes and saved work are in git, not in this file.",
                ) from None
            self._take(event, at)

    def _take(self, event: Event, at: float) -> None:
        self.state.apply(event, at)
        if self._timed:
            self._timed(event, at)
        for listener in self.listeners:
            listener(event)

    def _check_version(self, version: int) -> None:
        if version > VERSION:
            raise RootrunError(f"{self.path} was written by a newer rootrun.", "Upgrade rootrun.")


def last_start(folder: Path) -> events.DrainStarted | None:
    """How the latest drain began. No other line is parsed, so this is quick, and works on a damaged log."""
    found = None
    with suppress(OSError), (folder / FILE).open("rb") as file:
        for line in file:
            if line.startswith(b'{"event": "DrainStarted"'):
                with suppress(ValueError):
                    found = _reader("DrainStarted").validate_python(json.loads(line))
    return found if isinstance(found, events.DrainStarted) else None


@cache
def _reader(name: str) -> TypeAdapter[Event]:
    return TypeAdapter(getattr(events, name))
