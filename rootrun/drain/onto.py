"""The start of `drain --onto`: choosing the commits and moving the branch. carrying.py follows."""

from rootrun.base.text import plural
from rootrun.errors import RootrunError
from rootrun.events import Carrying
from rootrun.git.merging import Merger
from rootrun.project.project import Project
from rootrun.project.staleness import read_branch_state, to_carry


def resolve_onto(project: Project, tip: str, name: str) -> str | None:
    """None if the branch is on it already, so that the same command continues."""
    if not (commit := project.repo.resolve(name)):
        raise RootrunError(f"--onto: '{name}' is not a commit.", "Name a branch, a tag or a commit.")
    if project.repo.contains(tip, commit):
        return None
    for id in read_branch_state(project).stale:
        dropped = any(project.log.state.nodes[n].skipped for n in (id, *project.graph.ancestors(id)))
        if project.repo.ref(project.work_ref(id)) and not dropped:
            hint = "Drain without --onto until it has landed, or skip it."
            raise RootrunError(
                f"Node '{id}' has an unfinished follow-up, which carrying would replace.", hint
            )
    return commit


def to_replay(project: Project, base: str, tip: str, onto: str) -> list[str]:
    """The commits that the new base lacks. It may have some already, rebased or squashed."""
    repo, earlier = project.repo, project.log.state.carrying
    ours = repo.own_commits(tip, base, onto, *([earlier.onto] if earlier else [])) + to_carry(project)
    commits = project.branch.absent(ours, repo.own_commits(onto, tip))
    paths = [path for commit in commits for path in repo.changed(commit)]
    if len(set(paths)) < len(paths):  # replayed over their own result, these would conflict
        whole = repo.snapshot(repo.tree(tip), repo.parent(commits[0]))
        if repo.changed(whole) and not repo.changed(Merger(repo, {}).move(whole, onto)[0]):
            hint = "Take the landed nodes out of the graph, and start over with --fresh."
            raise RootrunError(
                "The new base has all of this run's changes, squashed without their trailers.", hint
            )
    return commits


def uproot(project: Project, tip: str, onto: str, commits: list[str]) -> str:
    """In this order, a kill at any point leaves either the old branch or a carry that can go on."""
    repo, backup = project.repo, project.new_backup()
    repo.set_ref(backup, tip)
    project.log.append(Carrying(onto, commits))
    repo.set_ref(project.branch.ref, onto)
    return f"Carrying {plural(len(commits), 'commit')} onto {onto[:10]}. The old branch is kept as {backup}"
