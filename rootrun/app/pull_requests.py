"""`publish` and `sync`, for the command line and the Python API alike."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio

from rootrun.app.drain import DrainOptions, Watcher, run_drain
from rootrun.app.routing import route
from rootrun.drain.notify import Notifier
from rootrun.errors import RootrunError, Unavailable, Undecided
from rootrun.events import DrainEnded, Event
from rootrun.forge import Outcome
from rootrun.forge.feedback import FeedbackReader, request_revisions
from rootrun.forge.incoming import Incoming
from rootrun.forge.publish import Behind, Publisher, has_something, record_push
from rootrun.forge.remote_run import Choices, RemoteRun, open_remote
from rootrun.forge.rest import FIRST_PAUSE, Down, Unconfirmed
from rootrun.forge.takeover import fetch_graph, take_graph, take_over
from rootrun.git.remote import RemoteMoved, Unreachable
from rootrun.git.repo import Repo
from rootrun.project.graph_files import UnknownRun
from rootrun.project.project import Project, config_for
from rootrun.project.run_lock import exclusive, is_running
from rootrun.project.status import Status, status_of
from rootrun.project.view import read_view

TRIES = 3  # if the remote changes while a command works, or fails to confirm a write
WATCH_SECONDS = 60


@dataclass(frozen=True)
class SyncOptions:
    choices: Choices = Choices()  # noqa: RUF009 - it is frozen
    jobs: int | None = None
    budget_usd: float | None = None  # by default, the last drain's --budget, or else the config's
    watch_seconds: float | None = None


async def open_project(graph: Path, config: Path | None, remote: str | None, cwd: Path) -> Project:
    """A name that means nothing in this clone is looked for on the remote."""
    try:
        return Project(graph, config, to_run=True, cwd=cwd)
    except UnknownRun as unknown:
        await fetch_graph(repo := Repo(cwd), config_for(repo, config), unknown.name, remote)
        return Project(graph, config, to_run=True, cwd=cwd)


async def run_publish(
    project: Project, choices: Choices, outcome: Outcome, dry_run: bool = False, replace_closed: bool = False
) -> None:
    """`outcome` is filled in as the work goes, so it says what was done even after an error."""
    with exclusive(project.repo, project.graph.name):
        project.reread()
        try:
            async with _connected(project, choices, dry_run) as run:
                await _publish(run, choices, outcome, replace_closed)
        finally:
            if dry_run:
                project.reread()


class Sync:
    """`tell` is given the outcome whenever there is more of it, and may empty its lists."""

    def __init__(
        self,
        project: Project,
        options: SyncOptions,
        tell: Callable[[Outcome], None] = lambda _: None,
        on_event: Callable[[Event], None] | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        self.outcome = Outcome()
        self._project, self._options, self._tell = project, options, tell
        self._on_event, self._watcher = on_event, watcher
        self._drained: object = None  # how things stood when the last drain ended
        self._notified: set[str] = set()

    async def run(self) -> None:
        project, seconds = self._project, self._options.watch_seconds
        async with _connected(project, self._options.choices) as run:
            while True:
                until = 0.0
                try:
                    if not (seconds and is_running(project.repo, project.graph.name)):
                        await self._round(run)
                        if not seconds or not _has_open_work(run):
                            return
                except (Down, Unreachable, RemoteMoved, Behind, Unavailable) as trouble:
                    if not seconds:
                        raise
                    until, self._drained = getattr(trouble, "until", None) or 0, None
                    self.outcome.notes.append(f"{trouble.cause} rootrun will try again.")
                finally:
                    self._tell(self.outcome)
                assert seconds
                await project.log.clock.sleep_until(max(until, project.log.clock.now() + seconds))

    async def _round(self, run: RemoteRun) -> None:
        with exclusive(run.repo, self._project.graph.name):
            self.outcome.needs_you = []
            for tries_left in reversed(range(TRIES)):
                self.outcome.notes = []
                try:
                    await self._take_in(run)
                    error = await self._drain()
                    status = self._status()
                    if not status.to_replay and not status.to_drop and has_something(run, status):
                        await _publish(run, self._options.choices, self.outcome)
                except (Behind, RemoteMoved):
                    if not tries_left:
                        raise
                else:
                    break
            await self._notify()
        if error:
            raise error

    async def _notify(self) -> None:
        """No drain reports what the forge needs a person for, and nobody may be watching the terminal."""
        if new := [line for line in dict.fromkeys(self.outcome.needs_you) if line not in self._notified]:
            async with (notifier := Notifier(self._project)).running():
                notifier.on_event(DrainEnded(Undecided.exit_code, " ".join(new)))
            self._reread()  # its listener must go
        self._notified = set(self.outcome.needs_you)

    async def _take_in(self, run: RemoteRun) -> None:
        project, outcome = self._project, self.outcome
        self._reread()
        await run.read(self._options.choices)
        if run.has_news():
            take_graph(run)
            self._reread()
            outcome.changes.append(f"Another clone has published the run on {run.remote.name}.")
            take_over(run)
            self._reread()
        project.refuse_if_branch_is_gone()
        if not project.repo.ref(project.branch.ref):
            return
        run.remember_settings()
        record_push(run)
        await run.read_pulls()
        if run.pulls and all(pull.state == "closed" for pull in run.pulls.values()):
            return
        feedback = await FeedbackReader(run, run.forge, outcome).read() if run.forge else []
        await route(project, project.config.with_limits(None, self._budget()), feedback, outcome)
        await Incoming(run, outcome).take_in()
        await request_revisions(project, outcome)

    async def _drain(self) -> RootrunError | None:
        """A drain is not repeated while nothing has changed, since each one notifies the user."""
        if self._status().done or self._standing() == self._drained:
            return None
        try:
            error = await run_drain(
                self._project, DrainOptions(self._options.jobs, self._budget()), self._watcher
            )
        finally:
            self._reread()  # the drain's listeners must go
        if error and error.exit_code not in (3, 4):
            raise error
        self._drained = self._standing()
        return error

    def _standing(self) -> object:
        project, nodes = self._project, self._project.log.state.nodes
        asked = [(id, record.turn, record.dropped, len(record.revisions)) for id, record in nodes.items()]
        return (
            project.tip(),
            project.graph.source,
            len(project.graph.nodes),
            project.log.state.carrying,
            asked,
        )

    def _status(self) -> Status:
        return status_of(read_view(self._project, running=False))

    def _budget(self) -> float | None:
        last = self._project.log.state.drain
        given = self._options.budget_usd
        return last.budget_usd if given is None and last and last.budget_given else given

    def _reread(self) -> None:
        self._project.reread()
        self._project.log.listeners.append(lambda _: self._tell(self.outcome))  # to keep the order
        if self._on_event:
            self._project.log.listeners.append(self._on_event)


@asynccontextmanager
async def _connected(project: Project, choices: Choices, dry_run: bool = False) -> AsyncIterator[RemoteRun]:
    earlier = project.log.state.publication.settings
    name = choices.remote or (earlier.remote if earlier else None)
    async with open_remote(project.repo, project.config, name, project.branch.name) as (remote, forge):
        yield RemoteRun(project, remote, forge, dry_run)


async def _publish(run: RemoteRun, choices: Choices, outcome: Outcome, replace_closed: bool = False) -> None:
    for tries_left in reversed(range(TRIES)):
        try:
            await run.read(choices)
            if not run.has_news():
                run.remember_settings()
                if not run.dry_run:
                    record_push(run)
                await run.read_pulls()
            return await Publisher(run, outcome).publish(replace_closed)
        except (Unconfirmed, RemoteMoved):
            if not tries_left:
                raise
            await anyio.sleep(FIRST_PAUSE * (TRIES - tries_left))


def _has_open_work(run: RemoteRun) -> bool:
    if run.forge:
        return any(pull.state == "open" for pull in run.project.log.state.publication.pulls.values())
    return bool(run.manifest and run.manifest.parts)
