"""A whole drain, for the command line and the Python API alike: start, council, then the loop."""

from collections.abc import Callable, Coroutine

import anyio

from rootrun.config import Limits
from rootrun.errors import RootrunError, Unavailable, Undecided
from rootrun.events import Notice
from rootrun.planning.council import convene, summons
from rootrun.planning.sitting import Sitting
from rootrun.run.drain import Drain, sit_out
from rootrun.run.project import Project
from rootrun.run.start import Run, start


async def drive(
    project: Project,
    limits: Limits,
    fresh: bool,
    wait: bool,
    watch: Callable[[Run], Coroutine[None, None, None]] | None = None,
) -> RootrunError | None:
    """The pause or error that ended a drain that had begun, if any. The caller holds `exclusive`."""
    run = await start(project, limits, fresh)
    if project.graph.nodes.keys() - run.landed.keys():
        await _face_the_council(project, limits, wait)
    loop = Drain(run, wait)
    async with anyio.create_task_group() as tasks:
        if watch:
            tasks.start_soon(watch, run)
            await anyio.lowlevel.checkpoint()  # so that it misses nothing
        await loop.drain()
        tasks.cancel_scope.cancel()
    return loop.halt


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


def stopped(project: Project, sitting: Sitting) -> Undecided:
    points = [
        f"{id} ({j}): {text}" for j in sitting.standing for id, text in sitting.still_objects(j).items()
    ]
    failures = [f"{f.who} failed: {f.reason}" for f in {f.who: f for f in sitting.failures}.values()]
    lines = [
        f"The council has stopped this graph. {sitting.stop}",
        *points,
        *failures * (not sitting.finished),
    ]
    council = project.command("council")
    first = (
        f"`{council}` writes the whole record. Change the plan or the graph"
        if sitting.finished
        else "Try again"
    )
    return Undecided("\n".join(lines), f'{first}, or overrule it: {council} --override "your reason"')
