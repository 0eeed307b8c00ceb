import gc
from functools import partial

import typer

from rootrun.app.drain import DrainOptions, run_drain
from rootrun.cli.common import Budget, ConfigFile, GraphFile, Jobs
from rootrun.cli.serve import Port, beside
from rootrun.cli.signals import until_signal
from rootrun.errors import Interrupted, Undecided
from rootrun.project.project import Project
from rootrun.project.run_lock import exclusive
from rootrun.project.status import read_status
from rootrun.terminal import progress, say
from rootrun.terminal.status import summary


def drain(
    graph: GraphFile,
    jobs: Jobs = None,
    budget: Budget = None,
    fresh: bool = typer.Option(False, "--fresh", help="Start over, and keep a backup of the branch."),
    wait: bool = typer.Option(False, "--wait", help="Sleep through a usage limit or an outage."),
    onto: str | None = typer.Option(None, metavar="REF", help="Replay the commits on this new base."),
    cluster: str | None = typer.Option(None, metavar="WHERE", help="local:N, or a Dask scheduler's address."),
    serve: bool = typer.Option(False, "--serve", help="Serve the browser page during the drain."),
    port: Port = None,
    config: ConfigFile = None,
) -> None:
    project = Project(graph, config, to_run=True)
    with beside(project, serve, port):
        raise typer.Exit(drain_in_terminal(project, DrainOptions(jobs, budget, fresh, wait, onto, cluster)))


def drain_in_terminal(project: Project, options: DrainOptions) -> int:
    """Show the drain's progress and then its summary, and return the exit code."""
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
    summary(project, status)
    if isinstance(error, Interrupted):
        say(f"Interrupted. The work is saved, and `{project.command('drain')}` continues it.", "yellow")
        return error.exit_code
    if error:
        raise error
    if (ended := project.log.state.ended) and ended.exit_code == 0 and (stale := status.having("stale")):
        lead = "The branch changed during the drain, so the next one will follow up"
        say(f"{lead}: {', '.join(stale)}.", "yellow")
        return 0
    return 0 if status.done else Undecided.exit_code
