"""Keeping a drain in step with its branch, and rewriting the branch when a person has asked for that."""

from collections import Counter
from collections.abc import Collection

from rootrun import events as ev
from rootrun.errors import Undecided
from rootrun.node.runner import NodeRunner
from rootrun.project.found_commits import record_found_commit
from rootrun.project.replay_plan import plan_replay, start_replay
from rootrun.project.staleness import BranchState, is_following_up, read_branch_state

MAX_STARTS = 3  # of one node in one drain, so that it cannot chase a changing branch for ever


class History:
    def __init__(self, runner: NodeRunner, onto: str | None) -> None:
        self.outdated = True  # something has happened that may call for a replay
        self._runner, self._project, self._view = runner, runner.project, runner.view
        self._log, self._onto = runner.project.log, onto
        self._begun = False
        self._starts = Counter[str]()
        self._log.listeners.append(self._on_event)

    def is_settled(self) -> bool:
        return not self.outdated and self._project.branch.tip() == self._view.tip

    def update(self, running: Collection[str]) -> None:
        """Read the branch again if need be. The `running` nodes then stop when their turns end."""
        if self.is_settled():
            return
        self.outdated = False
        branch = self._read(running)
        if branch.tip != self._view.tip:
            self._refuse_to_undo(branch)
        if plan := plan_replay(self._project, branch, self._onto):
            start_replay(self._project, plan, branch)
            self._onto, branch = None, self._read(running)
        if not branch.picks and (stored := self._log.state.carrying) and stored.commits:
            self._log.append(ev.Carrying(stored.onto, [], in_place=True))
        if not self._view.shows(branch):
            self._view.reset(branch, running)
        elif self._begun:
            return
        self._begun = True
        self._begin_again(running)

    def _read(self, running: Collection[str]) -> BranchState:
        """The log learns of each commit that a kill kept from it, or that a person has rewritten."""
        project, branch, learnt = self._project, read_branch_state(self._project), False
        work = set(project.repo.refs(f"{project.refs}/work/"))
        for id in branch.commits.keys() - branch.replaying - branch.questions.keys() - set(running):
            record, landing = self._log.state.nodes[id], branch.commits[id]
            if id not in project.graph.nodes or self._is_at_work(id, branch):
                continue
            if not record.landed or record.commit != landing.commit:
                record_found_commit(project, id, landing)
                learnt = True
            if project.work_ref(id) in work:
                self._runner.tidy(id)
        return read_branch_state(project) if learnt else branch

    def _is_at_work(self, id: str, branch: BranchState) -> bool:
        """Whether the node has begun a further commit that is still needed."""
        record, stale = self._log.state.nodes[id], branch.stale.get(id)
        if record.landed or record.attempt.carried or not record.attempt.stale or not stale:
            return False
        return not stale.revised or is_following_up(record, branch.commits[id])

    def _refuse_to_undo(self, branch: BranchState) -> None:
        """A person who takes work off the branch during a drain must not find it built again."""
        view, name = self._view, self._project.branch.name
        if view.picks and not (branch.picks and self._project.repo.contains(str(branch.tip), str(view.tip))):
            cause = f"Someone has moved {name}, so the replay has stopped."
            hint = "Drain again to continue from there, or with --onto to start a new replay."
            raise Undecided(cause, hint)
        if gone := view.commits.keys() - {*branch.commits, *branch.questions, *view.dropped}:
            cause = f"Someone has moved {name} during the drain, and it has lost {', '.join(sorted(gone))}."
            hint = f"Undo that with `git branch -f {name} {view.tip}`, or drain again to build them anew."
            raise Undecided(cause, hint)

    def _begin_again(self, running: Collection[str]) -> None:
        """Editing the text of an escalated or skipped node counts as answering it."""
        view = self._view
        for id in (id for id in view.graph.nodes if id not in view.landed and id not in running):
            record = self._log.state.nodes[id]
            if self._starts[id] >= MAX_STARTS:
                view.give_up(id)
            elif view.picks:
                if (lifted := record.attempt.carried) and lifted.commit == view.picks[0].commit:
                    self._runner.begin(id)
            elif view.is_wanted(id) and (id in view.stale or (record.attempt.text and not record.landed)):
                self._runner.begin(id)

    def _on_event(self, event: ev.Event) -> None:
        match event:
            case ev.Dropped() | ev.Restored() | ev.Resolved() | ev.Revised():
                self.outdated = True
            case ev.Landed():
                record = self._log.state.nodes[event.node]
                self.outdated |= bool(record.revisions or event.inside) or event.node in self._view.dropped
            case ev.Began() if not event.follows:
                self._starts[event.node] += 1
