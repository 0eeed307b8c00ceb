import gc
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from rootrun.cli.common import Budget, ConfigFile, GraphFile, Jobs, open_project
from rootrun.cli.serve import Port, beside
from rootrun.errors import Interrupted, Undecided

if TYPE_CHECKING:
    from rootrun.app.drain import DrainOptions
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
    from rootrun.app.drain import DrainOptions

    project = open_project(graph, config, to_run=True)
    with beside(project, serve, port):
        raise typer.Exit(drain_in_terminal(project, DrainOptions(jobs, budget, fresh, wait, onto, cluster)))


def drain_in_terminal(project: "Project", options: "DrainOptions") -> int:
    """Show the drain's progress and then its summary, and return the exit code."""
    from rootrun.app.drain import run_drain
    from rootrun.cli.signals import until_signal
    from rootrun.project.run_lock import exclusive
    from rootrun.project.status import read_status
    from rootrun.terminal import progress, report, say

    gc.freeze()
    gc.set_threshold(5000)  # start-up is over, and a drain may last for days
    project.log.listeners.append(progress.announce)
    with exclusive(project.repo, project.graph.name):
        try:
            error = until_signal(partial(run_drain, project, options, partial(progress.watch, project)))
        except Interrupted as interrupted:
            error = interrupted
    status = read_status(project)
    say()
    report.summary(project, status)
    if isinstance(error, Interrupted):
        say(f"Interrupted. The work is saved, and `{project.command('drain')}` continues it.", "yellow")
        return error.exit_code
    if error:
        raise error
    if (ended := project.log.state.ended) and ended.exit_code == 0 and (stale := status.having("stale")):
        say(
            f"The branch changed during the drain, so the next one will follow up: {', '.join(stale)}.",
            "yellow",
        )
        return 0
    return 0 if status.done else Undecided.exit_code
