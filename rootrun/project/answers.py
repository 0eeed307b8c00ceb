"""Recording a person's answer to a node, with any edits that they have made in its worktree."""

from typing import Literal

from rootrun import events as ev
from rootrun.errors import RootrunError
from rootrun.git.merging import HOW_TO_RESOLVE
from rootrun.project.project import Project
from rootrun.workspace.pool import Pool

Action = Literal["retry", "guide", "accept", "skip"]


async def record_answer(
    project: Project, id: str, action: Action, guidance: str = "", shown: str | None = None
) -> None:
    """`shown` is the snapshot that the person has read, if the answer is bound to one."""
    record = project.log.state.nodes[id]
    turn, conflicts, work = record.turn, record.attempt.conflicts, await save_edits(project, id)
    project.log.refresh()
    is_other_work = shown and work and project.repo.fingerprint(work) != project.repo.fingerprint(shown)
    if shown and (is_other_work or record.turn != turn):
        raise changed_since_read(id)
    if action == "accept" and work and (left := project.repo.marked(work, conflicts)):
        cause = f"Conflicts remain in the node's worktree, in {', '.join(left)}."
        raise RootrunError(cause, HOW_TO_RESOLVE)
    project.log.append(ev.Resolved(id, action, guidance, project.spec_in_file(id), work or ""))


def changed_since_read(id: str) -> RootrunError:
    cause = f"Node '{id}' has changed since you read it, so your answer was not recorded."
    return RootrunError(cause, "Read what has changed, and answer again.")


async def save_edits(project: Project, id: str) -> str | None:
    """No drain touches the worktree of a node that waits for a person, so their edits can be saved now."""
    await Pool(project.repo, project.graph.name).save(project.work_ref(id))
    return project.repo.ref(project.work_ref(id))
