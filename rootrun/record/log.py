"""One append-only event log per graph. `drain` and `resolve` may write to it at the same time."""

import fcntl
import json
import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import IO

from pydantic import TypeAdapter, ValidationError

from rootrun import events
from rootrun.base.clock import Clock
from rootrun.base.masking import mask_json
from rootrun.base.text import slug
from rootrun.errors import RootrunError
from rootrun.events import Event
from rootrun.record.state import RunState

VERSION = 1
FILE = "events.jsonl"

# These fields hold ids and paths that are looked up later, so they are never masked.
_NAMES = frozenset(
    {
        "node",
        "origin",
        "only",
        "removed",
        "paths",
        "strays",
        "conflicts",
        "worktree",
        "name",
        "graph",
        "config",
    }
)


class Log:
    def __init__(
        self,
        folder: Path,
        *listeners: Callable[[Event], None],
        timed: Callable[[Event, float], None] | None = None,
        clock: Clock | None = None,
    ) -> None:
        """These listeners also get the events that are already in the file. `timed` also gets the time."""
        self.folder = folder
        self.path = folder / FILE
        self.state = RunState()
        self.listeners = list(listeners)
        self.clock = clock or Clock()
        self._timed = timed
        self._offset = self._lines = 0
        self._undelivered = deque[tuple[Event, float]]()
        self._delivering = False
        self.refresh()

    def transcripts(self, node: str) -> Path:
        return self.folder / "transcripts" / slug(node)

    def refresh(self) -> None:
        """Read what other processes have appended."""
        if self.path.exists() and self.path.stat().st_size != self._offset:
            with self.path.open("rb") as file:
                while self._read_line(file):
                    self._deliver()

    def append(self, event: Event) -> None:
        """Listeners are called once the file is unlocked, so a listener may append too."""
        if not self._offset:
            self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with self.path.open("a+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                self._write(file, event)
        finally:
            self._deliver()

    def sync(self) -> None:
        """Wait for the disk, so that what has been appended also survives a power cut."""
        with self.path.open("rb") as file:
            os.fsync(file.fileno())

    def restart(self, archive: Path) -> None:
        """Move the log and the transcripts beside it to `archive`, and begin an empty one."""
        if self.folder.exists():
            self.folder.rename(archive)
        self.state, self._offset, self._lines = RunState(), 0, 0

    def _write(self, file: IO[bytes], event: Event) -> None:
        if file.seek(0, os.SEEK_END) != self._offset:
            while self._read_line(file):
                pass
            file.truncate(self._offset)  # a writer that was killed may have left half a line
        self.state.allow(event)
        fields, at = asdict(event), round(self.clock.now(), 3)
        entry = {"event": type(event).__name__, "at": at}
        line = json.dumps(entry | mask_json(fields, _NAMES))
        header = "" if self._offset else json.dumps({"rootrun": "events", "version": VERSION}) + "\n"
        file.write(f"{header}{line}\n".encode())
        file.flush()
        if line == json.dumps(entry | fields):
            self._offset, self._lines = file.tell(), self._lines + (2 if header else 1)
            self._apply(event, at)
        else:  # read the masked text back, so that this process has the same state as any later reader
            while self._read_line(file):
                pass

    def _read_line(self, file: IO[bytes]) -> bool:
        file.seek(self._offset)
        if not (line := file.readline()).endswith(b"\n"):
            return False
        self._offset, self._lines = self._offset + len(line), self._lines + 1
        try:
            parsed = _parse(line, header=self._lines == 1)
        except _NewerVersion as newer:
            cause = f"{self.path}:{self._lines}: This line was written by a newer rootrun: {newer}."
            raise RootrunError(cause, "Upgrade rootrun. Leave the file as it is.") from None
        except (ValueError, KeyError, TypeError):
            cause = f"{self.path}:{self._lines}: This line is damaged, so progress and spend are unknown."
            hint = "Fix or delete the line. Landed nodes and saved work are in git, not in this file."
            raise RootrunError(cause, hint) from None
        if parsed:
            self._apply(*parsed)
        return True

    def _apply(self, event: Event, at: float) -> None:
        self.state.apply(event, at)
        self._undelivered.append((event, at))

    def _deliver(self) -> None:
        if self._delivering:  # a listener has appended, and the others must get the earlier event first
            return
        self._delivering = True
        try:
            while self._undelivered:
                event, at = self._undelivered.popleft()
                if self._timed:
                    self._timed(event, at)
                for listener in self.listeners:
                    listener(event)
        finally:
            self._delivering = False


class _NewerVersion(Exception):
    """A later version may add kinds of event, and new values for a field such as `step`."""


def _parse(line: bytes, header: bool) -> tuple[Event, float] | None:
    entry = json.loads(line)
    if header:
        if entry["version"] > VERSION:
            raise _NewerVersion(f"its format is version {entry['version']}")
        return None
    if not hasattr(events, entry["event"]):
        raise _NewerVersion(f"this version has no event {entry['event']!r}")
    try:
        return _reader(entry["event"]).validate_python(entry), entry["at"]
    except ValidationError as error:
        if any(problem["type"] != "literal_error" for problem in error.errors()):
            raise
        raise _NewerVersion(f"this version does not know the value {error.errors()[0]['input']!r}") from None


def last_start(folder: Path) -> events.DrainStarted | None:
    """The latest drain's first event. No other line is parsed, so this is fast and works on a damaged log."""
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
