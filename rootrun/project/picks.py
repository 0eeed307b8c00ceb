"""A branch's commits as a replay sees them: whose each one is, and which of them may be rewritten."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

from rootrun.git import walks
from rootrun.git.branch import Landing
from rootrun.graph.nodes import Graph
from rootrun.project.project import Project
from rootrun.record.state import RunState

_MERGED = "its commit {} is merged already, or a merged branch is built on it"
_MAIN_BRANCHES = ("heads/main", "heads/master", "remotes/origin/HEAD", "remotes/origin/main")


@dataclass(frozen=True)
class Pick:
    commit: str
    node: str | None  # None for a commit that is not a single node's, such as a person's or a squash
    nodes: frozenset[str]  # all whose work it holds

    def is_dropped(self, dropped: Container[str]) -> bool:
        """A commit goes only if it is some node's, and every node that it holds is dropped."""
        return bool(self.nodes) and all(id in dropped for id in self.nodes)


def picks_of(project: Project, commits: Iterable[str], landed: Mapping[str, Landing] = {}) -> list[Pick]:
    """For a commit without trailers, `landed` says whose it is, and otherwise the log does."""
    holds: dict[str, dict[str, bool]] = {}
    for id in project.graph.nodes:
        if found := landed.get(id) or project.log.state.nodes[id].last_landed:
            holds.setdefault(found.commit, {})[id] = found.inside
        for commit in landed[id].unnamed if id in landed else ():
            holds.setdefault(commit, {})[id] = True  # it is replayed as it is

    def pick(commit: str) -> Pick:
        named, inside = {found["Node"] for found in project.branch.trailers(commit)}, holds.get(commit, {})
        id, *others = {*named, *inside} or [""]
        alone = not others and id in project.graph.nodes and not inside.get(id)
        return Pick(commit, id if alone else None, frozenset({*named, *inside}))

    return list(map(pick, commits))


def remaining_picks(project: Project) -> list[Pick]:
    """The part of the stored plan that is not on the branch yet."""
    stored, tip = project.log.state.carrying, project.tip()
    if not stored or not stored.commits or not tip:
        return []
    commits = [commit for commit in stored.commits if commit in project.repo.objects]
    there = walks.with_parents(project.repo, tip, stored.onto)
    return picks_of(project, project.branch.absent(commits, there))


def dropped_nodes(graph: Graph, state: RunState) -> dict[str, str]:
    """Each node whose commits are not wanted, with the dropped node that is the cause.

    Skipping a node while its commit is being replayed drops it too.
    """
    records = state.nodes.items()
    ids = (id for id, record in records if record.dropped or (record.skipped and record.attempt.carried))
    return graph.with_dependants(id for id in ids if id in graph.nodes)


class Rewritable:
    """The newest commits of the branch, as far back as no main branch has merged them."""

    def __init__(self, project: Project, tip: str | None, landed: Mapping[str, Landing]) -> None:
        repo, named = project.repo, project.graph.base
        names = [*_MAIN_BRANCHES, *([f"heads/{named}", f"remotes/{named}"] if named else [])]
        others = walks.tips(repo, (f"refs/{name}" for name in names), but=project.branch.name)
        bases = filter(None, [project.base(), project.log.state.onto, *others])
        commits = walks.first_parents(repo, tip, *bases) if tip else []
        self.picks = {pick.commit: pick for pick in picks_of(project, commits, landed)}  # oldest first
        self._landed = landed

    def why_not_replace(self, id: str) -> str | None:
        commit = self._landed[id].commit
        if commit not in self.picks:
            return _MERGED.format(commit[:10])
        return None if self.picks[commit].node == id else f"commit {commit[:10]} holds other work as well"

    def why_not_drop(self, id: str, dropped: Container[str]) -> str | None:
        """A commit that several nodes share can go if all of them do."""
        landing = self._landed[id]
        for commit in (*landing.unnamed, landing.first, landing.commit):
            if commit not in self.picks:
                return _MERGED.format(commit[:10])
        for pick in (pick for pick in self.picks.values() if id in pick.nodes):
            if landing.unnamed.get(pick.commit, landing.inside) or not all(
                other in dropped for other in pick.nodes
            ):
                return f"commit {pick.commit[:10]} holds other work as well"
        return None
