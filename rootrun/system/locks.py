"""File locks, which the kernel releases however their holder ends."""

import fcntl
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def locked(path: Path, wait_seconds: float = math.inf) -> Iterator[IO[str] | None]:
    """Yield the locked file, or None if another process still holds it after the wait."""
    path.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + wait_seconds
    with path.open("a") as file:
        while not (ours := _try(file, fcntl.LOCK_EX)) and time.monotonic() < deadline:
            time.sleep(0.02)
        try:
            yield file if ours else None
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # a child process may have the file open too


def is_locked(path: Path) -> bool:
    """This takes a shared lock, so that two processes that only check do not see each other as holders."""
    with suppress(FileNotFoundError), path.open() as file:
        return not _try(file, fcntl.LOCK_SH)
    return False


def _try(file: IO[str], kind: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, kind | fcntl.LOCK_NB)
        return True
    return False
