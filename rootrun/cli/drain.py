import gc
import signal
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rootrun.cli.common import Budget, ConfigFile, GraphFile, Jobs
from rootrun.cli.serve import Port, beside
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
    onto: Annotated[
        str | None, typer.Option(metavar="REF", help="Carry the run onto a newer base, gating each commit.")
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(
            metavar="WHERE", help="Run worktrees on Dask workers: local:N, or a scheduler's address."
        ),
    ] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Serve the page beside the drain.")] = False,
    port: Port = None,
    config: ConfigFile = None,
) -> None:
    """Start or continue a run."""
    from rootrun.run.project import Project

    project = Project(graph, config, to_run=True)
    limits = project.config.limits.overridden(jobs, budget)
    with beside(project, serve, port):
        raise typer.Exit(run_drain(project, limits, fresh=fresh, wait=wait, onto=onto, cluster=cluster))


def run_drain(project: "Project", limits: "Limits", **options: Any) -> int:
    """Drain with these options of `drive`, print the summary, and return the exit code."""
    import anyio

    from rootrun.run.start import exclusive
    from rootrun.run.status import look
    from rootrun.terminal import report, say

    with exclusive(project.repo, project.graph.name):
        try:
            interrupted, halt = anyio.run(_watched, project, limits, options)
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
    if (ended := project.log.state.ended) and ended.exit_code == 0 and (stale := status.having("stale")):
        say(
            f"The branch changed under the drain, so the next one will follow up: {', '.join(stale)}.",
            "yellow",
        )
        return 0
    return 0 if status.done else NEEDS_PERSON


async def _watched(
    project: "Project", limits: "Limits", options: dict[str, Any]
) -> tuple[bool, RootrunError | None]:
    """Whether a signal stopped the drain, and the pause or error that did, if any."""
    import anyio

    from rootrun.drive import drive
    from rootrun.run.stopping import heed_stop
    from rootrun.terminal.progress import announce, watch

    async def cancel_on_signal() -> None:
        await anext(signals)
        tasks.cancel_scope.cancel()

    gc.freeze()
    gc.set_threshold(5000)  # start-up is over, and a drain may last for days
    project.log.listeners.append(announce)
    # Under nohup a hang-up is ignored, and must stay so.
    hangup = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *hangup) as signals:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(cancel_on_signal)
            tasks.start_soon(heed_stop, project, tasks.cancel_scope)
            halt = await drive(project, limits, watch=watch, **options)
            tasks.cancel_scope.cancel()
            return False, halt
    return True, None
