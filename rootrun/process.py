"""Child processes, each in its own group so that a deadline or Ctrl-C ends all of it."""

import os
import signal
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import anyio

from rootrun.text import excerpt


async def run(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdout: IO[bytes],
    stderr: IO[bytes],
    stdin: bytes = b"",
    timeout: float | None = None,
) -> int | None:
    """The exit status, or None if the deadline passed.

    Files stand in for pipes: nothing can deadlock, and a stray grandchild cannot keep us waiting.
    """
    await anyio.lowlevel.checkpoint_if_cancelled()
    with tempfile.TemporaryFile() as source, anyio.CancelScope(shield=True):
        source.write(stdin)
        source.seek(0)
        child = await anyio.open_process(
            command, cwd=cwd, env=env, stdin=source, stdout=stdout, stderr=stderr, start_new_session=True
        )
    try:
        with anyio.move_on_after(timeout):
            return await child.wait()
        return None
    finally:
        # macOS answers EPERM for a group that holds only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        with anyio.CancelScope(shield=True):
            await child.aclose()


def read_log(log: Path, limit: int = 30_000) -> str:
    """A bounded excerpt of a process's output, which may be far larger than memory."""
    rest = f"The whole output is in {log}"
    if log.stat().st_size <= 4 * limit:
        return excerpt(log.read_text("utf-8", "replace"), limit, rest)
    with log.open("rb") as file:
        head = file.read(limit // 2).decode(errors="replace")
        size = file.seek(-(limit // 2), os.SEEK_END)
        tail = file.read().decode(errors="replace")
    return f"{head}\n[... {size - limit // 2:,} bytes left out. {rest}]\n{tail}"
