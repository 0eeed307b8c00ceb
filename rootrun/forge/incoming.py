"""Bringing merges, colleagues' commits and a moved base into the run's branch, as one replay."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from rootrun import events as ev
from rootrun.base.text import plural
from rootrun.errors import Undecided
from rootrun.forge import Pull
from rootrun.forge.manifest import PublishedPart
from rootrun.forge.publish import Outcome
from rootrun.forge.remote_run import RemoteRun
from rootrun.git import walks
from rootrun.git.branch import Landing
from rootrun.git.copies import Copies
from rootrun.project.found_commits import record_found_commit
from rootrun.project.picks import picks_of
from rootrun.project.project import Project
from rootrun.project.replay_plan import start_replay
from rootrun.project.staleness import read_branch_state


class Incoming:
    """It edits the list of the commits that the branch is to have, and then starts a replay of that list."""

    def __init__(self, run: RemoteRun, outcome: Outcome) -> None:
        self._run, self._outcome, self._project, self._repo = run, outcome, run.project, run.repo
        self._branch, self._copies = (
            read_branch_state(run.project),
            Copies(run.project.branch, run.project.config.merge),
        )
        self._tip = str(self._branch.tip)
        self._wanted = [*run.own_commits(self._tip), *(pick.commit for pick in self._branch.picks)]
        self._to_redo: set[str] = set()

    async def take_in(self) -> None:
        """The marks that something has been taken in come last, so after a kill all of this is done again."""
        run, merged = self._run, self._run.newly_merged()
        for pull in merged:
            await run.fetch_merged(pull)
            self._outcome.changes.append(f"{pull.url} was merged into {pull.base}.")
        if merged:
            await run.fetch_base()  # the merge may have come since it was fetched
        known = [pull.head for pull in merged if pull.head in self._repo.objects]
        holders = self._find_merged([pull for pull in merged if pull.head in known])
        known += [
            pull.merge_commit for pull in merged if pull.merge_commit and pull.base != run.settings.base
        ]
        before = list(self._wanted)
        self._wanted = [commit for commit in before if commit not in holders]
        heads = self._take_pushes([pull for pull in merged if pull.head in known], known)
        plan = self._plan()
        if plan:
            self._project.branch.refuse_if_checked_out()
        self._record_merged(before, holders)
        ask_again(self._project, self._to_redo)
        if plan:
            self._start(plan)
        run.see(*heads, *filter(self._repo.objects.__contains__, known))
        for pull in merged:
            run.track(pull, self._project.log.state.publication.pulls[pull.number].nodes)

    def _find_merged(self, pulls: Sequence[Pull]) -> dict[str, str]:
        """For each of the run's commits that the base has taken in, the commit there that holds it."""
        repo, base, project = self._repo, self._run.base_tip, self._project
        holders = {commit: commit for commit in self._wanted if repo.contains(base, commit)}
        if repo.contains(self._tip, base) and not pulls:
            return holders
        holders |= self._copies.find(
            [c for c in self._wanted if c not in holders and not walks.merged_by(repo, c)], base
        )
        # The forge's word stands, even if whoever merged the work has edited it.
        for pull in (pull for pull in pulls if pull.base == self._run.settings.base):
            there = walks.with_parents(
                repo, pull.head, *filter(None, [project.base(), project.log.state.onto])
            )
            made = pull.merge_commit if pull.merge_commit and pull.merge_commit in repo.objects else base
            holder = made if repo.contains(base, made) else base
            claimed = project.branch.claimed_copies(self._wanted, there)
            holders |= {
                c: holder
                for c in self._wanted
                if c not in holders and (c in claimed or repo.contains(pull.head, c))
            }
        return holders

    def _record_merged(self, before: list[str], holders: dict[str, str]) -> None:
        """A squash loses the trailers, so the log has to say where each node's work now is."""
        project, commits = self._project, self._branch.commits
        left = {id for pick in picks_of(project, self._wanted, commits) for id in pick.nodes}
        newest = {
            id: p.commit for p in picks_of(project, before, commits) if p.commit in holders for id in p.nodes
        }
        for id, commit in newest.items():
            named = [found for found in project.branch.trailers(commit) if found["Node"] == id]
            landing = (
                Landing(commit, named[-1]["Spec"], named[-1].get("Reads", "")) if named else commits.get(id)
            )
            if landing and id in commits and commits[id].commit == commit:
                landing = commits[id]
            # A node that has begun a follow-up goes on with it.
            following = (record := project.log.state.nodes[id]).attempt.stale and not record.landed
            if landing and id not in left and not following:
                stop_work(project, id)
                record_found_commit(project, id, replace(landing, commit=holders[commit], inside=True))

    def _take_pushes(self, merged: Sequence[Pull], known: list[str]) -> list[str]:
        """Returns the heads of the remote's branches, whose commits have now all been considered."""
        run, heads = self._run, list[str]()
        parts = list(run.manifest.parts) if run.manifest else []
        if all(part.branch != self._project.branch.name for part in parts):
            parts.append(
                PublishedPart(self._project.branch.name, run.manifest.tip if run.manifest else self._tip, [])
            )
        for part in parts:
            if head := run.head(part.branch):
                if new := [c for c in run.unseen(head, *known, *heads) if c not in self._wanted]:
                    self._take_push(part, head, new)
                    self._outcome.changes.append(f"Took in {plural(len(new), 'commit')} from {part.branch}.")
                heads.append(head)
        return heads

    def _take_push(self, part: PublishedPart, head: str, new: list[str]) -> None:
        repo, wanted, line = self._repo, self._wanted, self._run.own_commits(head)
        published = self._run.own_commits(part.head) if self._run.manifest else []
        # If the push was forced, these were rebased, amended or taken off.
        gone = {self._identity(c): c for c in published if not repo.contains(head, c)}
        place = self._place_after(published) if self._run.manifest else len(wanted)
        for commit in line:
            old, mine = gone.pop(identity := self._identity(commit), None), self._counterpart(commit)
            if commit not in new or (old and not mine):
                continue
            if mine and (old or isinstance(identity[0], str)):
                if mine == old or not self._is_same(commit, old or mine):
                    self._give_way(mine, old, commit)
            else:
                place = wanted.index(repo.parent(commit)) + 1 if repo.parent(commit) in wanted else place
                wanted.insert(place, commit)
                place += 1
        self._wanted = [commit for commit in wanted if commit not in gone.values()]

    def _give_way(self, mine: str, published: str | None, theirs: str) -> None:
        """A colleague's version of a commit replaces this clone's, whose revisions are then made again."""
        if published and mine != published and not self._is_same(mine, published):
            nodes = {found["Node"] for found in self._project.branch.trailers(mine)}
            if not any(asked.node in nodes for asked in self._project.log.state.publication.unpushed):
                cause = f"Commit {published[:10]} was amended both here, as {mine[:10]}, and on the remote."
                back = f"git branch -f {self._project.branch.name} {self._published_tip()}"
                raise Undecided(cause, f"Go back with `{back}`, sync, and make your change again.")
            self._to_redo |= nodes
        self._wanted[self._wanted.index(mine)] = theirs

    def _published_tip(self) -> str:
        return self._run.manifest.tip[:12] if self._run.manifest else ""

    def _place_after(self, published: list[str]) -> int:
        identities = set(map(self._identity, published))
        return max((n + 1 for n, c in enumerate(self._wanted) if self._identity(c) in identities), default=0)

    def _counterpart(self, commit: str) -> str | None:
        return next((c for c in reversed(self._wanted) if self._identity(c) == self._identity(commit)), None)

    def _identity(self, commit: str) -> tuple[object, ...]:
        return identity(self._project, commit)

    def _is_same(self, one: str, other: str) -> bool:
        return self._copies.holds(one, other) and self._copies.holds(other, one)

    def _plan(self) -> ev.Carrying | None:
        """The commits that already stand in a row on the base stay as they are. The rest are replayed."""
        repo, base, rest = self._repo, self._run.base_tip, list(self._wanted)
        onto = repo.parent(rest[0]) if rest and repo.contains(base, repo.parent(rest[0])) else base
        while rest and repo.parent(rest[0]) == onto and not self._is_being_replayed(rest[0]):
            onto = rest.pop(0)
        if not repo.contains(onto, base):
            onto, rest = base, self._wanted
        rest = [c for c in rest if not any(repo.contains(onto, other) for other in walks.merged_by(repo, c))]
        if (onto, rest) == (self._tip, [pick.commit for pick in self._branch.picks]):
            return None
        return ev.Carrying(onto, rest, in_place=onto != base)

    def _is_being_replayed(self, commit: str) -> bool:
        return any(pick.commit == commit for pick in self._branch.picks)

    def _start(self, plan: ev.Carrying) -> None:
        project, base = self._project, self._run.base_tip
        if not self._repo.contains(self._tip, base):
            self._outcome.changes.append(f"Moving the run onto {self._run.settings.base}, at {base[:10]}.")
            if plan.in_place:  # an empty plan, which only says what the base now is
                project.log.append(ev.Carrying(base, []))
        start_replay(project, plan, self._branch)


def identity(project: Project, commit: str) -> tuple[object, ...]:
    """What a commit keeps when it is replayed, rebased, revised or amended."""
    if len(named := project.branch.trailers(commit)) == 1:
        return (
            named[0]["Node"],
            named[0]["Spec"],
            named[0].get("Follows"),
            *walks.authorship(project.repo, commit),
        )
    return *walks.authorship(project.repo, commit), project.repo.message(commit).partition("\n")[0]


def stop_work(project: Project, id: str) -> None:
    """A killed drain leaves its nodes at work, and a node cannot land from there."""
    if project.log.state.nodes[id].busy:
        project.log.append(ev.Entered(id, "pending"))


def ask_again(project: Project, nodes: Collection[str]) -> None:
    """These nodes' commits have given way to the remote's, which lack the revisions that were made here."""
    state = project.log.state
    for asked in dict.fromkeys(state.publication.unpushed):
        is_due = any(asked.text == standing.text for standing in state.nodes[asked.node].revisions)
        if asked.node in nodes and not is_due and asked.source not in state.publication.concluded:
            project.log.append(asked)
