"""Bringing merges, colleagues' commits and a moved base into the run's branch, as one replay."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from rootrun import events as ev
from rootrun.base.text import plural
from rootrun.forge import Outcome, Pull
from rootrun.forge.pushes import Pushes
from rootrun.forge.remote_run import RemoteRun
from rootrun.git import walks
from rootrun.git.branch import Landing
from rootrun.git.copies import Copies
from rootrun.git.merging import Merger
from rootrun.project.found_commits import record_found_commit
from rootrun.project.picks import picks_of
from rootrun.project.project import Project
from rootrun.project.replay_plan import start_replay
from rootrun.project.staleness import read_branch_state


class Incoming:
    """It edits the list of the commits that the branch is to have, and then starts a replay of that list."""

    def __init__(self, run: RemoteRun, outcome: Outcome) -> None:
        self._run, self._outcome, self._project, self._repo = run, outcome, run.project, run.repo
        self._branch = read_branch_state(run.project)
        self._tip, self._to_replay = str(self._branch.tip), [pick.commit for pick in self._branch.picks]

    async def take_in(self) -> None:
        """The marks that something has been taken in come last, so after a kill all of this is done again."""
        run, merged = self._run, self._run.newly_merged()
        for pull in merged:
            await run.fetch_merged(pull)
            self._outcome.changes.append(f"{pull.url} was merged into {pull.base}.")
        if merged:
            await run.fetch_base()  # the merge may have come since it was fetched
        fetched = [pull for pull in merged if pull.head in self._repo.objects]
        commits = [*run.own_commits(self._tip), *self._to_replay]
        holders = self._find_merged(commits, fetched)
        pushes = Pushes(run, [commit for commit in commits if commit not in holders])
        heads = self._take_pushes(pushes, fetched)
        base = run.base_tip if holders else self._base_for(pushes.wanted)
        if plan := self._plan(pushes.wanted, base):
            self._project.branch.refuse_if_checked_out()
        self._record_merged(commits, holders, pushes.wanted)
        ask_again(self._project, pushes.to_redo)
        self._start(plan, base, bool(merged))
        run.see(*heads)
        for pull in merged:
            run.track(pull, self._project.log.state.publication.pulls[pull.number].nodes)

    def _find_merged(self, commits: list[str], pulls: Sequence[Pull]) -> dict[str, str]:
        """For each of the run's commits that the base has taken in, the commit there that holds it."""
        repo, base, project = self._repo, self._run.base_tip, self._project
        holders = {commit: commit for commit in commits if repo.contains(base, commit)}
        if not repo.contains(self._tip, base):
            plain = [
                commit for commit in commits if commit not in holders and not walks.merged_by(repo, commit)
            ]
            holders |= Copies(project.branch, project.config.merge).find(plain, base)
        # The forge's word stands, even if whoever merged the work has edited it.
        for pull in (pull for pull in pulls if pull.base == self._run.settings.base):
            there = walks.with_parents(
                repo, pull.head, *filter(None, [project.base(), project.log.state.onto])
            )
            claimed, made = project.branch.claimed_copies(commits, there), pull.merge_commit
            holder = made if made and made in repo.objects and repo.contains(base, made) else base
            own = (commit for commit in commits if commit in claimed or repo.contains(pull.head, commit))
            holders = dict.fromkeys(own, holder) | holders
        return holders

    def _record_merged(self, before: list[str], holders: dict[str, str], wanted: list[str]) -> None:
        """A squash loses the trailers, so the log has to say where each node's work now is."""
        project, commits = self._project, self._branch.commits
        left = {id for pick in picks_of(project, wanted, commits) for id in pick.nodes}
        merged = (pick for pick in picks_of(project, before, commits) if pick.commit in holders)
        for id, commit in {id: pick.commit for pick in merged for id in pick.nodes - left}.items():
            landing, record = commits.get(id), project.log.state.nodes[id]
            named = [found for found in project.branch.trailers(commit) if found["Node"] == id]
            if named and not (landing and landing.commit == commit):  # it is waiting to be replayed
                landing = Landing(commit, named[-1]["Spec"], named[-1].get("Reads", ""))
            if landing and (record.landed or not record.attempt.stale):  # a follow-up that has begun goes on
                stop_work(project, id)
                record_found_commit(project, id, replace(landing, commit=holders[commit], inside=True))

    def _take_pushes(self, pushes: Pushes, merged: Sequence[Pull]) -> list[str]:
        """Returns the heads on the remote whose commits have now all been considered."""
        run, repo, name = self._run, self._repo, self._project.branch.name
        known, below = [pull.head for pull in merged], None
        # Merging a part of a stack into the one below it makes a commit that brings nothing new.
        inner = [pull for pull in merged if pull.base != run.settings.base]
        trees, made = {repo.tree(pull.head) for pull in inner}, {pull.merge_commit for pull in inner}
        for branch, commit in run.pushed().items():
            if head := run.head(branch):
                unseen = run.unseen(head, *known)
                pushes.take_off(run.taken_off(branch))
                if new := [c for c in unseen if c not in made and repo.tree(c) not in trees]:
                    pushes.take(head, new, commit, None if branch == name else below)
                    self._outcome.changes.append(f"Took in {plural(len(new), 'commit')} from {branch}.")
                known.append(head)
            below = commit
        return known

    def _base_for(self, wanted: list[str]) -> str:
        """A replay would bring back the conflicts that a colleague has settled in a merge, so that stays."""
        repo, tip = self._repo, self._run.base_tip
        for merge in (commit for commit in reversed(wanted) if walks.merged_by(repo, commit)):
            stands = all(p in wanted or repo.contains(tip, p) for p in walks.parents(repo, merge))
            if stands and merge not in self._to_replay and self._remerge(merge)[1]:
                if (base := walks.merge_base(repo, merge, tip)) != tip:
                    self._outcome.notes.append(
                        f"The run does not follow {self._run.settings.base}, because a replay would lose "
                        f"how the merge {merge[:10]} settles its conflicts."
                    )
                return base
        return tip

    def _remerge(self, merge: str) -> tuple[str, list[str]]:
        """The tree that a merge would have if nobody had edited it, and the paths that conflict."""
        repo, (first, second, *_) = self._repo, walks.parents(self._repo, merge)
        repo.fetch_files(first, second, fork := walks.merge_base(repo, first, second))
        made, conflicts = Merger(repo, {}).move(repo.snapshot(repo.tree(second), fork), first)
        return repo.tree(made), conflicts

    def _is_revision_due(self) -> bool:
        state = self._project.log.state
        return bool(state.publication.in_hand()) or any(record.revisions for record in state.nodes.values())

    def _brings_work(self, commit: str) -> bool:
        return not walks.merged_by(self._repo, commit) or self._remerge(commit)[0] != self._repo.tree(commit)

    def _plan(self, wanted: list[str], base: str) -> ev.Carrying | None:
        """The commits that already stand on the base in this order stay. The rest are replayed."""
        repo = self._repo
        onto, rest, passed, ends = base, wanted, set[str](), set[str]()
        for count, commit in enumerate(wanted, 1):
            parents = walks.parents(repo, commit)
            if commit in self._to_replay or not all(p in passed or repo.contains(base, p) for p in parents):
                break
            # A revision's replay would turn a merge of the base into a copy of the base's changes.
            if len(parents) > 1 and self._is_revision_due() and not self._remerge(commit)[1]:
                break
            passed.add(commit)
            ends = {commit, *ends.difference(parents)}
            if ends == {commit} and repo.contains(commit, base):
                onto, rest = commit, wanted[count:]
        rest = [commit for commit in rest if commit in self._to_replay or self._brings_work(commit)]
        if (onto, rest) == (self._tip, self._to_replay):
            return None
        return ev.Carrying(onto, rest, in_place=repo.contains(self._tip, base) or onto != base)

    def _start(self, plan: ev.Carrying | None, base: str, has_merged: bool) -> None:
        project = self._project
        if has_moved := not self._repo.contains(self._tip, base):
            self._outcome.changes.append(f"Moving the run onto {self._run.settings.base}, at {base[:10]}.")
        if (has_moved or has_merged) and (not plan or plan.in_place):
            project.log.append(ev.Carrying(base, self._to_replay))  # this only says what the base now is
        if plan:
            start_replay(project, plan, self._branch)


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
