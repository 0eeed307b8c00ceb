"""The drain loop: start what the scheduler allows, wait for something to happen, and repeat."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from rootrun import events as ev
from rootrun.drain.start import Run
from rootrun.errors import RootrunError, Unavailable
from rootrun.git.repo import ObjectError
from rootrun.landing.train import Train
from rootrun.node.runner import advance, begin
from rootrun.project.clean import release, tidy_after
from rootrun.record.log import Log
from rootrun.workspace.provider import vacate

POLL_SECONDS = 0.5  # for answers that `rootrun resolve` appends from another process


class Drain:
    def __init__(self, run: Run, wait: bool = False) -> None:
        self.run = run
        self.wait = wait  # for an agent that is unavailable, in place of pausing
        self.log = run.project.log
        self.scheduler = run.scheduler
        self.halt: RootrunError | None = None  # once set, nothing new starts
        self._train = Train(run.limits.gates, lambda: run.project.repo.tree(run.project.branch.tip()))
        self._running: dict[str, anyio.CancelScope] = {}
        self._parked: set[str] = set()
        self._changed = anyio.Event()

    async def drain(self) -> RootrunError | None:
        """Returns when nothing more can be done, with the pause or error if one is the reason."""
        self._take_stock()
        self.log.listeners.append(self._follow)
        async with anyio.create_task_group() as tasks:
            while True:
                with self._halting():
                    self.log.refresh()
                    self._evict()
                for id in [] if self.halt else self.scheduler.start():
                    self._running[id] = anyio.CancelScope()
                    tasks.start_soon(self._run_node, id)
                if not self._running:
                    if not (self.wait and isinstance(self.halt, Unavailable)):
                        break
                    await sit_out(self.halt, self.log)
                    self.halt = None
                self._changed = anyio.Event()
                with anyio.move_on_after(POLL_SECONDS):
                    await self._changed.wait()
        skipped = [id for id in self.scheduler.aside if self.log.state.nodes[id].skipped]
        with self._halting():
            await release(self.run.project, self.run.pool, [*skipped, *self.scheduler.behind(skipped)])
        self.log.listeners.remove(self._follow)
        return self.halt

    async def _run_node(self, id: str) -> None:
        def free_slot() -> None:
            self.scheduler.gate(id)
            self._changed.set()

        self._parked.discard(id)
        try:
            with self._running[id], self._halting():
                node = self.run.project.graph.nodes[id]
                self.run.dispatcher.enlist(id, node.specialist, node.reviewer)
                await advance(self.run, id, self._train, free_slot)
                if id in self.run.landed:
                    vacate(self.run, self.run.project.work_ref(id))
                    tidy_after(self.run.project, id)
        finally:
            del self._running[id]
            self.scheduler.stop(id)
            self._changed.set()
            if id in self.scheduler.holding:
                self._parked.add(id)
            if self.log.state.nodes[id].busy:
                with self._halting():
                    self.log.append(ev.Entered(id, "waiting" if id in self._parked else "pending"))

    @contextmanager
    def _halting(self) -> Iterator[None]:
        """A pause or an error lets the other nodes finish what they have begun."""
        try:
            yield
        except RootrunError as error:
            self.halt = self.halt or error
        except (OSError, ObjectError) as error:
            self.halt = self.halt or RootrunError(str(error), "Mend that, then run the same command again.")

    def _follow(self, event: ev.Event) -> None:
        """Keep the scheduler in step with the log."""
        match event:
            case ev.Landed():
                self.scheduler.land(event.node)
            case ev.Escalated():
                self.scheduler.set_aside(event.node)
            case ev.Resolved(action="guide" | "accept" | "retry") | ev.Approved():
                self.scheduler.aside.discard(event.node)
            case ev.Ruled() if event.subtasks:
                for subtask in event.subtasks:
                    self.run.dispatcher.adopt(subtask["id"], event.node)
                self.scheduler.take_in()
            case ev.Added():
                self.scheduler.take_in()
        if isinstance(event, ev.Progress | ev.Added):
            self._changed.set()

    def _evict(self) -> None:
        """Stop the nodes that have lost their hold. Each saves its work on the way out."""
        for id in self._running.keys() - self.scheduler.holding.keys():
            self._running[id].cancel()
        for id in self._parked - self.scheduler.holding.keys():
            self._parked.remove(id)
            self.log.append(ev.Entered(id, "pending"))

    def _take_stock(self) -> None:
        """Carry over what earlier drains left. Editing a node's text counts as answering it."""
        self.scheduler.take_in()  # a person may have added a node while the council sat
        for id in self.run.project.graph.nodes:
            if id in self.scheduler.landed or not (id in self.log.state.nodes or id in self.run.stale):
                continue
            begin(self.run, id)
            record = self.log.state.nodes[id]
            if record.escalation or record.skipped:
                self.scheduler.set_aside(id)
            self.scheduler.widen(id, record.attempt.widened)


async def sit_out(trouble: Unavailable, log: Log) -> None:
    until = trouble.until or 0
    log.append(ev.Slept(trouble.cause, until))
    while (left := until - time.time()) > 0:
        await anyio.sleep(min(left, 30))  # the loop's clock stops while a laptop sleeps
