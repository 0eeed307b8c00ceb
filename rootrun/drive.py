"""A whole drain, for the command line and the Python API alike: start, council, carry, then the loop."""

from collections.abc import Callable, Coroutine
from contextlib import aclosing

import anyio

from rootrun.config import Limits
from rootrun.errors import RootrunError, Unavailable, Undecided
from rootrun.events import DrainEnded, Notice
from rootrun.planning.council import convene, stopped, summons
from rootrun.planning.sitting import Sitting
from rootrun.run.carrying import carry
from rootrun.run.drain import Drain, sit_out
from rootrun.run.memory import write_roadmap
from rootrun.run.notify import Notifier
from rootrun.run.project import Project
from rootrun.run.standing import to_carry
from rootrun.run.start import Run, start
from rootrun.run.status import status_of

INTERRUPTED = 130
ROADMAP_SECONDS = 5


async def drive(
    project: Project,
    limits: Limits,
    *,
    fresh: bool = False,
    wait: bool = False,
    onto: str | None = None,
    watch: Callable[[Run], Coroutine[None, None, None]] | None = None,
) -> RootrunError | None:
    """The pause or error that ended a drain that had begun, if any. The caller holds `exclusive`."""
    run, notifier = await start(project, limits, fresh, onto), Notifier(project)
    ended, halt, telling = DrainEnded(INTERRUPTED, "Interrupted."), None, anyio.CancelScope(shield=True)

    async def tell() -> None:
        with telling:
            await notifier.deliver()

    async with aclosing(run.roster), anyio.create_task_group() as tasks:
        if project.config.notify:
            project.log.listeners.append(notifier.hear)
            tasks.start_soon(tell)
        tasks.start_soon(_keep_roadmap, run)
        if watch:
            tasks.start_soon(watch, run)
        try:
            await anyio.lowlevel.checkpoint()  # so that they miss nothing
            halt = await _drain(run, wait)
            done = status_of(project, run.scheduler, run.landed, run.stale, running=False).done
            code = halt.exit_code if halt else 0 if done else Undecided.exit_code
            ended = DrainEnded(code, halt.cause if halt else "")
        except Exception:
            ended = DrainEnded(1, "A bug in rootrun.")
            raise
        finally:
            telling.deadline = anyio.current_time() + (5 if ended.exit_code == INTERRUPTED else 300)
            try:
                project.log.append(ended)
            except OSError:  # a full disk, which is when a person most needs to hear
                notifier.hear(ended)
            write_roadmap(project, status_of(project, run.scheduler, run.landed, run.stale, running=False))
        tasks.cancel_scope.cancel()
    return halt


async def _drain(run: Run, wait: bool) -> RootrunError | None:
    project = run.project
    try:
        if to_carry(project):
            finished = await carry(run, wait)
            run.take_bearings()
            if not finished:
                return None
        if project.graph.nodes.keys() - run.landed.keys():
            await _face_the_council(project, run.limits, wait)
        return await Drain(run, wait).drain()
    except RootrunError as error:
        return error


async def _face_the_council(project: Project, limits: Limits, wait: bool) -> None:
    sitting = Sitting(project)
    needed, rule = summons(project, sitting)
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
