"""The workers of one drain: taking them on as they appear, and handing out their slots."""

import asyncio
import hashlib
import io
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio

from rootrun.base.text import plural, slug
from rootrun.base.wakeup import Wakeup
from rootrun.cluster import connect, is_safe, worker_setup
from rootrun.cluster.leases import Leases
from rootrun.cluster.link import Link
from rootrun.errors import Lost, RootrunError, Unavailable
from rootrun.events import Notice
from rootrun.git import packs
from rootrun.git.repo import Repo
from rootrun.record.log import Log
from rootrun.workspace.pool import Pool
from rootrun.workspace.settings import WorkspaceSettings

LOOK_SECONDS = 1


@asynccontextmanager
async def open_workers(
    cluster: int | str, pool: Pool, settings: WorkspaceSettings, tip: str
) -> AsyncIterator["Workers"]:
    limits = settings.config.limits
    if isinstance(cluster, int):  # with slots to spare, so that the limits alone decide
        reached = connect.started(cluster, 2 * limits.jobs + limits.gates, pool.folder / "dask")
    else:
        reached = connect.running(cluster, settings.config.cluster, pool.repo.root)
    async with reached as scheduler:
        made = Workers(scheduler, pool, settings, tip, shared=isinstance(cluster, int))
        try:
            await made.connect_all()
            yield made
        finally:
            with anyio.CancelScope(shield=True):
                await made.disconnect_all()


