"""A whole drain, for the command line and the Python API alike: start, council, carry, then the loop."""

from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import aclosing, asynccontextmanager

import anyio

from rootrun.cluster import leases, parse
from rootrun.config import Limits
from rootrun.drain.loop import Drain, sit_out
from rootrun.drain.notify import Notifier
from rootrun.drain.replay import carry
from rootrun.drain.start import Run, start
from rootrun.errors import INTERRUPTED, RootrunError, Unavailable, Undecided
from rootrun.events import DrainEnded, Notice
from rootrun.planning.council import convene, council_required, stopped
from rootrun.planning.council_record import CouncilRecord
from rootrun.project.lessons import write_roadmap
from rootrun.project.project import Project
from rootrun.project.status import status_of

ROADMAP_SECONDS = 5
LAST_WORDS_SECONDS = 3  # for `notify`, after an interruption


async def drive(
    project: Project,
    limits: Limits,
    *,
    fresh: bool = False,
    wait: bool = False,
    onto: str | None = None,
    cluster: str | None = None,
    watch: Callable[[Run], Coroutine[None, None, None]] | None = None,
) -> RootrunError | None:
    """The pause or error that ended a drain that had begun, if any. The caller holds `exclusive`."""
    where = None if cluster is None else parse(cluster, project.config)
    run, notifier = await start(project, limits, fresh, onto), Notifier(project)
    telling, told = anyio.CancelScope(shield=True), anyio.Event()

    async def tell() -> None:
        with telling:
            await notifier.deliver()
        told.set()

    async with aclosing(run.dispatcher), anyio.create_task_group() as tasks:
        if project.config.notify:
            project.log.listeners.append(notifier.hear)
            tasks.start_soon(tell)
        tasks.start_soon(_keep_roadmap, run)
        if watch:
            tasks.start_soon(watch, run)
        try:
            halt = await _recorded(run, wait, where, notifier)
            if project.config.notify:
                await told.wait()
        finally:
            telling.deadline = anyio.current_time() + LAST_WORDS_SECONDS
        tasks.cancel_scope.cancel()
    return halt


async def _recorded(run: Run, wait: bool, where: int | str | None, notifier: Notifier) -> RootrunError | None:
    """Drain, and record how that ended, however it does."""
    project, ended = run.project, DrainEnded(INTERRUPTED, "Interrupted.")
    try:
        await anyio.lowlevel.checkpoint()  # so that watchers miss nothing
        try:
            async with _manned(run, where):
                halt = await _drain(run, wait)
        except RootrunError as error:
            halt = error
        done = status_of(project, run.scheduler, run.landed, run.stale, running=False).done
        ended = (
            DrainEnded(halt.exit_code, halt.cause)
            if halt
            else DrainEnded(0 if done else Undecided.exit_code, "")
        )
        return halt
    except Exception:
        ended = DrainEnded(1, "A bug in rootrun.")
        raise
    finally:
        try:
            project.log.append(ended)
        except OSError:  # a full disk, which is when a person most needs to hear
            notifier.hear(ended)
        write_roadmap(project, status_of(project, run.scheduler, run.landed, run.stale, running=False))


@asynccontextmanager
async def _manned(run: Run, where: int | str | None) -> AsyncIterator[None]:
    if not where:
        leases.discard(run.project.folder)
        yield
        return
    from rootrun.cluster.workers import open_workers

    async with open_workers(
        where, run.pool, run.settings, run.project.log, run.limits, run.project.branch.tip()
    ) as run.crew:
        yield


async def _drain(run: Run, wait: bool) -> RootrunError | None:
    project = run.project
    if (carrying := project.log.state.carrying) and carrying.commits:
        finished = await carry(run, wait)
        run.take_bearings()
        if not finished:
            return None
    if project.graph.nodes.keys() - run.landed.keys():
        await _face_the_council(project, run.limits, wait)
    return await Drain(run, wait).drain()


async def _face_the_council(project: Project, limits: Limits, wait: bool) -> None:
    sitting = CouncilRecord(project)
    needed, rule = council_required(project, sitting)
    project.log.append(Notice(rule))
    while needed:
        try:
            await convene(project, sitting, limits)
        except Unavailable as trouble:
            if not wait:
                raise
            await sit_out(trouble, project.log)
            continue
        if sitting.stop:
            raise stopped(project, sitting)
        return project.log.append(Notice(f"The council: {sitting.outcome}"))


async def _keep_roadmap(run: Run) -> None:
    while True:
        await anyio.sleep(ROADMAP_SECONDS)
        write_roadmap(run.project, status_of(run.project, run.scheduler, run.landed, run.stale, running=True))
