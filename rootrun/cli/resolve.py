from typing import Annotated

import typer

from rootrun.cli.common import ConfigFile, GraphFile, NodeId
from rootrun.errors import RootrunError


def resolve(
    graph: GraphFile,
    node: NodeId,
    guide: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Buy another round, with guidance.")
    ] = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Send its worktree to the hook as it stands.")
    ] = False,
    skip: Annotated[bool, typer.Option("--skip", help="Drop the node and its dependants.")] = False,
    retry: Annotated[
        bool, typer.Option("--retry", help="Run the step that failed again, once you have mended the cause.")
    ] = False,
    amend: Annotated[
        bool, typer.Option("--amend", help="Put the planner's amendment into the graph file.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Answer an escalation."""
    import anyio

    from rootrun.project import requests as answers
    from rootrun.project.project import Project
    from rootrun.project.status import read_status
    from rootrun.terminal import say

    if [guide is not None, accept, skip, retry, amend].count(True) != 1 or (
        guide is not None and not guide.strip()
    ):
        raise RootrunError(
            "Give one answer.", 'Pass --guide "what to do", --accept, --skip, --retry or --amend.'
        )
    project = Project(graph, config)
    if amend:
        answers.amend(project, node)
        return say(f"{graph} is amended. The next drain acts on it: {project.command('drain')}")
    anyio.run(
        answers.resolve,
        project,
        node,
        "accept" if accept else "skip" if skip else "retry" if retry else "guide",
        guide or "",
    )
    status = read_status(project)
    if skip:
        say(f"Skipped: {', '.join(status.having('skipped'))}. Saved work is kept.")
    elif status.running:
        say("Recorded. The running drain will act on it.")
    else:
        say(f"Recorded. Continue with: {project.command('drain')}")
