"""Calls to one worker, by way of the scheduler.

They are requests to a handler, not Dask tasks: Dask runs a task again when its result is lost, whatever
`retries` says, and cancelling does not stop one. A request is sent only once. If it or its reply goes
missing, the whole link is lost, and a worker that comes back gets a new one.
"""

import asyncio
import pickle
import platform
import uuid
from collections import deque
from collections.abc import Coroutine, Iterator
from contextlib import suppress
from importlib import metadata
from typing import Any

import anyio

from rootrun import __version__
from rootrun.cluster import host
from rootrun.cluster.clone import Transfer
from rootrun.errors import Lost, RootrunError
from rootrun.git import packs
from rootrun.git.packs import Piece
from rootrun.git.repo import Repo

PING_SECONDS = 1


class Link:
    def __init__(self, scheduler: Any, address: str, name: str, slots: int, silence: float) -> None:
        self.name = name
        self.free = slots
        self.confined = False
        self.held: set[str] = set()  # the leases that have a worktree there
        self.known = deque[str](maxlen=16)  # commits that both sides have
        self.lost = asyncio.get_running_loop().create_future()  # its result is the reason
        self._scheduler, self._address, self._silence = scheduler, address, silence
        self._id = uuid.uuid4().hex
        self._tasks: set[asyncio.Task[Any]] = set()

    async def open(self, clone: str) -> None:
        async with asyncio.timeout(self._silence):
            found = await self.result(self._start(self._proxy(op="versions", packages=["rootrun"])))
            self._refuse_mismatch(found["packages"])
            await self.result(self._start(self._proxy(op="run", function=pickle.dumps(host.install))))
            await self.ask("open", host.SOURCE, clone, self._silence)
        self._start(self._ping())

    async def close(self) -> None:
        """Returns once the worker has ended this drain's processes."""
        with suppress(Lost):
            await self.ask("close")
        self.lose("the drain has ended")

    def lose(self, why: str) -> None:
        if not self.lost.done():
            self.lost.set_result(why)
        for task in self._tasks:
            task.cancel()

    def send(self, op: str, *args: object) -> asyncio.Task[Any]:
        """Start a call. It continues even if the caller is cancelled, so its `result` stays available."""
        # The arguments are pickled separately, so that the worker can report a failure to unpickle them.
        return self._start(self._proxy(op="rootrun", link=self._id, call=op, args=pickle.dumps(args)))

    async def result(self, sent: asyncio.Task[Any]) -> Any:
        await asyncio.wait([sent, self.lost], return_when=asyncio.FIRST_COMPLETED)
        if self.lost.done():
            raise Lost(f"Worker {self.name} is lost: {self.lost.result()}.", "Run the same command again.")
        return sent.result()

    async def answer(self, sent: asyncio.Task[Any]) -> Any:
        value = pickle.loads(await self.result(sent))
        if isinstance(value, Lost):
            self.lose(value.cause)
            await self.result(sent)
        if isinstance(value, Exception):
            raise self.with_worker_name(value)
        return value

    async def ask(self, op: str, *args: object) -> Any:
        return await self.answer(self.send(op, *args))

    def with_worker_name(self, error: Exception) -> Exception:
        if isinstance(error, RootrunError):
            error.cause = f"On worker {self.name}: {error.cause}"
        return error

    async def upload(self, pieces: Iterator[Piece]) -> Transfer:
        """Send all but the last few pieces, which are to go with the call that needs them."""
        inbox = uuid.uuid4().hex
        while True:
            batch, more = await anyio.to_thread.run_sync(_batch, pieces)
            if not more:
                return inbox, batch
            await self.ask("call_clone", "store", (inbox, batch))

    async def transfer(self, repo: Repo, commit: str) -> Transfer | None:
        if commit in self.known:
            return None
        return await self.upload(packs.pack(repo, [commit], list(self.known)))

    def _start(self, work: Coroutine[None, None, Any]) -> asyncio.Task[Any]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _proxy(self, **message: object) -> Any:
        if self.lost.done():
            return None
        try:
            return await self._scheduler.proxy(msg=message, worker=self._address)
        except Exception as error:
            self.lose(f"its connection broke ({type(error).__name__})")

    async def _ping(self) -> None:
        """Pings also keep the worker from closing the link. Dask takes five minutes to notice silence."""
        try:
            while True:
                await asyncio.sleep(PING_SECONDS)
                await asyncio.wait_for(self.ask("ping"), self._silence)
        except (TimeoutError, Lost):
            self.lose(f"it has been silent for {self._silence:g} s")

    def _refuse_mismatch(self, theirs: dict[str, str | None]) -> None:
        python = ".".join(platform.python_version_tuple()[:2])
        theirs["python"] = ".".join(str(theirs["python"]).split(".")[:2])
        ours = {"rootrun": __version__, "python": python, "distributed": metadata.version("distributed")}
        for name, version in ours.items():
            if theirs[name] != version:
                has = f"{name} {theirs[name]}" if theirs[name] else f"no {name}"
                cause = f"Worker {self.name} has {has}, and this machine has {version}."
                raise RootrunError(cause, host.INSTALL_THE_SAME)


def _batch(pieces: Iterator[Piece]) -> tuple[list[Piece], bool]:
    batch, size = [], 0
    for piece in pieces:
        batch.append(piece)
        if (size := size + len(piece[1])) >= packs.PIECE_BYTES:
            return batch, True
    return batch, False
