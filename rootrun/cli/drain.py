import gc
from functools import partial
from pathlib import Path

import typer

from rootrun.app.drain import DrainOptions, run_drain
from rootrun.cli.common import Budget, ConfigFile, GraphFile, Jobs
from rootrun.cli.serve import Port, beside
from rootrun.cli.signals import until_signal
from rootrun.errors import Interrupted
from rootrun.events import DrainStarted, Event
from rootrun.git.repo import Repo
from rootrun.project.clean import remove_idle_worktrees
from rootrun.project.node_names import find_node_or_parent
from rootrun.project.project import Project
from rootrun.project.run_lock import exclusive
from rootrun.project.status import read_status
from rootrun.project.tasks import saved_task
from rootrun.terminal import progress, say
from rootrun.terminal.status import summary

_WRITES = "Allow changes only here, as a path from the repository's root. Repeatable."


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
    only: list[str] = typer.Option([], metavar="NODE", help="Run only this node and its deps. Repeatable."),
) -> None:
    project = Project(graph, config, to_run=True)
    only = [find_node_or_parent(project, name) for name in only]
    with beside(project, serve, port):
        options = DrainOptions(jobs, budget, fresh, wait, onto, cluster, only)
        raise typer.Exit(drain_in_terminal(project, options))


def do(
    text: str = typer.Argument(metavar="TEXT", help="What to do. Put -- before it if it starts with a dash."),
    name: str | None = typer.Option(None, "--name", metavar="NAME", help="By default, made from the text."),
    writes: list[str] = typer.Option([], metavar="PATH", help=_WRITES),
    budget: Budget = None,
    fresh: bool = typer.Option(False, "--fresh", help="Start over, and keep a backup of the branch."),
    wait: bool = typer.Option(False, "--wait", help="Sleep through a usage limit or an outage."),
    config: ConfigFile = None,
) -> None:
    with saved_task(repo := Repo(Path.cwd()), text, name, writes, fresh) as file:
        project = Project(file, config, to_run=True)
        done_before = not fresh and read_status(project).done
        project.log.listeners.append(partial(_introduce, project))
        code = drain_in_terminal(project, DrainOptions(budget_usd=budget, fresh=fresh, wait=wait))
    remove_idle_worktrees(repo, project.graph.name)  # or each small task would leave a checkout behind
    if done_before:
        say("This task has run before, so nothing was done. To do it again, add --fresh.", "yellow")
    raise typer.Exit(code)


def _introduce(project: Project, event: Event) -> None:
    if isinstance(event, DrainStarted):
        say(f"The run is called {project.graph.name}, and its branch is {project.branch.name}.", "bold")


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
    assert project.log.state.ended
    return project.log.state.ended.exit_code
