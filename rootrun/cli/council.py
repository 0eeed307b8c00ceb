import os

import anyio
import typer

from rootrun.cli.common import Budget, ConfigFile, GraphFile
from rootrun.errors import RootrunError
from rootrun.events import Overridden
from rootrun.git.program import git
from rootrun.planning.council import convene, stopped
from rootrun.planning.council_record import CouncilRecord
from rootrun.planning.session import COUNCIL_SUFFIX
from rootrun.project.project import Project
from rootrun.project.run_lock import exclusive
from rootrun.terminal import say
from rootrun.terminal.progress import announce
from rootrun.terminal.table import spending, usd


def council(
    graph: GraphFile,
    override: str | None = typer.Option(None, metavar="REASON", help="Let a stopped graph run, and say why."),
    budget: Budget = None,
    config: ConfigFile = None,
) -> None:
    project = Project(graph, config, to_run=True)
    with exclusive(project.repo, project.graph.name):
        record, spent = CouncilRecord(project), project.log.state.spend
        if override is None:
            if record.finished:
                say("The plan and the graph are unchanged, so the earlier verdict is reused.")
            for event in record.events:
                announce(event)
            record.log.listeners.append(announce)
            anyio.run(convene, project, record, project.config.limits.overridden(None, budget))
        elif not override.strip():
            raise RootrunError("An override needs a reason.", 'Pass --override "why it may go ahead".')
        elif not record.events or not record.stop:
            hint = f"`{project.command('council')}` shows where it stands."
            raise RootrunError("The council has not stopped this version of the graph.", hint)
        else:
            person = git(project.repo.root, "config", "user.name", check=False) or "a person"
            record.log.append(Overridden(person, override))
    file = (project.graph.plan_path or project.graph.path).with_suffix(COUNCIL_SUFFIX)
    file.write_text(record.minutes(), "utf-8")
    say(f"\nThe record is in {os.path.relpath(file)}")
    if project.log.state.spend > spent:
        say(spending(project.log.state, usd(project.log.state.spend - spent)))
    if record.stop:
        raise stopped(project, record)
    say(record.outcome, "bold green")
