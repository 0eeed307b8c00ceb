"""Which commits `drain --onto` puts on the new base. The log stores the plan, and drain/replay.py runs it."""

from dataclasses import dataclass

from rootrun.errors import RootrunError
from rootrun.git.merging import Merger
from rootrun.project.project import Project


@dataclass(frozen=True)
class Pick:
    commit: str
    node: str | None  # None for a commit that is not a single node's, such as a person's or a squash


@dataclass(frozen=True)
class ReplayPlan:
    onto: str
    picks: list[Pick]  # oldest first


def plan_replay(project: Project, base: str, tip: str, onto: str) -> ReplayPlan:
    """Pick the commits that the new base lacks. It may have some of them already, rebased or squashed."""
    repo, earlier = project.repo, project.log.state.carrying
    ours = repo.own_commits(tip, base, onto, *([earlier.onto] if earlier else []))
    ours += [pick.commit for pick in remaining_picks(project)]
    commits = project.branch.absent(ours, repo.own_commits(onto, tip))
    paths = [path for commit in commits for path in repo.changed(commit)]
    if len(set(paths)) < len(paths):  # replayed on top of their own result, these would conflict
        whole = repo.snapshot(repo.tree(tip), repo.parent(commits[0]))
        if repo.changed(whole) and not repo.changed(Merger(repo, {}).move(whole, onto)[0]):
            cause = "The new base has all of this run's changes, squashed without their trailers."
            raise RootrunError(cause, "Take the landed nodes out of the graph, and start over with --fresh.")
    return ReplayPlan(onto, _picks(project, commits))


def remaining_picks(project: Project) -> list[Pick]:
    """The part of the stored plan that is not on the branch yet."""
    stored, tip = project.log.state.carrying, project.tip()
    if not stored or not stored.commits or not tip:
        return []
    return _picks(project, project.branch.absent(stored.commits, project.repo.own_commits(tip, stored.onto)))


def _picks(project: Project, commits: list[str]) -> list[Pick]:
    def node_of(commit: str) -> str | None:
        ids = [found["Node"] for found in project.branch.trailers(commit)]
        return ids[0] if len(ids) == 1 and ids[0] in project.graph.nodes else None

    return [Pick(commit, node_of(commit)) for commit in commits]
