"""The worker's side of a link: it runs a LocalWorkspace's methods, for as long as the coordinator pings."""

import asyncio
import hashlib
import os
import pickle
import traceback
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio
from anyio.to_thread import run_sync

from rootrun.cluster.clone import Clone, Transfer
from rootrun.cluster.unsaved_files import WorkerWorkspace
from rootrun.cluster.worker_setup import WorkerSetup
from rootrun.errors import Fault, Lost, NeedsPerson, RootrunError
from rootrun.git import packs
from rootrun.git.packs import Piece
from rootrun.git.repo import ObjectError
from rootrun.system import process
from rootrun.workspace.results import GateResult

# Two installs from git can differ under one version number.
SOURCE = hashlib.sha256(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))
).hexdigest()
INSTALL_THE_SAME = "Install the same version on both machines, and restart the worker."

_hosts: dict[str, "Host"] = {}  # by link


@dataclass(frozen=True)
class Request:
    id: str
    lease: str
    method: str
    args: tuple[Any, ...]
    options: dict[str, Any]
    transfer: Transfer | None
    known: list[str]  # commits that the coordinator has
    save: bool  # whether to take a snapshot afterwards
    wants_reports: bool  # whether the method takes a `report` function


@dataclass(frozen=True)
class Reply:
    value: Any  # or the exception
    work: str | None
    pieces: list[Piece]
    reports: dict[int, Any]
    free_bytes: int


@dataclass
class Call:
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    reports: dict[int, Any] = field(default_factory=dict)  # by number, until the coordinator has them
    count: int = 0

    def report(self, value: object) -> None:
        self.reports[self.count] = value
        self.count += 1


def install(dask_worker: Any) -> None:
    async def serve(link: str, call: str, args: bytes) -> bytes:
        return await _serve(dask_worker.security.tls_worker_key, link, call, args)

    dask_worker.handlers["rootrun"] = serve


async def _serve(key_file: str | None, link: str, call: str, args: bytes) -> bytes:
    try:
        if call == "open":
            _hosts[link] = Host(link, key_file)
        if link not in _hosts or _hosts[link].closing:
            raise Lost("it had stopped waiting for this drain")
        host = _hosts[link]
        # Closing waits for every other task, so none can start a process afterwards.
        task = asyncio.ensure_future(getattr(host, call)(*pickle.loads(args)))
        if call not in ("open", "close"):
            host.tasks.add(task)
            task.add_done_callback(host.tasks.discard)
        return pickle.dumps(await task)
    except Exception as error:
        return pickle.dumps(_picklable(error))


class Host:
    def __init__(self, link: str, key_file: str | None) -> None:
        self.closing: asyncio.Future[None] | None = None
        self.tasks: set[asyncio.Future[Any]] = set()
        self._link, self._name = link, ""
        self._hidden = [os.path.abspath(key_file)] if key_file and os.path.isfile(key_file) else []
        self._locks = ExitStack()
        self._silence_timer: asyncio.TimerHandle | None = None
        self._calls = defaultdict[str, Call](Call)  # a cancel may overtake its call
        self._workspaces: dict[str, WorkerWorkspace] = {}

    async def open(self, source: str, clone: str, silence: float) -> None:
        if source != SOURCE:
            await self.close()
            cause = "Its rootrun has the same version number as this machine's, but different code."
            raise RootrunError(cause, INSTALL_THE_SAME)
        self._name, self._silence = clone, silence
        await self.ping()
        for earlier in [host for host in _hosts.values() if host._name == clone and host is not self]:
            await earlier.close()  # its drain was killed

    async def ping(self) -> None:
        if self._silence_timer:
            self._silence_timer.cancel()
        self._silence_timer = asyncio.get_running_loop().call_later(self._silence, self._begin_closing)

    async def close(self) -> None:
        await asyncio.shield(self._begin_closing())

    async def begin(self) -> None:
        self._clone = await run_sync(Clone, self._name, self._locks)

    async def call_clone(self, method: str, *args: object) -> object:
        return await run_sync(getattr(self._clone, method), *args)

    async def set_up(self, setup: WorkerSetup, transfer: Transfer) -> tuple[bool, str | None, set[str]]:
        """Returns whether there is a sandbox, why not, and the leases that have a worktree here."""
        self._settings = await run_sync(self._clone.set_up, setup, transfer, self._hidden)
        held = {tree.label.holder for tree in self._clone.pool.worktrees if tree.label.holder}
        return self._settings.rules is not None, self._settings.no_sandbox, held

    async def take(self, lease: str, work: str | None, ended: set[str]) -> tuple[str, bool]:
        """Free the ended leases' worktrees. Return this one's path, and whether it is based on `work`."""
        repo, pool = self._clone.repo, self._clone.pool
        for tree in [tree for tree in pool.worktrees if tree.label.holder in ended]:
            self._workspaces.pop(holder := str(tree.label.holder), None)
            pool.release(tree)
            repo.delete_ref(holder)
        tree = pool.take(lease, str(repo.ref("refs/rootrun/tip")))
        self._workspaces[lease] = WorkerWorkspace(tree, self._settings)
        latest = tree.label.work
        return str(tree.path), bool(work and latest and work in repo.objects and repo.contains(latest, work))

    async def call(self, request: Request) -> Reply:
        call, workspace, repo = self._calls[request.id], self._workspaces[request.lease], self._clone.repo
        options = request.options | ({"report": call.report} if request.wants_reports else {})
        if request.transfer:
            await run_sync(packs.unpack, repo, self._clone.inbox(request.transfer), request.transfer[1])
        value = None
        try:
            with call.scope:
                await anyio.lowlevel.checkpoint()
                value = await getattr(workspace, request.method)(*request.args, **options)
                if request.save:
                    with suppress(Fault):  # the agent may still fix the cause before its turn ends
                        await workspace.tree.snapshot()  # this leaves its background jobs running
        except Exception as error:
            value = _picklable(error)
        del self._calls[request.id]
        made = value.work if isinstance(value, GateResult) else None
        new = {commit for commit in (workspace.work, made) if commit} - {*request.known}
        pieces = await run_sync(lambda: list(packs.pack(repo, new, request.known))) if new else []
        return Reply(value, workspace.work, pieces, call.reports, workspace.free_bytes())

    async def reports(self, id: str, received: int) -> dict[int, Any]:
        if call := self._calls.get(id):
            call.reports = {number: value for number, value in call.reports.items() if number >= received}
        return call.reports if call else {}

    async def cancel(self, id: str) -> None:
        self._calls[id].scope.cancel()

    def _begin_closing(self) -> "asyncio.Future[None]":
        self.closing = self.closing or asyncio.ensure_future(self._close())
        return self.closing

    async def _close(self) -> None:
        if self._silence_timer:
            self._silence_timer.cancel()
        while self.tasks:
            for call in self._calls.values():
                call.scope.cancel()
            await asyncio.wait(self.tasks, timeout=0.1)
        for workspace in self._workspaces.values():
            await workspace.end_jobs()
        self._locks.close()
        del _hosts[self._link]
        if not _hosts:
            process.stop_guards()


def _picklable(error: Exception) -> Exception:
    """Expected errors are sent unchanged. Any other is a bug, and pickling would lose its traceback."""
    if isinstance(error, RootrunError | NeedsPerson | OSError | ValueError):
        return error
    if isinstance(error, ObjectError):
        return RootrunError(str(error), "Fix that, then run the same command again.")
    return RuntimeError("".join(traceback.format_exception(error)))
