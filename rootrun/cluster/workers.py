"""The workers of one drain: connecting to them as they appear, and allocating their slots."""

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

POLL_SECONDS = 1


@asynccontextmanager
async def open_workers(
    cluster: int | str, pool: Pool, settings: WorkspaceSettings, tip: str, log: Log
) -> AsyncIterator["Workers"]:
    config = settings.config
    slots = 2 * config.limits.jobs + config.limits.gates  # more than enough, so that only `limits` applies
    async with (
        connect.started(cluster, slots, pool.folder / "dask")
        if isinstance(cluster, int)
        else connect.running(cluster, config.cluster, pool.repo.root)
    ) as scheduler:
        workers = Workers(scheduler, pool, settings, tip, log, shared=isinstance(cluster, int))
        try:
            await workers.connect_all()
            yield workers
        finally:
            with anyio.CancelScope(shield=True):
                await workers.disconnect_all()


class Workers:
    def __init__(
        self, scheduler: Any, pool: Pool, settings: WorkspaceSettings, tip: str, log: Log, shared: bool
    ) -> None:
        repo = pool.repo
        self._scheduler, self._tip, self._log = scheduler, tip, log
        self._config = settings.config.cluster
        self._worker_setup, self._files = worker_setup.gather(repo, settings, shared)
        self._repositories = dict(worker_setup.repositories(repo))
        # The name covers the shallow files, so that deepening the repository gives the workers a new clone.
        shallow = map(_shallow, self._repositories.values())
        identity = [socket.gethostname(), str(repo.git_dir), pool.graph, *shallow]
        digest = hashlib.sha256(ascii(identity).encode()).hexdigest()[:12]
        prefix = pool.folder / "workers" if shared else f"clones/{slug(repo.root.name.lower())}"
        self._clone = f"{prefix}-{digest}"
        self._links: dict[str, Link] = {}  # by address, including those that are still being set up
        self._unreachable: set[str] = set()  # the addresses that have been reported as unreachable
        self._ready: list[Link] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._changed = Wakeup()
        self._last_loss = anyio.current_time()

    async def connect_all(self) -> None:
        """Connect to the workers that are already listed. An error from any of these stops the drain."""
        joining = [self._join(*found) for found in (await connect.listed(self._scheduler)).items()]
        for outcome in await asyncio.gather(*joining, return_exceptions=True):
            if outcome:
                raise outcome
        slots = sum(link.free for link in self._ready)
        self._notice(f"The cluster has {plural(len(self._ready), 'worker')}, with {plural(slots, 'slot')}.")
        self._tasks.add(asyncio.create_task(self._watch_for_new()))

    async def disconnect_all(self) -> None:
        for task in self._tasks:
            task.cancel()
        ready, self._ready = self._ready, []
        for link in set(self._links.values()) - set(ready):
            link.lose("the drain has ended")  # the worker closes its side when the pings stop
        await asyncio.gather(*(link.close() for link in ready))

    @asynccontextmanager
    async def slot(self, ref: str, leases: Leases, show: Callable[[str], None]) -> AsyncIterator[Link]:
        """Take a slot on a worker, preferably the worker that already has this ref's worktree."""
        lease, began, told = leases.get(ref)[0], anyio.current_time(), False
        while not (usable := [link for link in self._ready if link.free and not link.lost.done()]):
            if not told:
                show("waiting for a worker")
            told, minutes = True, self._config.wait_minutes
            if not self._ready and anyio.current_time() > max(began, self._last_loss) + minutes * 60:
                raise Unavailable(f"The cluster has had no worker for cluster.wait_minutes ({minutes:g}).")
            with anyio.move_on_after(POLL_SECONDS):
                await self._changed.wait()
        live = leases.live
        link = max(usable, key=lambda link: (lease in link.held, link.free, -len(link.held & live)))
        link.free -= 1
        try:
            yield link
        finally:
            link.free += 1
            self._changed.notify()

    async def _watch_for_new(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with suppress(OSError):  # the scheduler may come back
                for address, worker in (await connect.listed(self._scheduler)).items():
                    if address not in self._links:
                        self._tasks.add(task := asyncio.create_task(self._join_late(address, worker)))
                        task.add_done_callback(self._tasks.discard)

    async def _join_late(self, address: str, worker: dict[str, Any]) -> None:
        try:
            await self._join(address, worker)
            if address in self._links:
                self._notice(f"Worker {self._links[address].name} has joined.")
        except (RootrunError, OSError) as error:
            self._notice(f"A worker cannot be used. {error}")

    async def _join(self, address: str, worker: dict[str, Any]) -> None:
        """A refused worker stays in `_links`, so it is not tried again. A lost worker may come back."""
        name, slots = str(worker["name"]), worker["nthreads"]
        link = Link(self._scheduler, address, name, slots, self._config.silence_seconds)
        self._links[address] = link
        if not is_safe(address):
            raise RootrunError(f"Worker {name} listens on the network without TLS.", "See docs/running.md.")
        try:
            await link.open(self._clone)
            no_sandbox = await self._set_up(link)
        except (Lost, TimeoutError):
            link.lose("it did not answer")
            del self._links[address]
            if address not in self._unreachable:
                self._unreachable.add(address)
                self._notice(f"Worker {name} is listed, but {link.lost.result()}. It will be tried again.")
            return
        if no_sandbox:
            self._notice(f"Worker {name} has no sandbox: {no_sandbox}. Its shells and hooks are unconfined.")
        link.lost.add_done_callback(lambda _: self._drop(address, link))
        self._ready.append(link)
        self._changed.notify()

    async def _set_up(self, link: Link) -> str:
        """Send the worker its repository and settings. Returns why it has no sandbox, if one was wanted."""
        await link.ask("begin")
        for path, repo in self._repositories.items():
            tip = self._tip if path == "." else str(repo.resolve("HEAD"))
            refs = {"refs/rootrun/tip": tip} | repo.public_refs()
            known = await link.ask("call_clone", "tips", path)
            transfer = await link.upload(packs.pack(repo, set(refs.values()), known))
            await link.ask("call_clone", "seed", path, transfer, refs, _shallow(repo))
        link.known.append(self._tip)
        files = await link.upload(packs.pieces("files", io.BytesIO(self._files)))
        link.confined, no_sandbox, link.held = await link.ask("set_up", self._worker_setup, files)
        return str(no_sandbox or "")

    def _drop(self, address: str, link: Link) -> None:
        if link in self._ready:
            self._ready.remove(link)
            del self._links[address]
            self._unreachable.add(address)
            self._last_loss = anyio.current_time()
            why = link.lost.result()
            self._notice(f"Worker {link.name} is lost: {why}. Its nodes continue from their saved work.")

    def _notice(self, text: str) -> None:
        with suppress(OSError):  # a full disk stops the drain in another way
            self._log.append(Notice(text))


def _shallow(repo: Repo) -> bytes:
    file = repo.git_dir / "shallow"
    return file.read_bytes() if file.exists() else b""
