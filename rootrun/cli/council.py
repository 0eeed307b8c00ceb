import os
from typing import Annotated

import typer

from rootrun.cli.common import Budget, ConfigFile, GraphFile
from rootrun.errors import RootrunError


def council(
    graph: GraphFile,
    override: Annotated[
        str | None, typer.Option(metavar="REASON", help="Lift the council's stop, and record why.")
    ] = None,
    budget: Budget = None,
    config: ConfigFile = None,
) -> None:
    """Have three judges say whether a graph meets the need."""
    import anyio

    from rootrun.events import Overridden
    from rootrun.git.program import git
    from rootrun.planning.council import convene, stopped
    from rootrun.planning.council_record import CouncilRecord
    from rootrun.planning.session import COUNCIL_SUFFIX
    from rootrun.project.project import Project
    from rootrun.project.run_lock import exclusive
    from rootrun.terminal import council as shown
    from rootrun.terminal import say
    from rootrun.terminal.table import spending, usd

    project = Project(graph, config, to_run=True)
    with exclusive(project.repo, project.graph.name):
        sitting, spent = CouncilRecord(project), project.log.state.spend
        if override is None:
            if sitting.finished:
                say("Issue, plan and graph are unchanged, so the council's verdict is reused.")
            for event in sitting.events:
                shown.announce(event)
            sitting.log.listeners.append(shown.announce)
            anyio.run(convene, project, sitting, project.config.limits.overridden(None, budget))
        elif not override.strip():
            raise RootrunError("An override needs a reason.", 'Pass --override "why it may go ahead".')
        elif not sitting.events or not sitting.stop:
            hint = f"`{project.command('council')}` shows where it stands."
            raise RootrunError("The council has not stopped this version of the graph.", hint)
        else:
            sitting.log.append(
                Overridden(git(project.repo.root, "config", "user.name", check=False) or "a person", override)
            )
    record = (project.graph.plan_path or graph).with_suffix(COUNCIL_SUFFIX)
    record.write_text(sitting.minutes(), "utf-8")
    say(f"\nThe record is in {os.path.relpath(record)}")
    if project.log.state.spend > spent:
        say(spending(project.log.state, usd(project.log.state.spend - spent)))
    if sitting.stop:
        raise stopped(project, sitting)
    say(sitting.outcome, "bold green")
