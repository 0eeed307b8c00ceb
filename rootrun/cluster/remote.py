"""A workspace on a worker. Whatever it saves comes home with the reply, under the node's ref."""

import asyncio
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

import anyio

from rootrun.cluster.host import Reply, Request
from rootrun.cluster.leases import Leases
from rootrun.cluster.link import Link
from rootrun.errors import Fault, Lost
from rootrun.git import packs
from rootrun.git.repo import Repo
from rootrun.workspace import Hear, HostTask, Output, T, Verdict

NOTES_SECONDS = 0.25


class RemoteWorkspace:
    def __init__(self, link: Link, repo: Repo, ref: str, path: str, leases: Leases) -> None:
        self.confined = link.confined
        self.path = path
        self._link, self._repo, self._ref, self._leases = link, repo, ref, leases
        self._free_bytes = 2**40

    @property
    def work(self) -> str | None:
        return None if self._link.lost.done() else self._leases.of(self._ref)[1]

    def invalidate(self) -> None:
        self._leases.trust(self._ref, None)

    def free_bytes(self) -> int:
        return self._free_bytes

    # A model's conversation goes on from its last call, so the files must be able to as well: hence `save`.

    async def run(self, command: str, timeout: float, read_only: bool = False) -> Output:
        return cast(Output, await self._call("run", command, timeout, read_only, save=not read_only))

    async def write(self, path: str, content: bytes) -> None:
        await self._call("write", path, content, save=True)

    async def run_agent(
        self, command: Sequence[str], env: Mapping[str, str], stdin: str, keep: bool
    ) -> Output:
        return cast(Output, await self._call("run_agent", command, env, stdin, keep))

    async def run_on_host(self, task: HostTask[T], hear: Hear) -> T:
        return cast(T, await self._call("run_on_host", task, hear=hear))

    async def prepare_read_only(self) -> None:
        await self._call("prepare_read_only")

    async def read(self, path: str) -> bytes:
        return cast(bytes, await self._call("read", path))

    async def write_scratch(self, name: str, text: str) -> str:
        return cast(str, await self._call("write_scratch", name, text))

    async def snapshot(self) -> str:
        try:
            return cast(str, await self._call("snapshot"))
        except Fault as fault:
            raise Fault(f"In {self.path} on worker {self._link.name}: {fault}") from None

    async def left_out(self, paths: Sequence[str]) -> list[str]:
        return cast(list[str], await self._call("left_out", paths))

    async def move(self, work: str) -> str | None:
        failure = await self._call("move", lay=work)
        self._mark(work)
        return cast(str | None, failure)

    async def commit(self, work: str, message: str) -> Verdict:
        return cast(Verdict, await self._call("commit", message, lay=work))

    async def attempt(self, work: str, command: str) -> str | None:
        return cast(str | None, await self._call("attempt", command, lay=work))

    async def regenerate(self, work: str, commands: Sequence[str]) -> tuple[str, str | None]:
        return cast(tuple[str, str | None], await self._call("regenerate", commands, lay=work))

    async def _call(
        self, method: str, *args: object, lay: str = "", save: bool = False, hear: Hear | None = None
    ) -> Any:
        """`lay` is a snapshot that replaces the files, and the first argument."""
        link, id, heard = self._link, uuid.uuid4().hex, 0

        def listen(notes: dict[int, Any]) -> None:
            nonlocal heard
            while hear and heard in notes:
                heard += 1
                hear(notes[heard - 1])

        if lay:
            self.invalidate()
        transfer = await link.transfer(self._repo, lay) if lay else None
        known = [commit for commit in (lay, self.work) if commit]
        lease, args = self._leases.of(self._ref)[0], (lay, *args) if lay else args
        sent = link.send("call", Request(id, lease, method, args, transfer, known, save and bool(self.work)))
        try:
            while hear and not (await asyncio.wait([sent], timeout=NOTES_SECONDS))[0]:
                listen(await link.ask("notes", id, heard))
            await link.result(sent)
        except BaseException:
            # By the time that this returns, the command has ended, and what it used has been heard.
            with anyio.CancelScope(shield=True), suppress(Lost):
                await link.ask("cancel", id)
                await self._receive(await link.answer(sent), listen)
            raise
        with anyio.CancelScope(shield=True):
            reply: Reply = await link.answer(sent)
            link.known.extend([lay] if transfer else [])
            await self._receive(reply, listen)
        if isinstance(reply.value, Exception):
            raise link.signed(reply.value)
        return reply.value

    async def _receive(self, reply: Reply, listen: Callable[[dict[int, Any]], None]) -> None:
        self._free_bytes = reply.free_bytes
        if reply.pieces:
            inbox = self._leases.inbox / uuid.uuid4().hex
            await anyio.to_thread.run_sync(packs.unpack, self._repo, inbox, reply.pieces)
        if self.work and reply.work != self.work:
            self._link.known.extend(filter(None, [reply.work]))
            self._mark(reply.work)
        listen(reply.notes)

    def _mark(self, work: str | None) -> None:
        if work:
            self._repo.set_ref(self._ref, work)
        self._leases.trust(self._ref, work)
