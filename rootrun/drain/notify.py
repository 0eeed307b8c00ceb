"""Running the `notify` command. It is in nobody's way: the drain only queues for it."""

import json
import math
import os
import tempfile
from contextlib import suppress

import anyio

from rootrun import events as ev
from rootrun.base.text import one_line
from rootrun.errors import Paused
from rootrun.project.project import Project
from rootrun.system import process

TRIES, SECONDS = 3, 30


class Notifier:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._queue, self._queued = anyio.create_memory_object_stream[dict[str, object]](math.inf)

    def hear(self, event: ev.Event) -> None:
        match event:
            case ev.Escalated():
                self._put("escalation", node=event.node, reason=event.reason, worktree=event.worktree)
            case ev.Slept():
                self._put("pause", reason=event.reason, until=event.until)
            case ev.DrainEnded():
                if event.exit_code == Paused.exit_code:
                    self._put("pause", reason=event.reason, until=None)
                self._put("end", exit_code=event.exit_code, reason=event.reason)

    async def deliver(self) -> None:
        """Until the end of the drain has been told."""
        async for message in self._queued:
            await self._send(message)
            if message["event"] == "end":
                return

    def _put(self, event: str, **facts: object) -> None:
        project = self._project
        run = {
            "graph": project.graph.name,
            "branch": project.branch.name,
            "spend_usd": project.log.state.spend,
        }
        self._queue.send_nowait({"event": event, **run, **facts})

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
