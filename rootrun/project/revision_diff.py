"""A node's work as a person reads it, and what has changed in it."""

from rootrun.errors import RootrunError
from rootrun.git.merging import Merger
from rootrun.project.project import Project
from rootrun.project.status import NodeStatus, work_in_hand


def current_work(project: Project, id: str, node: NodeStatus) -> str | None:
    """The node's commit, or its work in hand. A dropped node still has the commit that was taken off."""
    removed = (commit for commit, ids in project.log.state.removed.items() if id in ids)
    kept = [commit for commit in removed if commit in project.repo.objects]
    return node.commit or node.work or work_in_hand(project, id) or (kept[-1] if kept else None)


def diff_since_revision(project: Project, id: str, node: NodeStatus) -> str:
    repo, since = project.repo, node.record.revised_from
    if since is None:
        raise RootrunError(f"Node '{id}' has not been revised.", "Leave out --since-revision.")
    if since and since not in repo.objects:
        raise RootrunError(
            f"Git no longer has the work of '{id}' from before its revision.", "Leave out --since-revision."
        )
    work = work_in_hand(project, id) or current_work(project, id, node)
    return readable_diff(project, work, since) if work else ""


def readable_diff(project: Project, work: str, since: str | None = None) -> str:
    """What the work changes, or how it differs from an earlier version of itself."""
    repo = project.repo
    if not since:
        return repo.compare(work).text(None, all_text=True)
    # The earlier work is put on the same parent, so that other nodes' changes do not show. Where that
    # conflicts, the two versions are compared as they are.
    earlier, conflicts = Merger(repo, project.config.merge).move(since, repo.parent(work))
    merged = repo.compare(work, earlier).text({*repo.changed(work, earlier)} - {*conflicts}, all_text=True)
    return merged + (repo.compare(work, since).text(conflicts, all_text=True) if conflicts else "")
