"""Where a node's worktree is: on this machine, or on a worker of the cluster."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from rootrun.cluster.unsaved_files import fetch_unsaved_files
from rootrun.drain.start import Run
from rootrun.errors import Fault, Lost, NeedsPerson
from rootrun.events import Acted
from rootrun.project.clean import release
from rootrun.workspace import Workspace
from rootrun.workspace.local import LocalWorkspace

MAX_LOSSES = 3


def at_home(run: Run, ref: str) -> LocalWorkspace:
    return LocalWorkspace(run.pool.take(ref, run.base), run.settings)


@asynccontextmanager
async def occupy(run: Run, id: str) -> AsyncIterator[Workspace]:
    """May raise Lost, and then the node has only to start again, as it would after a kill."""
    ref = run.project.work_ref(id)
    if not run.crew:
        yield at_home(run, ref)
        return
    await release(run.project, run.pool, [id])  # a person may have had it here
    try:
        async with run.crew.occupy(ref, lambda doing: run.project.log.append(Acted(id, doing))) as workspace:
            try:
                yield workspace
            except NeedsPerson:
                with suppress(NeedsPerson, OSError):  # the escalation matters more
                    await fetch_unsaved_files(
                        workspace, at_home(run, ref), run.project.graph.nodes[id].writes
                    )
                raise
    except Lost as lost:
        run.crew.losses[id] += 1
        if run.crew.losses[id] % MAX_LOSSES:
            raise
        raise Fault(f"{lost.cause} That is {MAX_LOSSES} under this node, which may be the cause.") from None


def vacate(run: Run, ref: str) -> None:
    """The files are needed no more."""
    if tree := run.pool.held_by(ref):
        run.pool.release(tree)
    if run.crew:
        run.crew.leases.end(ref)
