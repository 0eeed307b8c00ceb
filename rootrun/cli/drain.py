import math
import signal
from typing import TYPE_CHECKING, Annotated

import typer

from rootrun.cli.common import ConfigFile, GraphFile, Jobs
from rootrun.errors import RootrunError

if TYPE_CHECKING:
    from rootrun.config import Limits
    from rootrun.run.project import Project

NEEDS_PERSON, INTERRUPTED = 3, 130


def drain(
    graph: GraphFile,
    jobs: Jobs = None,
    budget: Annotated[
        float | None, typer.Option(min=0, metavar="USD", help="The whole run's ceiling (limits.budget_usd).")
    ] = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start over, keeping a backup of the branch.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Start or continue a run."""
    from rootrun.run.project import Project

    if budget is not None and not math.isfinite(budget):
        raise RootrunError(f"--budget cannot be {budget}.", "Give an amount in USD.")
    project = Project(graph, config, to_run=True)
    given = {name: value for name, value in (("jobs", jobs), ("budget_usd", budget)) if value is not None}
    raise typer.Exit(run_drain(project, project.config.limits.model_copy(update=given), fresh))


def run_drain(project: "Project", limits: "Limits", fresh: bool = False) -> int:
    """Drain, print the summary, and return the exit code."""
    import anyio

    from rootrun.run.start import exclusive
    from rootrun.run.status import look
    from rootrun.terminal import report, say

    with exclusive(project.repo, project.graph.name):
        interrupted, halt = anyio.run(_watched, project, limits, fresh)
    status = look(project)
    say()
    report.summary(project, status)
    if interrupted:
        say(f"Interrupted. The work is saved; `{report.command(project, 'drain')}` continues.", "yellow")
        return INTERRUPTED
    if halt:
        raise halt
    return 0 if len(status.having("landed", "skipped")) == len(status.nodes) else NEEDS_PERSON


async def _watched(project: "Project", limits: "Limits", fresh: bool) -> tuple[bool, RootrunError | None]:
    """Whether a signal stopped the drain, and the pause or error that did, if any."""
    import anyio

    from rootrun.run.drain import Drain
    from rootrun.run.start import start
    from rootrun.terminal.progress import announce, watch

    project.log.listeners.append(announce)
    loop = Drain(await start(project, limits, fresh))
    finished = False

    async def work() -> None:
        nonlocal finished
        await loop.drain()
        finished = True
        tasks.cancel_scope.cancel()

    # Under nohup a hang-up is ignored, and must stay so.
    hangup = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *hangup) as signals:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watch, loop.run)
            tasks.start_soon(work)
            await anext(signals)
            tasks.cancel_scope.cancel()
    return not finished, loop.halt
