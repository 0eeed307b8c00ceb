"""The drain loop: follow the branch, start the work that may start, wait for a change, and repeat."""

from collections.abc import Iterator
from contextlib import contextmanager

import anyio
from anyio.abc import TaskGroup

from rootrun import events as ev
from rootrun.base.wakeup import Wakeup
from rootrun.drain.history import History
from rootrun.drain.replay import Replay
from rootrun.drain.system_errors import system_errors_explained
from rootrun.errors import RootrunError
from rootrun.node.runner import NodeRunner
from rootrun.project.inbox import POLL_SECONDS


class DrainLoop:
    def __init__(self, runner: NodeRunner, onto: str | None) -> None:
        self._runner, self._view, self._log = runner, runner.view, runner.project.log
        self._history, self._replay = History(runner, onto), Replay(runner)
        self._running: dict[str, anyio.CancelScope] = {}
        self._replaying = False
        self._parked: set[str] = set()
        self._changed = Wakeup()
        self._error: RootrunError | None = None
        self._log.listeners.append(self._on_event)

    async def run(self, replay_only: bool = False) -> None:
        """Returns when nothing can go further. After a pause or an error, the running nodes finish first."""
        self._error = None
        async with anyio.create_task_group() as tasks:
            while True:
                with self._keeping_errors():
                    self._log.refresh()  # a person's requests
                    if not self._error:
                        self._history.update(self._running.keys())
                        self._start(tasks, replay_only)
                    for id in self._parked - self._view.scheduler.holding.keys():
                        self._parked.remove(id)
                        if self._log.state.nodes[id].state == "waiting":
                            self._log.append(ev.Entered(id, "pending"))
                if self._running or self._replaying:
                    with anyio.move_on_after(POLL_SECONDS):
                        await self._changed.wait()
                elif self._error or self._history.is_settled():
                    break
        with self._keeping_errors():
            self._runner.lander.release_snapshots()
            await self._runner.tend_worktrees()
        if self._error:
            raise self._error

    def _start(self, tasks: TaskGroup, replay_only: bool) -> None:
        """Nodes wait while commits are replayed, since they must land on the result."""
        scheduler = self._view.scheduler
        if self._replaying:
            return
        if self._view.picks:
            if self._replay.can_go_on() and len(scheduler.working) < scheduler.jobs:
                self._replaying = True
                tasks.start_soon(self._run_replay)
        elif not replay_only:
            for id in scheduler.start():
                self._running[id] = anyio.CancelScope()
                tasks.start_soon(self._run_node, id)

    async def _run_replay(self) -> None:
        try:
            with self._keeping_errors():
                await self._replay.run()
        finally:
            self._replaying, self._history.outdated = False, True
            self._changed.notify()

    async def _run_node(self, id: str) -> None:
        self._parked.discard(id)
        resets = self._view.resets
        try:
            with self._running[id], self._keeping_errors():
                await self._runner.run(id)
        finally:
            del self._running[id]
            (scheduler := self._view.scheduler).stop(id)
            if resets != self._view.resets:  # it kept its hold only in order to finish its turn
                self._history.outdated = True
                scheduler.end_hold(id)
            self._parked.add(id)
            self._changed.notify()

    def _on_event(self, event: ev.Event) -> None:
        """The view has already applied the event. A node that lost its hold saves its work and stops."""
        frees_a_slot = isinstance(event, ev.Entered) and event.state == "gating"
        if frees_a_slot or isinstance(event, ev.Progress | ev.Added | ev.Dropped):
            for id in self._running.keys() - self._view.scheduler.holding.keys():
                self._running[id].cancel()
            self._changed.notify()

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        try:
            with system_errors_explained():
                yield
        except RootrunError as error:
            self._error = self._error or error
