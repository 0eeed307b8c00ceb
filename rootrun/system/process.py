"""Child processes that never outlive rootrun. Each command runs under a guard process: see guard.py."""

import marshal
import math
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Literal

import anyio
from anyio.abc import ByteStream, UNIXSocketStream

from rootrun.errors import RootrunError
from rootrun.system.locks import locked

MAX_OUTPUT_BYTES = 200_000_000
EARLIER_DRAIN_SECONDS = 60
POLL_SECONDS = 0.2
LONGEST_POLL_SECONDS = 1.0
ACKNOWLEDGE = sys.platform == "darwin"  # macOS can lose a socket that is closed while it is being passed

Status = int | Literal["timeout", "flood"]

inherited_locks: list[int] = []  # descriptors for guards and git to inherit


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
    """The exit status, or why the command was stopped. All of its processes have ended on return.

    Input and output use files instead of pipes, so nothing can deadlock.
    """
    await anyio.lowlevel.checkpoint_if_cancelled()
    if any("\0" in word for word in command):
        raise ValueError("A command cannot contain a NUL character.")
    ours, theirs = socket.socketpair()
    with ours:
        with theirs, tempfile.TemporaryFile() as source:
            if isinstance(stdin, bytes):
                source.write(stdin)
                source.seek(0)
                stdin = source
            files = [file.fileno() for file in (theirs, stdin, stdout, stderr)]
            socket.send_fds(guards()[0], [b"?" if ACKNOWLEDGE else b"."], [*files, *inherited_locks])
            if ACKNOWLEDGE:
                guards()[0].recv(1)
        ours.sendall(marshal.dumps(([program(command[0]), *command[1:]], str(cwd), dict(env))))
        try:
            return await _wait(ours, (stdout, stderr), math.inf if timeout is None else timeout)
        finally:
            with suppress(OSError):
                ours.shutdown(socket.SHUT_WR)
            with anyio.CancelScope(shield=True):
                await anyio.wait_readable(ours)


async def _wait(guard: socket.socket, outputs: Sequence[IO[bytes]], seconds: float) -> Status:
    """Time in which rootrun was stopped does not count, since the command may have been stopped as well."""
    while max(os.fstat(file.fileno()).st_size for file in outputs) <= MAX_OUTPUT_BYTES:
        began = anyio.current_time()
        with anyio.move_on_after(min(POLL_SECONDS, seconds)):
            await anyio.wait_readable(guard)
        # If the timer and the reply are both due, the timer wins, so the socket is asked in either case.
        with suppress(BlockingIOError):
            return int(guard.recv(8, socket.MSG_DONTWAIT) or 137)  # no reply means that the guard was killed
        seconds -= min(anyio.current_time() - began, LONGEST_POLL_SECONDS)
        if seconds <= 0:
            return "timeout"
    return "flood"


@asynccontextmanager
async def open_stream(
    command: Sequence[str], *, cwd: Path, env: Mapping[str, str], stderr: IO[bytes]
) -> AsyncIterator[ByteStream]:
    """Start a command whose standard input and output are one stream. It ends when the block does."""
    ours, theirs = socket.socketpair()

    async def serve() -> None:
        with theirs, theirs.makefile("rb", 0) as file:
            await run(command, cwd=cwd, env=env, stdin=file, stdout=file, stderr=stderr)  # type: ignore[arg-type]

    async with await UNIXSocketStream.from_socket(ours) as stream, anyio.create_task_group() as tasks:
        tasks.start_soon(serve)
        yield stream
        tasks.cancel_scope.cancel()


def from_checkout(command: Sequence[str], root: Path) -> list[str]:
    """Resolve a command's relative program path in the user's checkout, which no node can change."""
    name, *arguments = command
    return [str(root / Path(name).expanduser()) if "/" in name else name, *arguments]


def program(name: str) -> str:
    """Find a program on rootrun's PATH. A command's own PATH starts with folders that a model can write."""
    return _which(name, os.environ.get("PATH"))


@cache
def _which(name: str, path: str | None) -> str:
    return os.path.abspath(shutil.which(name, path=path) or f"/usr/bin/{name}") if "/" not in name else name


@cache
def guards() -> tuple[socket.socket, subprocess.Popen[bytes]]:
    """The process that forks guards. It ends when its socket closes, as it does when rootrun exits."""
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py"))]
        stdin, null = theirs.fileno(), subprocess.DEVNULL
        server = subprocess.Popen(command, stdin=stdin, stdout=null, stderr=null, start_new_session=True)
    return ours, server


def stop_guards() -> None:
    """Stop the process that forks guards, for a caller that keeps running after its commands have ended."""
    if guards.cache_info().currsize:
        lifeline, server = guards()
        guards.cache_clear()
        lifeline.close()
        server.wait()


def describe(status: Status) -> str:
    stopped = {"timeout": "ran out of time", "flood": f"printed over {MAX_OUTPUT_BYTES:,} bytes"}
    return f"exited {status}" if isinstance(status, int) else stopped[status]


@contextmanager
def shared_with_children(lock: Path) -> Iterator[None]:
    """Hold a lock that our child processes hold too, after waiting for those of a drain that was killed.

    Git is left to finish its command, and a guard takes a moment to end. Once the lock is ours, nothing
    that the earlier drain started can still be writing.
    """
    with locked(lock, EARLIER_DRAIN_SECONDS) as file:
        if not file:
            hint = f"Wait for it to finish, or end the processes that have {lock} open."
            raise RootrunError("A command that an earlier drain started is still running.", hint)
        inherited_locks.append(file.fileno())
        try:
            yield
        finally:
            inherited_locks.remove(file.fileno())
