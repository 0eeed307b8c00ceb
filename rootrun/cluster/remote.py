"""A workspace on a worker. Each snapshot that it saves comes back with the reply, under the node's ref."""

import asyncio
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import anyio

from rootrun.cluster.host import Reply, Request
from rootrun.cluster.leases import Leases
from rootrun.cluster.link import Link
from rootrun.errors import Fault, Lost
from rootrun.git import packs
from rootrun.git.repo import Repo
from rootrun.workspace import Report

POLL_REPORTS_SECONDS = 0.25

# The methods that run on a worker. The first argument of some is a snapshot, which is sent with the call.
SENDS_SNAPSHOT = {"move", "run_tests", "run_hooks", "regenerate"}
# A conversation resumes from its last tool call, so each one's files must be kept.
SAVES = {"write", "run", "start_job"}
OPERATIONS = SENDS_SNAPSHOT | SAVES | {"read", "write_scratch", "run_agent", "run_on_host", "snapshot"}
OPERATIONS |= {"left_out", "unsaved_files", "prepare_read_only", "locate", "end_jobs"}


class RemoteWorkspace:
    def __init__(self, link: Link, repo: Repo, ref: str, path: str, leases: Leases) -> None:
        self.confined = link.confined
        self.path = path
        self.link, self._repo, self._ref, self._leases = link, repo, ref, leases
        self._free_bytes = 2**40

    @property
    def work(self) -> str | None:
        return None if self.link.lost.done() else self._leases.get(self._ref)[1]

    def invalidate(self) -> None:
        self._leases.set_work(self._ref, None)

    def free_bytes(self) -> int:
        return self._free_bytes

    async def snapshot(self) -> str:
        try:
            return str(await self._call("snapshot"))
        except Fault as fault:
            raise Fault(f"In {self.path} on worker {self.link.name}: {fault}") from None

    async def move(self, work: str) -> str | None:
        failure: str | None = await self._call("move", work)
        self._mark(work)
        return failure

    def __getattr__(self, method: str) -> Any:
        """Every other method of a workspace is simply called on the worker."""
        if method not in OPERATIONS:
            raise AttributeError(method)
        return partial(self._call, method)

    async def _call(self, method: str, *args: Any, report: Report | None = None, **options: Any) -> Any:
        link, id, received = self.link, uuid.uuid4().hex, 0

        def deliver(reports: dict[int, Any]) -> None:
            nonlocal received
            while report and received in reports:
                received += 1
                report(reports[received - 1])

        transfer, known = None, [self.work] if self.work else []
        if method in SENDS_SNAPSHOT:
            self.invalidate()
            transfer, known = await link.transfer(self._repo, args[0]), [args[0]]
        save = method in SAVES and bool(self.work) and not options.get("read_only")
        lease = self._leases.get(self._ref)[0]
        request = Request(id, lease, method, args, options, transfer, known, save, bool(report))
        sent = link.send("call", request)
        try:
            while report and not (await asyncio.wait([sent], timeout=POLL_REPORTS_SECONDS))[0]:
                deliver(await link.ask("reports", id, received))
            await link.result(sent)
        except BaseException:
            # Wait for the reply, so that the command has ended and all of its usage has been reported.
            with anyio.CancelScope(shield=True), suppress(Lost):
                await link.ask("cancel", id)
                await self._receive(await link.answer(sent), deliver)
            raise
        with anyio.CancelScope(shield=True):
            reply: Reply = await link.answer(sent)
            link.known.extend(known if transfer else [])
            await self._receive(reply, deliver)
        if isinstance(reply.value, Exception):
            raise link.with_worker_name(reply.value)
        return reply.value

    async def _receive(self, reply: Reply, deliver: Callable[[dict[int, Any]], None]) -> None:
        self._free_bytes = reply.free_bytes
        if reply.pieces:
            inbox = self._leases.inbox / uuid.uuid4().hex
            await anyio.to_thread.run_sync(packs.unpack, self._repo, inbox, reply.pieces)
        if self.work and reply.work != self.work:
            self.link.known.extend(filter(None, [reply.work]))
            self._mark(reply.work)
        deliver(reply.reports)

    def _mark(self, work: str | None) -> None:
        if work:
            self._repo.set_ref(self._ref, work)
        self._leases.set_work(self._ref, work)
