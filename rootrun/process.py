"""Child processes that never outlive us. guard.py stands between the runner and each command."""

import fcntl
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

import anyio

from rootrun.errors import RootrunError

MAX_OUTPUT_BYTES = 200_000_000
TETHER_SECONDS = 60

Status = int | Literal["timeout", "flood"]

_GUARD = (sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py")))
tethers: list[int] = []  # descriptors for guards and git to inherit


async def run(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdout: IO[bytes],
    stderr: IO[bytes],
    stdin: bytes = b"",
    timeout: float | None = None,
) -> Status:
    """The exit status, or why the command was stopped. By then all that it started has ended.

    Files stand in for pipes, so nothing can deadlock.
    """
    await anyio.lowlevel.checkpoint_if_cancelled()
    theirs, ours = os.pipe()
    with open(ours, "wb") as lifeline:
        with open(theirs, "rb"), tempfile.TemporaryFile() as source, anyio.CancelScope(shield=True):
            source.write(stdin)
            source.seek(0)
            guard = await anyio.open_process(
                [*_GUARD, str(theirs), *command],
                cwd=cwd,
                env=env,
                stdin=source,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                pass_fds=(theirs, *tethers),
            )
        try:
            with anyio.move_on_after(timeout):
                while max(os.fstat(file.fileno()).st_size for file in (stdout, stderr)) <= MAX_OUTPUT_BYTES:
                    with anyio.move_on_after(0.2):
                        return await guard.wait()
                return "flood"
            return "timeout"
        finally:
            lifeline.close()
            with anyio.CancelScope(shield=True):
                await guard.aclose()


def describe(status: Status) -> str:
    stopped = {"timeout": "ran out of time", "flood": f"printed over {MAX_OUTPUT_BYTES:,} bytes"}
    return f"exited {status}" if isinstance(status, int) else stopped[status]


@contextmanager
def tethered(path: Path) -> Iterator[None]:
    """Hold a lock that our children hold too, having waited for those of a runner that was killed.

    Git is left to finish its command, and a guard takes a moment. Once they are gone, nothing of the
    earlier drain can still be writing.
    """
    with path.open("a") as file:
        deadline = time.monotonic() + TETHER_SECONDS
        while not _lock(file):
            if time.monotonic() > deadline:
                hint = f"Wait, or end the processes that have {path} open."
                raise RootrunError("A command of an earlier drain is still running.", hint)
            time.sleep(0.02)
        tethers.append(file.fileno())
        try:
            yield
        finally:
            tethers.remove(file.fileno())
            fcntl.flock(file, fcntl.LOCK_UN)


def _lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
