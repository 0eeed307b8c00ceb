from typing import TYPE_CHECKING, Annotated

import typer

from rootrun.cli.common import ConfigFile, GraphFile, NodeId, open_project
from rootrun.errors import RootrunError
from rootrun.terminal import say

if TYPE_CHECKING:
    from rootrun.project.project import Project
    from rootrun.project.requests import Request
    from rootrun.project.status import Status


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
    from rootrun.project.requests import Action, Amend, Resolve

    flags: dict[Action, bool] = {"guide": guide is not None, "accept": accept, "skip": skip, "retry": retry}
    actions = [action for action, given in flags.items() if given]
    if len(actions) + amend != 1 or (guide is not None and not guide.strip()):
        hint = 'Pass --guide "what to do", --accept, --skip, --retry or --amend.'
        raise RootrunError("Give one answer.", hint)
    project = open_project(graph, config)
    status = _submit(project, Amend(node) if amend else Resolve(node, actions[0], guide or ""))
    if amend:
        say(f"{graph} is amended. The next drain acts on it: {project.command('drain')}")
    elif skip:
        say(f"Skipped: {', '.join(status.having('skipped'))}. Saved work is kept.")
    else:
        say(f"Your answer is recorded. {_next_step(project, status)}")


def approve(
    graph: GraphFile,
    node: NodeId,
    fingerprint: Annotated[
        str | None, typer.Argument(metavar="[FINGERPRINT]", help="The fingerprint of the diff that you read.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Approve the diff that a node now holds, and no other."""
    from rootrun.project.requests import Approve

    status = _submit(project := open_project(graph, config), Approve(node, fingerprint))
    say(f"Approved the diff {status.nodes[node].record.attempt.approved}. {_next_step(project, status)}")


def _submit(project: "Project", request: "Request") -> "Status":
    import anyio

    from rootrun.project.requests import submit
    from rootrun.project.status import read_status

    anyio.run(submit, project, request)
    return read_status(project)


def _next_step(project: "Project", status: "Status") -> str:
    return (
        "The running drain will act on it."
        if status.running
        else f"Continue with: {project.command('drain')}"
    )
