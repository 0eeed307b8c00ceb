from pathlib import Path
from typing import Annotated

import typer

from rootrun.cli.check import describe
from rootrun.cli.common import Budget, ConfigFile
from rootrun.cli.plan import planning
from rootrun.errors import RootrunError


def graph(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="A plan, or a spec-kit tasks.md.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="By default, beside the plan.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    budget: Budget = None,
    config: ConfigFile = None,
) -> None:
    """Turn a plan into a graph."""
    import anyio

    from rootrun.planning.graphing import read_source, write_graph
    from rootrun.project.project import Project
    from rootrun.terminal import say

    source, target = read_source(plan), output or plan.with_suffix(".yaml")
    if target.exists() and (not force or target.is_dir() or target.samefile(plan)):
        raise RootrunError(
            f"{target} exists.", "Name another file with -o, or replace an old graph with --force."
        )
    with planning(config, budget) as planner:
        say("Writing the graph.", "bold")
        anyio.run(write_graph, planner, source, target)
    say(f"Wrote {target}, which covers all of: {', '.join(source.items)}.\n")
    describe(project := Project(target, config, to_run=True))
    say(f"\nNext: {project.command('drain')}", "bold")
