"""Working what colleagues have pushed into the list of the commits that the run's branch is to have."""

from collections.abc import Collection

from rootrun.errors import Undecided
from rootrun.forge.remote_run import RemoteRun
from rootrun.git import walks
from rootrun.git.copies import Copies
from rootrun.project.project import Project


class Pushes:
    def __init__(self, run: RemoteRun, wanted: list[str]) -> None:
        self.wanted = list(wanted)
        self.to_redo: set[str] = set()  # the nodes whose revisions have given way to a colleague's commit
        self._run, self._project, self._repo = run, run.project, run.repo
        self._copies = Copies(run.project.branch, run.project.config.merge)

    def take(self, head: str, new: Collection[str], pushed: str | None, below: str | None) -> None:
        """A branch that rootrun left at `pushed` is now at `head`. In a stack, it is based on `below`."""
        repo, wanted = self._repo, self.wanted
        published = self._run.own_commits(pushed) if pushed else []
        # If the push was forced, these were rebased, amended or taken off.
        gone = {self._identity(commit): commit for commit in published if not repo.contains(head, commit)}
        for commit in (commit for commit in new if commit in wanted and self._identity(commit) not in gone):
            wanted.remove(commit)  # a kill has left it at the end of a plan
        place = self._place_after(published) if pushed else len(wanted)
        for commit in self._run.own_commits(head):
            old, mine = gone.pop(self._identity(commit), None), self._counterpart(commit)
            if commit not in new or commit in wanted or (old and not mine):
                continue
            if mine and (old or self._project.branch.trailers(commit)):
                if mine == old or not self._is_same(commit, old or mine):
                    self._give_way(mine, old, commit)
            else:
                parents = walks.parents(repo, commit)
                place = max(map(wanted.index, parents)) + 1 if set(parents) <= set(wanted) else place
                wanted.insert(place, commit)
                place += 1
        self.take_off([commit for commit in gone.values() if not (below and repo.contains(below, commit))])

    def take_off(self, commits: Collection[str]) -> None:
        """A person's commit goes even if it has been replayed here since. A node's may have been revised."""
        pairs = ((c, self._counterpart(c)) for c in commits if not self._project.branch.trailers(c))
        unwanted = {*commits, *(mine for commit, mine in pairs if mine and self._is_same(commit, mine))}
        self.wanted = [commit for commit in self.wanted if commit not in unwanted]

    def _give_way(self, mine: str, published: str | None, theirs: str) -> None:
        project, manifest = self._project, self._run.manifest
        if manifest and published and mine != published and not self._is_same(mine, published):
            nodes = {found["Node"] for found in project.branch.trailers(mine)}
            if not any(asked.node in nodes for asked in project.log.state.publication.unpushed):
                cause = f"Commit {published[:10]} was amended both here, as {mine[:10]}, and on the remote."
                back = f"git branch -f {project.branch.name} {manifest.tip[:12]}"
                raise Undecided(cause, f"Go back with `{back}`, sync, and make your change again.")
            self.to_redo |= nodes
        self.wanted[self.wanted.index(mine)] = theirs

    def _place_after(self, published: list[str]) -> int:
        known = set(map(self._identity, published))
        return max(
            (n + 1 for n, commit in enumerate(self.wanted) if self._identity(commit) in known), default=0
        )

    def _counterpart(self, commit: str) -> str | None:
        return next((c for c in reversed(self.wanted) if self._identity(c) == self._identity(commit)), None)

    def _identity(self, commit: str) -> tuple[object, ...]:
        return identity(self._project, commit)

    def _is_same(self, one: str, other: str) -> bool:
        return self._copies.holds(one, other) and self._copies.holds(other, one)


def identity(project: Project, commit: str) -> tuple[object, ...]:
    """What a commit keeps when it is replayed, rebased, revised or amended."""
    written = walks.authorship(project.repo, commit)
    if len(named := project.branch.trailers(commit)) == 1:
        return *written, named[0]["Node"], named[0].get("Follows")
    return *written, project.repo.message(commit).partition("\n")[0]
