"""Recording a person's answer to a node, with any edits that they have made in its worktree."""

from typing import Literal

from rootrun import events as ev
from rootrun.errors import RootrunError
from rootrun.git.merging import HOW_TO_RESOLVE
from rootrun.project.project import Project
from rootrun.workspace.pool import Pool

Action = Literal["retry", "guide", "accept", "skip"]


async def record_answer(project: Project, id: str, action: Action, guidance: str = "") -> None:
    work, conflicts = await save_edits(project, id), project.log.state.nodes[id].attempt.conflicts
    if action == "accept" and work and (left := project.repo.marked(work, conflicts)):
        cause = f"Conflicts remain in the node's worktree, in {', '.join(left)}."
        raise RootrunError(cause, HOW_TO_RESOLVE)
    project.log.append(ev.Resolved(id, action, guidance, project.spec_in_file(id), work or ""))


async def save_edits(project: Project, id: str) -> str | None:
    """No drain touches the worktree of a node that waits for a person, so their edits can be saved now."""
    await Pool(project.repo, project.graph.name).save(project.work_ref(id))
    return project.repo.ref(project.work_ref(id))
