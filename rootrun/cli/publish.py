import gc
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rootrun.app.pull_requests import WATCH_SECONDS, Sync, SyncOptions, open_project, run_publish
from rootrun.cli.common import Budget, ConfigFile, GraphFile, Jobs
from rootrun.cli.signals import until_signal
from rootrun.errors import Undecided
from rootrun.forge import Outcome
from rootrun.forge.remote_run import Choices
from rootrun.project.project import Project
from rootrun.project.status import read_status
from rootrun.terminal import progress, say
from rootrun.terminal.status import summary

Stack = Annotated[bool | None, typer.Option("--stack/--no-stack", help="One pull request for each node.")]
Draft = Annotated[bool | None, typer.Option("--draft/--no-draft", help="Open new pull requests as drafts.")]
RemoteName = Annotated[str | None, typer.Option("--remote", metavar="NAME", help="The remote to push to.")]
Base = Annotated[str | None, typer.Option("--base", metavar="BRANCH", help="The branch to merge into.")]


def publish(
    graph: GraphFile,
    stack: Stack = None,
    draft: Draft = None,
    remote: RemoteName = None,
    base: Base = None,
    dry_run: bool = typer.Option(False, "--dry-run", help="Say what would be done, and do none of it."),
    replace_closed: bool = typer.Option(False, "--replace-closed", help="Replace closed pull requests."),
    config: ConfigFile = None,
) -> None:
    project, outcome = Project(graph, config, to_run=True), Outcome()
    choices = Choices(remote, base, stack, draft)
    try:
        until_signal(partial(run_publish, project, choices, outcome, dry_run, replace_closed))
        if not outcome.changes:
            say("Nothing needed to change.")
            for pull in project.log.state.publication.pulls.values():
                say(f"{pull.url} ({pull.state})", indent=2)
    finally:
        _tell(set(), outcome)
    _finish(outcome, done=True)


def sync(
    graph: GraphFile,
    watch: bool = typer.Option(False, "--watch", help="Repeat until all is merged or closed."),
    every: float = typer.Option(
        WATCH_SECONDS, min=1, max=86_400, metavar="SECONDS", help="The pause for --watch."
    ),
    jobs: Jobs = None,
    budget: Budget = None,
    stack: Stack = None,
    draft: Draft = None,
    remote: RemoteName = None,
    base: Base = None,
    config: ConfigFile = None,
) -> None:
    gc.set_threshold(5000)  # start-up is over, and this may last for days
    project = until_signal(partial(open_project, graph, config, remote, Path.cwd()))
    options = SyncOptions(Choices(remote, base, stack, draft), jobs, budget, every if watch else None)
    tell = partial(_tell, set())
    if watch:
        say(f"Looking every {every:g} seconds, until all is merged or closed. Ctrl-C stops this.", "dim")
    work = Sync(project, options, tell, progress.announce, partial(progress.watch, project))
    try:
        until_signal(work.run)
    finally:
        if project.log.state.drain:
            say()
            summary(project, read_status(project))
    _finish(work.outcome, read_status(project).done)


def _tell(told: set[str], outcome: Outcome) -> None:
    """What stays true from one round to the next is said once."""
    for line in outcome.changes:
        say(line)
    for lines, lead, style in (
        (outcome.notes, "Note", "yellow"),
        (outcome.needs_you, "Needs you", "bold red"),
    ):
        for line in (line for line in lines if line not in told):
            say(f"{lead}: {line}", style)
            told.add(line)
    outcome.changes.clear()
    outcome.notes.clear()


def _finish(outcome: Outcome, done: bool) -> None:
    if outcome.needs_you or not done:
        raise typer.Exit(Undecided.exit_code)
