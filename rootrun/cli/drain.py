import gc
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rootrun.cli.common import Budget, ConfigFile, GraphFile, Jobs
from rootrun.cli.serve import Port, beside
from rootrun.errors import INTERRUPTED, RootrunError, Undecided

if TYPE_CHECKING:
    from anyio.abc import TaskGroup

    from rootrun.config import Limits
    from rootrun.project.project import Project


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
    from rootrun.project.project import Project

    project = Project(graph, config, to_run=True)
    limits = project.config.limits.overridden(jobs, budget)
    with beside(project, serve, port):
        raise typer.Exit(run_drain(project, limits, fresh=fresh, wait=wait, onto=onto, cluster=cluster))


def run_drain(project: "Project", limits: "Limits", **options: Any) -> int:
    """Drain with these options of `drive`, print the summary, and return the exit code."""
    from rootrun.cli.signals import Interrupted, until_signal
    from rootrun.drain.start import exclusive
    from rootrun.project.status import read_status
    from rootrun.terminal import report, say

    with exclusive(project.repo, project.graph.name):
        try:
            interrupted, halt = False, until_signal(partial(_watched, project, limits, options))
        except Interrupted:
            interrupted, halt = True, None
    status = read_status(project)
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
    return 0 if status.done else Undecided.exit_code


async def _watched(
    project: "Project", limits: "Limits", options: dict[str, Any], tasks: "TaskGroup"
) -> RootrunError | None:
    from rootrun.app.drain import drive
    from rootrun.project.inbox import heed_stop
    from rootrun.terminal.progress import announce, watch

    gc.freeze()
    gc.set_threshold(5000)  # start-up is over, and a drain may last for days
    project.log.listeners.append(announce)
    tasks.start_soon(heed_stop, project, tasks.cancel_scope)
    return await drive(project, limits, watch=watch, **options)
