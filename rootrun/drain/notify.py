"""Running the `notify` command. Messages wait in a queue, so a slow command never holds up the drain."""

import json
import math
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio

from rootrun import events as ev
from rootrun.base.text import one_line
from rootrun.errors import Paused
from rootrun.project.project import Project
from rootrun.system import process

TRIES, SECONDS = 3, 30
SECONDS_WHEN_INTERRUPTED = 3


class Notifier:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._queue, self._queued = anyio.create_memory_object_stream[dict[str, object]](math.inf)

    def on_event(self, event: ev.Event) -> None:
        match event:
            case ev.Escalated():
                self._put("escalation", node=event.node, reason=event.reason, worktree=event.worktree)
            case ev.Slept():
                self._put("pause", reason=event.reason, until=event.until)
            case ev.DrainEnded():
                if event.exit_code == Paused.exit_code:
                    self._put("pause", reason=event.reason, until=None)
                self._put("end", exit_code=event.exit_code, reason=event.reason)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """When the block ends, wait until that has been sent. After an interruption, wait only briefly."""
        sending, sent = anyio.CancelScope(shield=True), anyio.Event()

        async def send_all() -> None:
            with sending:
                async for message in self._queued:
                    if self._project.config.notify:
                        await self._send(message)
                    if message["event"] == "end":
                        break
            sent.set()

        self._project.log.listeners.append(self.on_event)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(send_all)
            try:
                yield
                await sent.wait()
            finally:
                sending.deadline = anyio.current_time() + SECONDS_WHEN_INTERRUPTED

    def _put(self, event: str, **facts: object) -> None:
        run = {"graph": self._project.graph.name, "branch": self._project.branch.name}
        spent = self._project.log.state.tally.of_run(running=event != "end").spend_usd
        self._queue.send_nowait({"event": event, **run, "spend_usd": spent, **facts})

    async def _send(self, message: dict[str, object]) -> None:
        root = self._project.repo.root
        command = process.from_checkout(self._project.config.notify, root)
        stdin = f"{json.dumps(message)}\n".encode()
        with suppress(OSError), tempfile.TemporaryFile() as out:
            for pause in range(TRIES):
                await anyio.sleep(pause)
                out.truncate(out.seek(0))
                status = await process.run(
                    command, cwd=root, env=os.environ, stdin=stdin, stdout=out, stderr=out, timeout=SECONDS
                )
                if status == 0:
                    return
            out.seek(0)
            said = one_line(out.read(2000).decode(errors="replace"))
            text = f"`notify` failed {TRIES} times, and last {process.describe(status)}. {said}"
            self._project.log.append(ev.Notice(text.strip()))
