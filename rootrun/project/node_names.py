"""Where a command takes NODE, one of the branch's commits will do, as `git log` shows it."""

from rootrun.errors import RootrunError
from rootrun.project.picks import picks_of
from rootrun.project.project import Project
from rootrun.project.staleness import read_branch_state


def find_node_or_parent(project: Project, name: str) -> str:
    return name if name in project.graph.parents else find_node(project, name)


def find_node(project: Project, name: str) -> str:
    """An id comes before a commit of the same name. A commit that a replay has replaced still counts."""
    is_id = name in project.graph.nodes or name in project.graph.parents
    if is_id or "\0" in name or not (commit := project.repo.resolve(name)):
        return project.known(name)
    [pick] = picks_of(project, [commit], read_branch_state(project).commits)
    named = {found["Node"] for found in project.branch.trailers(commit)}
    if len(ids := sorted(named or pick.nodes)) == 1:
        return project.known(ids[0])
    if ids:
        raise RootrunError(f"Commit {commit[:10]} holds several nodes.", f"Name one of: {', '.join(ids)}.")
    hint = f"Name a node, or one of the nodes' commits in `git log {project.branch.name}`."
    raise RootrunError(f"Commit {commit[:10]} is not the work of a node of this run.", hint)
