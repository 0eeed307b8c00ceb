"""Recording that a node is to be revised, dropped or brought back. A drain does the work."""

from rootrun import events as ev
from rootrun.errors import RootrunError
from rootrun.project.answers import record_answer
from rootrun.project.found_commits import record_found_commit
from rootrun.project.node_names import find_node
from rootrun.project.picks import dropped_nodes
from rootrun.project.project import Project
from rootrun.project.staleness import read_branch_state, rewritable, was_given_up


async def revise(project: Project, name: str, text: str, follow_up: bool = False, source: str = "") -> None:
    id = find_node(project, name)
    project.refuse_if_branch_is_gone()
    await restore(project, id)
    branch, record = read_branch_state(project), project.log.state.nodes[id]
    if id in branch.commits and id not in branch.replaying and was_given_up(project, id, branch.commits[id]):
        record_found_commit(project, id, branch.commits[id])  # or this revision would be given up as well
    if (record.escalation or record.skipped) and id not in branch.landed:
        return await record_answer(project, id, "guide", text)
    follow_up |= id in branch.questions
    if id in branch.commits and id not in branch.replaying:
        follow_up |= bool(rewritable(project, branch).why_not_replace(id))
    since = branch.landed[id].commit if id in branch.landed else project.repo.ref(project.work_ref(id))
    project.log.append(ev.Revised(id, text, follow_up, since or record.commit or "", source))


async def restore(project: Project, id: str) -> None:
    """A node cannot come back without the nodes that it depends on."""
    project.log.refresh()
    for other in (*project.graph.ancestors(id), id):
        if (record := project.log.state.nodes[other]).dropped:
            project.log.append(ev.Restored(other))
        if record.skipped and other != id:
            await record_answer(project, other, "retry")


def drop(project: Project, name: str) -> None:
    project.log.refresh()
    project.refuse_if_branch_is_gone()
    ids = project.graph.members.get(name) or [find_node(project, name)]
    refuse_to_drop_what_must_stay(project, ids)
    for id in ids:
        project.log.append(ev.Dropped(id))


def refuse_to_drop_what_must_stay(project: Project, ids: list[str]) -> None:
    graph, branch = project.graph, read_branch_state(project)
    going = graph.with_dependants(ids)
    dropped, commits = going | dropped_nodes(graph, project.log.state), rewritable(project, branch)
    for id in going:
        if id in branch.commits and (why := commits.why_not_drop(id, dropped)):
            whose = f"Node '{id}'" if id in ids else f"Node '{id}', which depends on '{going[id]}',"
            hint = f'Undo it with a new commit: {project.command("revise", id)} "what to take out"'
            raise RootrunError(f"{whose} cannot be taken off the branch, because {why}.", hint)
    for pick in (pick for pick in branch.picks if pick.nodes & going.keys() and pick.nodes - dropped.keys()):
        cause = f"Commit {pick.commit[:10]} holds the work of {', '.join(sorted(pick.nodes))} together."
        raise RootrunError(cause, "Finish the replay, and then undo this node's part with `rootrun revise`.")