class Workers:
    def __init__(
        self, scheduler: Any, pool: Pool, settings: WorkspaceSettings, tip: str, shared: bool
    ) -> None:
        repo = pool.repo
        self._scheduler, self._tip = scheduler, tip
        self._log: Log | None = None
        self._early_notices: list[str] = []
        self._config = settings.config.cluster
        self._worker_setup, self._files = worker_setup.gather(repo, settings, shared)
        self._repositories = dict(worker_setup.repositories(repo))
        # A clone that was seeded from a shallow one must not be taken for whole once that is deepened.
        whose = [
            socket.gethostname(),
            str(repo.git_dir),
            pool.graph,
            *map(_shallow, self._repositories.values()),
        ]
        digest = hashlib.sha256(ascii(whose).encode()).hexdigest()[:12]
        self._clone = (
            str(pool.folder / f"workers-{digest}")
            if shared
            else f"clones/{slug(repo.root.name.lower())}-{digest}"
        )
        self._links: dict[str, Link] = {}  # by address, those that are still being set up included
        self._unreachable: set[str] = set()  # those that have been reported
        self._ready: list[Link] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._changed = Wakeup()
        self._alone_since = anyio.current_time()

    async def connect_all(self) -> None:
        """Take on the workers that are there. What is wrong with any of these stops the drain."""
        joining = [self._join(*found) for found in (await connect.listed(self._scheduler)).items()]
        for outcome in await asyncio.gather(*joining, return_exceptions=True):
            if outcome:
                raise outcome
        slots = sum(link.free for link in self._ready)
        self._say(f"The cluster has {plural(len(self._ready), 'worker')}, with {plural(slots, 'slot')}.")
        self._tasks.add(asyncio.create_task(self._watch_for_new()))

    async def disconnect_all(self) -> None:
        for task in self._tasks:
            task.cancel()
        ready, self._ready = self._ready, []
        for link in set(self._links.values()) - set(ready):
            link.lose("the drain has ended")  # its lease runs out
        await asyncio.gather(*(link.close() for link in ready))

    def report_to(self, log: Log) -> None:
        """The workers are reached before the drain is recorded, so their notices have had to wait."""
        self._log = log
        for text in self._early_notices:
            self._say(text)

    @asynccontextmanager
    async def slot(self, ref: str, leases: Leases, say: Callable[[str], None]) -> AsyncIterator[Link]:
        """One slot on a worker: if it has room, the one that already has this ref's worktree."""
        lease, began, told = leases.of(ref)[0], anyio.current_time(), False
        while not (open := [link for link in self._ready if link.free and not link.lost.done()]):
            if not told:
                say("waiting for a worker")
            told, minutes = True, self._config.wait_minutes
            if not self._ready and anyio.current_time() > max(began, self._alone_since) + minutes * 60:
                raise Unavailable(f"The cluster has had no worker for cluster.wait_minutes ({minutes:g}).")
            with anyio.move_on_after(LOOK_SECONDS):
                await self._changed.wait()
        live = leases.live
        link = max(open, key=lambda link: (lease in link.held, link.free, -len(link.held & live)))
        link.free -= 1
        try:
            yield link
        finally:
            link.free += 1
            self._changed.notify()

    async def _watch_for_new(self) -> None:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            with suppress(OSError):  # the scheduler may come back
                for address, worker in (await connect.listed(self._scheduler)).items():
                    if address not in self._links:
                        self._tasks.add(task := asyncio.create_task(self._join_late(address, worker)))
                        task.add_done_callback(self._tasks.discard)

    async def _join_late(self, address: str, worker: dict[str, Any]) -> None:
        try:
            await self._join(address, worker)
            if address in self._links:
                self._say(f"Worker {self._links[address].name} has joined.")
        except (RootrunError, OSError) as error:
            self._say(f"A worker cannot be used. {error}")

    async def _join(self, address: str, worker: dict[str, Any]) -> None:
        """One that is refused keeps its link, and so is not tried again. One that is lost may come back."""
        silence = self._config.silence_seconds
        link = self._links[address] = Link(
            self._scheduler, address, str(worker["name"]), worker["nthreads"], silence
        )
        if not is_safe(address):
            raise RootrunError(
                f"Worker {link.name} listens off loopback, without TLS.", "See docs/cluster.md."
            )
        try:
            await link.open(self._clone)
            no_sandbox = await self._set_up(link)
        except (Lost, TimeoutError):
            link.lose("it did not answer")
            del self._links[address]
            if address not in self._unreachable:
                self._unreachable.add(address)
                self._say(f"Worker {link.name} is listed, but {link.lost.result()}. It will be tried again.")
            return
        if no_sandbox:
            self._say(
                f"Worker {link.name} has no sandbox: {no_sandbox}. Its shells and hooks are unconfined."
            )
        link.lost.add_done_callback(lambda _: self._drop(address, link))
        self._ready.append(link)
        self._changed.notify()

    async def _set_up(self, link: Link) -> str:
        """Returns why it has no sandbox, if one was wanted."""
        await link.ask("begin")
        for path, repo in self._repositories.items():
            tip = self._tip if path == "." else str(repo.resolve("HEAD"))
            refs = {"refs/rootrun/tip": tip} | repo.public_refs()
            transfer = await link.post(packs.pack(repo, set(refs.values()), await link.ask("tips", path)))
            await link.ask("seed", path, transfer, refs, _shallow(repo))
        link.known.append(self._tip)
        files = await link.post(packs.pieces("files", io.BytesIO(self._files)))
        link.confined, no_sandbox, link.held = await link.ask("set_up", self._worker_setup, files)
        return str(no_sandbox or "")

    def _drop(self, address: str, link: Link) -> None:
        if link in self._ready:
            self._ready.remove(link)
            del self._links[address]
            self._unreachable.add(address)
            self._alone_since = anyio.current_time()
            self._say(
                f"Worker {link.name} is lost: {link.lost.result()}. Its nodes go on from their saved work."
            )

    def _say(self, text: str) -> None:
        if not self._log:
            return self._early_notices.append(text)
        with suppress(OSError):  # a full disk stops the drain in another way
            self._log.append(Notice(text))


def _shallow(repo: Repo) -> bytes:
    file = repo.git_dir / "shallow"
    return file.read_bytes() if file.exists() else b""
