"""A run's log as server-sent events. An id is an offset in the log, so it stays valid after a restart."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path

import anyio

POLL_SECONDS = 0.2
QUIET_SECONDS = 15
_BATCH_BYTES = 1_000_000


def end_of(log: Path) -> str:
    """The id of the last whole event."""
    with suppress(FileNotFoundError), log.open("rb") as file:
        stat = os.fstat(file.fileno())
        for start in range(stat.st_size - 4096, -4096, -4096):
            at = file.seek(max(0, start))
            if (found := file.read(4096).rfind(b"\n")) >= 0:
                return f"{stat.st_ino}-{at + found + 1}"
    return ""


async def stream(
    log: Path, last: str, outside_state: Callable[[], object], follow: Callable[[], bool]
) -> AsyncIterator[bytes]:
    """Yield the events after `last`, and then new ones for as long as `follow` returns True."""
    state, last_sent = outside_state(), anyio.current_time()
    yield b"retry: 1000\n\n"
    while True:
        events, last = _after(log, last)
        if state != (state := outside_state()):
            events += b"event: changed\ndata: {}\n\n"
        if events or anyio.current_time() - last_sent > QUIET_SECONDS:
            last_sent = anyio.current_time()
            yield events or b": still here\n\n"
        if len(events) < _BATCH_BYTES:
            if not follow():
                return
            await anyio.sleep(POLL_SECONDS)


def _after(log: Path, last: str) -> tuple[bytes, str]:
    try:
        file = log.open("rb")
    except FileNotFoundError:
        return b"", last
    with file:
        stat, events = os.fstat(file.fileno()), []
        inode, _, place = last.partition("-")
        at = int(place) if inode == str(stat.st_ino) and place.isascii() and place.isdigit() else 0
        if not 0 < at <= stat.st_size or os.pread(file.fileno(), 1, at - 1) != b"\n":
            events = [b"event: reset\ndata: {}\n\n"] if last else []  # --fresh replaced the log
            at, last = 0, ""
        file.seek(at)
        for line in file.readlines(_BATCH_BYTES):
            if not line.endswith(b"\n"):
                break
            is_header, at = not at, at + len(line)
            last = f"{stat.st_ino}-{at}"
            events += [] if is_header else [b"id: %s\ndata: %s\n" % (last.encode(), line)]
    return b"".join(events), last
