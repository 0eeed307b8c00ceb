"""Child processes that never outlive us. guard.py stands between the runner and each command."""

import fcntl
import marshal
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Literal

import anyio

from rootrun.errors import RootrunError

MAX_OUTPUT_BYTES = 200_000_000
TETHER_SECONDS = 60

Status = int | Literal["timeout", "flood"]

tethers: list[int] = []  # descriptors for guards and git to inherit


async def run(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdout: IO[bytes],
    stderr: IO[bytes],
    stdin: bytes | IO[bytes] = b"",
    timeout: float | None = None,
) -> Status:
    """The exit status, or why the command was stopped. By then all that it started has ended.

    Files stand in for pipes, so nothing can deadlock.
    """
    await anyio.lowlevel.checkpoint_if_cancelled()
    if any("\0" in word for word in command):
        raise ValueError("A command cannot hold a NUL character.")
    ours, theirs = socket.socketpair()
    with ours:
        with theirs, tempfile.TemporaryFile() as source:
            if isinstance(stdin, bytes):
                source.write(stdin)
                source.seek(0)
                stdin = source
            files = [file.fileno() for file in (theirs, stdin, stdout, stderr)]
            socket.send_fds(guards()[0], [b"."], [*files, *tethers])
        ours.sendall(marshal.dumps(([program(command[0]), *command[1:]], str(cwd), dict(env))))
        try:
            with anyio.move_on_after(timeout):
                while max(os.fstat(file.fileno()).st_size for file in (stdout, stderr)) <= MAX_OUTPUT_BYTES:
                    with anyio.move_on_after(0.2):
                        await anyio.wait_readable(ours)
                        return int(ours.recv(8) or 137)  # silence: somebody killed the guard
                return "flood"
            return "timeout"
        finally:
            with suppress(OSError):
                ours.shutdown(socket.SHUT_WR)
            with anyio.CancelScope(shield=True):
                await anyio.wait_readable(ours)


def program(name: str) -> str:
    """Found on the runner's PATH. A command's own starts with folders that a model can write."""
    return _found(name, os.environ.get("PATH"))


@cache
def _found(name: str, path: str | None) -> str:
    return os.path.abspath(shutil.which(name, path=path) or f"/usr/bin/{name}") if "/" not in name else name


@cache
def guards() -> tuple[socket.socket, subprocess.Popen[bytes]]:
    """The process that forks guards. It ends when its socket closes, with the runner."""
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py"))]
        quiet = subprocess.DEVNULL
        server = subprocess.Popen(
            command, stdin=theirs.fileno(), stdout=quiet, stderr=quiet, start_new_session=True
        )
    return ours, server


def dismiss_guards() -> None:
    """For a process that lives on when its commands have ended."""
    if guards.cache_info().currsize:
        lifeline, server = guards()
        guards.cache_clear()
        lifeline.close()
        server.wait()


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
