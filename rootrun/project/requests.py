"""A person's answer to an escalation. It goes into the log, where the running or the next drain finds it."""

from typing import Literal

from rootrun.errors import NeedsPerson, RootrunError
from rootrun.events import Amended, Approved, Resolved
from rootrun.node.amendments import digest, proposal_file
from rootrun.project.project import Project
from rootrun.project.status import NodeStatus, read_status
from rootrun.workspace.local import snapshot
from rootrun.workspace.worktree import Pool


def choices(node: NodeStatus) -> list[str]:
    """The answers that are worth offering."""
    record = node.record
    if node.state != "escalated":
        return ["guide", "accept"] * (node.state == "skipped" and record.skipped)
    approval = bool(record.escalation and record.escalation.approval)
    amendment = bool(record.proposal and record.proposal.diff)
    retry = not record.attempt.upheld and not approval
    return ["approve"] * approval + ["amend"] * amendment + ["retry"] * retry + ["guide", "accept", "skip"]


async def resolve(
    project: Project, id: str, action: Literal["guide", "accept", "skip", "retry"], guidance: str = ""
) -> None:
    state, record = read_status(project).nodes[project.known(id)].state, project.log.state.nodes[id]
    if state != "escalated" and not (state == "skipped" and record.skipped):
        hint = "`rootrun status` shows which nodes need you."
        raise RootrunError(f"Node '{id}' is {state}, so there is nothing to answer.", hint)
    await _save(project, id)
    work = project.repo.ref(project.work_ref(id))
    if action == "accept" and work and (marked := project.repo.marked(work, record.attempt.conflicts)):
        raise RootrunError(
            f"Conflict markers remain in {', '.join(marked)}.", "Resolve them in its worktree first."
        )
    project.log.append(Resolved(id, action, guidance))


async def approve(project: Project, id: str, read: str | None = None) -> str:
    """`read` is the fingerprint of the diff that the person saw. Returns the one that is approved."""
    node = read_status(project).nodes[project.known(id)]
    if (
        node.state != "escalated"
        or not node.record.escalation
        or not (gated := node.record.escalation.approval)
    ):
        raise RootrunError(
            f"Node '{id}' is not waiting for approval.", "`rootrun status` shows what it needs."
        )
    await _save(project, id)
    if project.repo.fingerprint(str(project.repo.ref(project.work_ref(id)))) != gated:
        hint = (
            f"Send it to the hook with `{project.command('resolve', id, '--accept')}`, and approve it then."
        )
        raise RootrunError(f"The worktree of '{id}' has changed since the hook passed it.", hint)
    if read is not None and read != gated:
        raise RootrunError(
            f"Node '{id}' now holds another diff than that.", f"Read it: {project.command('show', id)}"
        )
    project.log.append(Approved(id, gated))
    return gated


def amend(project: Project, id: str) -> None:
    """Put the planner's amendment into the graph's file."""
    status, file = read_status(project), project.graph.path
    proposal, proposed = status.nodes[project.known(id)].record.proposal, proposal_file(project, id)
    if not proposal or not proposal.diff:
        raise RootrunError(
            f"Node '{id}' has no amendment to accept.", "`rootrun status` shows what it needs."
        )
    if digest(file, proposed) != proposal.digest:
        raise RootrunError(
            f"{file} has changed since the amendment was proposed.", f"Take what you want from {proposed}"
        )
    new = project.load(proposed).nodes
    for other in set(status.having("landed")) - project.graph.added.keys():
        if other not in new or new[other].spec != project.graph.nodes[other].spec:
            hint = f"Take what you want from {proposed}. An edited node goes stale, and gets a follow-up."
            raise RootrunError(f"The amendment changes '{other}', which has landed since.", hint)
    project.log.append(Amended(id))
    file.write_bytes(proposed.read_bytes())


async def _save(project: Project, id: str) -> None:
    """No drain touches the worktree of a node that is set aside, so the person's edits can be saved now."""
    tree = Pool(project.repo, project.graph.name).held_by(project.work_ref(id))
    if tree and tree.label.work:
        try:
            await snapshot(tree)
        except NeedsPerson as trouble:
            raise RootrunError(str(trouble)) from None
