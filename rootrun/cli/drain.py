import signal
from typing import TYPE_CHECKING, Annotated

import typer

from rootrun.cli.common import Budget, ConfigFile, GraphFile, Jobs
from rootrun.errors import RootrunError

if TYPE_CHECKING:
    from rootrun.config import Limits
    from rootrun.run.project import Project

NEEDS_PERSON, INTERRUPTED = 3, 130


def drain(
    graph: GraphFile,
    jobs: Jobs = None,
    budget: Budget = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start over, keeping a backup of the branch.")
    ] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Sleep through a usage limit or an outage, in place of pausing.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Start or continue a run."""
    from rootrun.run.project import Project

    project = Project(graph, config, to_run=True)
    raise typer.Exit(run_drain(project, project.config.limits.overridden(jobs, budget), fresh, wait))


def run_drain(project: "Project", limits: "Limits", fresh: bool = False, wait: bool = False) -> int:
    """Drain, print the summary, and return the exit code."""
    import anyio

    from rootrun.run.start import exclusive
    from rootrun.run.status import look
    from rootrun.terminal import report, say

    with exclusive(project.repo, project.graph.name):
        try:
            interrupted, halt = anyio.run(_watched, project, limits, fresh, wait)
        except ExceptionGroup as wrapped:  # by the task that listens for signals
            raise wrapped.exceptions[0] from None
    status = look(project)
    say()
    report.summary(project, status)
    if interrupted:
        say(f"Interrupted. The work is saved; `{project.command('drain')}` continues.", "yellow")
        return INTERRUPTED
    if halt:
        raise halt
    return 0 if status.done else NEEDS_PERSON


async def _watched(
    project: "Project", limits: "Limits", fresh: bool, wait: bool
) -> tuple[bool, RootrunError | None]:
    """Whether a signal stopped the drain, and the pause or error that did, if any."""
    import anyio

    from rootrun.drive import drive
    from rootrun.terminal.progress import announce, watch

    async def cancel_on_signal() -> None:
        await anext(signals)
        tasks.cancel_scope.cancel()

    project.log.listeners.append(announce)
    # Under nohup a hang-up is ignored, and must stay so.
    hangup = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *hangup) as signals:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(cancel_on_signal)
            halt = await drive(project, limits, fresh, wait, watch)
            tasks.cancel_scope.cancel()
            return False, halt
    return True, None
