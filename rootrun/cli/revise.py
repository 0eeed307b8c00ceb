import anyio
import typer

from rootrun.cli.common import ConfigFile, GraphFile, NodeId, what_happens_next
from rootrun.project.node_names import find_node
from rootrun.project.project import Project
from rootrun.project.requests import Drop, Revise, submit
from rootrun.project.staleness import REVISED
from rootrun.project.status import NodeStatus, read_status
from rootrun.terminal import say


def revise(
    graph: GraphFile,
    node: NodeId,
    text: str = typer.Argument(metavar="TEXT", help="What should change."),
    follow_up: bool = typer.Option(False, "--follow-up", help="Add a commit, and keep the one that landed."),
    config: ConfigFile = None,
) -> None:
    project = Project(graph, config)
    id, before = find_node(project, node), read_status(project)
    anyio.run(submit, project, Revise(id, text, follow_up))
    status = read_status(project)
    gone = {*before.having("skipped"), *before.to_drop} - {*status.having("skipped"), *status.to_drop}
    if back := [other for other in status.nodes if other in gone]:
        say(f"Bringing back: {', '.join(back)}.")
    say(f"{_effect(id, before.nodes[id], follow_up)} {what_happens_next(project, status)}")


def drop(graph: GraphFile, node: NodeId, config: ConfigFile = None) -> None:
    project = Project(graph, config)
    ids = project.graph.members.get(node) or [find_node(project, node)]
    anyio.run(submit, project, Drop(node))
    status, going = read_status(project), project.graph.with_dependants(ids)
    others = [id for id in going if id not in ids]
    say(f"Dropped {', '.join(ids)}" + (f", with what depends on it: {', '.join(others)}." if others else "."))
    back = " && ".join(project.command("resolve", id, "--retry") for id in ids)
    say(f"The work is kept, and this brings it back: {back}")
    if status.to_drop:
        say(f"A drain must still take commits off the branch. {what_happens_next(project, status)}")


def _effect(id: str, node: NodeStatus, asked_for_follow_up: bool) -> str:
    record = node.record
    if not record.revisions or not (node.commit or record.landed or node.question):
        return f"The specialist of {id} will be told before the node can land."
    if record.revisions[-1].follow_up and not asked_for_follow_up:
        return f"{id} will get a follow-up commit, as its own is merged, shared with other work or undone."
    is_stale = node.state == "stale" and node.reason != REVISED
    if asked_for_follow_up or is_stale or (record.attempt.stale and not record.landed):
        return f"{id} will get a follow-up commit."
    return f"The commit of {id} will be replaced, and later commits will go through the hook again."
