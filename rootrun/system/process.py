"""Child processes that never outlive rootrun. Each command runs under a guard process: see guard.py."""

import marshal
import math
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Literal

import anyio
from anyio.abc import ByteStream, UNIXSocketStream
from anyio.streams.stapled import StapledByteStream

from rootrun.base.background import in_background
from rootrun.errors import RootrunError
from rootrun.system.locks import locked

MAX_OUTPUT_BYTES = 200_000_000
EARLIER_DRAIN_SECONDS = 60
SANDBOXED_GUARD_SECONDS = 20
POLL_SECONDS = 0.2
LONGEST_POLL_SECONDS = 1.0
ACKNOWLEDGE = sys.platform == "darwin"  # macOS can lose a socket that is closed while it is being passed
KILLED = 137
GUARD_SERVER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py")))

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
    via: socket.socket | None = None,
) -> Status:
    """The exit status, or why the command was stopped. All of its processes have ended on return.

    Input and output use files instead of pipes, so nothing can deadlock.
    """
    await anyio.lowlevel.checkpoint_if_cancelled()
    child = Child(command, cwd=cwd, env=env, stdout=stdout, stderr=stderr, stdin=stdin, via=via)
    try:
        return await child.wait(math.inf if timeout is None else timeout)
    finally:
        await child.stop()


class Child:
    """A command that runs until it exits, `stop` is called or rootrun ends.

    `via` is the socket of a guard server inside a sandbox, for a command that is to join that sandbox.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stdout: IO[bytes],
        stderr: IO[bytes],
        stdin: bytes | IO[bytes] = b"",
        via: socket.socket | None = None,
    ) -> None:
        if any("\0" in word for word in command):
            raise ValueError("A command cannot contain a NUL character.")
        self._outputs = stdout, stderr
        self._status: int | None = None
        # A command can suspend a guard that shares its sandbox, so no wait for such a guard is endless.
        self._patience = SANDBOXED_GUARD_SECONDS if via else None
        with ExitStack() as on_failure:
            self._lifeline, theirs = socket.socketpair()
            on_failure.enter_context(self._lifeline)
            with theirs, tempfile.TemporaryFile() as source:
                if isinstance(stdin, bytes):
                    source.write(stdin)
                    source.seek(0)
                    stdin = source
                files = [file.fileno() for file in (theirs, stdin, stdout, stderr)]
                server, locks = (via, []) if via else (guards()[0], inherited_locks)
                socket.send_fds(server, [b"?" if ACKNOWLEDGE else b"."], [*files, *locks])
                if ACKNOWLEDGE:
                    server.recv(1)
            self._lifeline.settimeout(self._patience)
            self._lifeline.sendall(marshal.dumps(([program(command[0]), *command[1:]], str(cwd), dict(env))))
            self._lifeline.setblocking(False)
            on_failure.pop_all()

    def poll(self) -> int | None:
        """The exit status, or None while it runs."""
        if self._status is None:
            try:
                self._status = int(self._lifeline.recv(8) or KILLED)  # no reply: the guard was killed
            except BlockingIOError:
                pass
            except ConnectionResetError:
                self._status = KILLED
        return self._status

    async def wait(self, seconds: float) -> Status:
        """Time in which rootrun was stopped does not count, since the command may have been stopped too."""
        while max(os.fstat(file.fileno()).st_size for file in self._outputs) <= MAX_OUTPUT_BYTES:
            began = anyio.current_time()
            with anyio.move_on_after(min(POLL_SECONDS, seconds)):
                await anyio.wait_readable(self._lifeline)
            # If the timer and the reply are both due, the timer wins, so the socket is asked in either case.
            if (status := self.poll()) is not None:
                return status
            seconds -= min(anyio.current_time() - began, LONGEST_POLL_SECONDS)
            if seconds <= 0:
                return "timeout"
        return "flood"

    async def stop(self) -> None:
        """All of its processes have ended on return."""
        with self._lifeline:
            with suppress(OSError):
                self._lifeline.shutdown(socket.SHUT_WR)
            with anyio.move_on_after(self._patience, shield=True):
                await anyio.wait_readable(self._lifeline)


@asynccontextmanager
async def open_stream(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stderr: IO[bytes],
    on_exit: Callable[[Status], None] = lambda _: None,
) -> AsyncIterator[ByteStream]:
    """Start a command whose standard input and output are one stream. It ends when the block does."""
    # Python's asyncio takes input on the socket that it writes to as the sign that its reader has gone.
    (to_child, stdin), (from_child, stdout) = socket.socketpair(), socket.socketpair()

    async def watch() -> None:
        on_exit(await child.wait(math.inf))
        for end in (stdin, stdout):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    with stdin, stdout, open(stdin.fileno(), "rb", closefd=False) as reads:
        ours = [await UNIXSocketStream.from_socket(end) for end in (to_child, from_child)]
        async with StapledByteStream(*ours) as stream:
            with open(stdout.fileno(), "wb", closefd=False) as writes:
                child = Child(command, cwd=cwd, env=env, stdin=reads, stdout=writes, stderr=stderr)
                try:
                    async with in_background(watch):
                        yield stream
                finally:
                    await child.stop()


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
        stdin, null = theirs.fileno(), subprocess.DEVNULL
        server = subprocess.Popen(GUARD_SERVER, stdin=stdin, stdout=null, stderr=null, start_new_session=True)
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
