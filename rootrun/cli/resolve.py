import anyio
import typer

from rootrun.cli.common import ConfigFile, GraphFile, NodeId, what_happens_next
from rootrun.errors import RootrunError
from rootrun.project.answers import Action
from rootrun.project.node_names import find_node
from rootrun.project.project import Project
from rootrun.project.requests import Amend, Approve, Request, Resolve, submit
from rootrun.project.status import Status, read_status
from rootrun.terminal import say


def resolve(
    graph: GraphFile,
    node: NodeId,
    guide: str | None = typer.Option(None, metavar="TEXT", help="Give guidance for another round."),
    accept: bool = typer.Option(False, "--accept", help="Send its worktree to the hook as it stands."),
    skip: bool = typer.Option(False, "--skip", help="Drop the node and the nodes that depend on it."),
    retry: bool = typer.Option(False, "--retry", help="Run the failed step again, after you fix the cause."),
    amend: bool = typer.Option(False, "--amend", help="Write the planner's amendment into the graph."),
    config: ConfigFile = None,
) -> None:
    flags: dict[Action, bool] = {"guide": guide is not None, "accept": accept, "skip": skip, "retry": retry}
    actions = [action for action, given in flags.items() if given]
    if len(actions) + amend != 1 or (guide is not None and not guide.strip()):
        hint = 'Pass --guide "what to do", --accept, --skip, --retry or --amend.'
        raise RootrunError("Give one answer.", hint)
    project = Project(graph, config)
    node = find_node(project, node)
    status = _record(project, Amend(node) if amend else Resolve(node, actions[0], guide or ""))
    if amend:
        say(f"{project.graph.path} is amended. The next drain acts on it: {project.command('drain')}")
    elif skip and status.nodes[node].state == "landed" and node not in status.to_drop:
        say(f"The revision is withdrawn, and the commit of {node} stays as it is.")
    elif skip:
        say(f"Skipped: {', '.join([*status.having('skipped'), *status.to_drop])}. Saved work is kept.")
        if status.to_drop or status.to_replay:
            say(what_happens_next(project, status))
    else:
        say(f"Your answer is recorded. {what_happens_next(project, status)}")


def approve(
    graph: GraphFile,
    node: NodeId,
    fingerprint: str | None = typer.Argument(None, metavar="FINGERPRINT", help="Names the diff you read."),
    config: ConfigFile = None,
) -> None:
    node = find_node(project := Project(graph, config), node)
    status = _record(project, Approve(node, fingerprint))
    approved = status.nodes[node].record.attempt.approved
    say(f"Approved the diff {approved}. {what_happens_next(project, status)}")


def _record(project: Project, request: Request) -> Status:
    anyio.run(submit, project, request)
    return read_status(project)
