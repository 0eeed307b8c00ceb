"""A person's answer to an escalation. It goes into the log, where the running or the next drain finds it."""

from typing import Literal

from rootrun.errors import NeedsPerson, RootrunError
from rootrun.events import Resolved
from rootrun.git.worktrees import Pool
from rootrun.run.project import Project
from rootrun.run.status import look
from rootrun.workspace.local import snapshot


async def resolve(
    project: Project, id: str, action: Literal["guide", "accept", "skip"], guidance: str = ""
) -> None:
    state, record = look(project).nodes[project.known(id)].state, project.log.state.nodes[id]
    if state != "escalated" and not (state == "skipped" and record.skipped):
        hint = "`rootrun status` shows which nodes need you."
        raise RootrunError(f"Node '{id}' is {state}, so there is nothing to answer.", hint)
    # No drain touches the worktree of a node that is set aside, so the person's edits can be saved now.
    tree = Pool(project.repo, project.graph.name).held_by(project.work_ref(id))
    if tree and tree.label.work:
        try:
            await snapshot(tree)
        except NeedsPerson as trouble:
            raise RootrunError(str(trouble)) from None
    project.log.append(Resolved(id, action, guidance))
