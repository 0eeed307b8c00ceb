"""The drain loop: start the nodes that the scheduler allows, wait for something to change, and repeat."""

from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from rootrun import events as ev
from rootrun.base.wakeup import Wakeup
from rootrun.errors import RootrunError
from rootrun.git.repo import ObjectError
from rootrun.node.runner import NodeRunner
from rootrun.project.inbox import POLL_SECONDS
from rootrun.project.view import RunView
from rootrun.record.log import Log


class DrainLoop:
    def __init__(self, view: RunView, log: Log, runner: NodeRunner) -> None:
        self._view, self._scheduler, self._log, self._runner = view, view.scheduler, log, runner
        self._running: dict[str, anyio.CancelScope] = {}
        self._parked: set[str] = set()
        self._changed = Wakeup()
        self._error: RootrunError | None = None
        log.listeners.append(self._on_event)

    async def run(self) -> None:
        """Returns when no node can go further. After a pause or an error, the running nodes finish first."""
        self._error = None
        for id in self._view.graph.nodes:  # editing the text of an escalated node counts as answering it
            if id not in self._view.landed and (id in self._view.state.nodes or id in self._view.stale):
                self._runner.begin(id)
        async with anyio.create_task_group() as tasks:
            while True:
                with self._keeping_errors():
                    self._log.refresh()  # a person's answers and new nodes
                    for id in self._parked - self._scheduler.holding.keys():
                        self._parked.remove(id)
                        self._log.append(ev.Entered(id, "pending"))
                for id in [] if self._error else self._scheduler.start():
                    self._running[id] = anyio.CancelScope()
                    tasks.start_soon(self._run_node, id)
                if not self._running:
                    break
                with anyio.move_on_after(POLL_SECONDS):
                    await self._changed.wait()
        with self._keeping_errors():
            await self._runner.release_skipped()
        if self._error:
            raise self._error

    async def _run_node(self, id: str) -> None:
        self._parked.discard(id)
        try:
            with self._running[id], self._keeping_errors():
                await self._runner.run(id)
        finally:
            del self._running[id]
            self._scheduler.stop(id)
            if id in self._scheduler.holding:
                self._parked.add(id)
            self._changed.notify()

    def _on_event(self, event: ev.Event) -> None:
        """The view has already applied the event. A node that lost its hold saves its work and stops."""
        frees_a_slot = isinstance(event, ev.Entered) and event.state == "gating"
        if frees_a_slot or isinstance(event, ev.Progress | ev.Added):
            for id in self._running.keys() - self._scheduler.holding.keys():
                self._running[id].cancel()
            self._changed.notify()

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        try:
            with system_errors_explained():
                yield
        except RootrunError as error:
            self._error = self._error or error


@contextmanager
def system_errors_explained() -> Iterator[None]:
    try:
        yield
    except (OSError, ObjectError) as error:
        raise RootrunError(str(error), "Fix that, then run the same command again.") from None
