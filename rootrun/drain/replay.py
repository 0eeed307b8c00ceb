"""Landing a replay's commits in order. They go through the train together, as far as none needs an agent."""

from collections.abc import Callable
from functools import partial

import anyio

from rootrun import events as ev
from rootrun.base.text import excerpt
from rootrun.drain.system_errors import system_errors_explained
from rootrun.errors import RootrunError, Undecided
from rootrun.git import trailers, walks
from rootrun.landing.lander import Candidate, Conflicted, Omitted, Published
from rootrun.landing.train import Entry
from rootrun.node.candidate import commit
from rootrun.node.context import NodeContext
from rootrun.node.protocol import next_step
from rootrun.node.runner import NodeRunner
from rootrun.project.picks import Pick
from rootrun.workspace.results import GateResult

Wanted = Callable[[], bool]


class Replay:
    def __init__(self, runner: NodeRunner) -> None:
        self._runner, self._project, self._view = runner, runner.project, runner.view
        self._repo, self._log = runner.project.repo, runner.project.log
        self._scope = anyio.CancelScope()
        self._log.listeners.append(self._on_event)

    def can_go_on(self) -> bool:
        """False while the next commit waits for a person, or has just been dropped."""
        id = self._owner(pick := self._view.picks[0])
        escalated = id and self._is_open(id, pick) and self._log.state.nodes[id].escalation
        return not (escalated or self._is_dropped(pick))

    async def run(self) -> None:
        """Returns early if a person is needed, or has changed the branch or the plan."""
        stays, picks = self._runner.while_branch_stays(), self._view.picks
        with anyio.CancelScope() as self._scope:
            while picks and stays() and self.can_go_on() and not self._scope.cancel_called:
                if id := self._owner(picks[0]):
                    self._open(id, picks[0])
                    await self._runner.prepare(id)  # no agent is called unless the commit needs one
                await self._land_together(picks, stays)

    async def _land_together(self, picks: list[Pick], stays: Wanted) -> None:
        """The first commit that does not land stops all the others, so that none can overtake it."""
        room, errors = anyio.Semaphore(self._runner.settings.config.limits.gates), []

        def wanted() -> bool:
            return stays() and not tasks.cancel_scope.cancel_called and not self._scope.cancel_called

        async def take(pick: Pick, id: str | None, has_worktree: anyio.Event) -> None:
            with self._runner.lander.train.joined(in_order=True) as entry:
                try:
                    with system_errors_explained():
                        land = partial(self._land_node, id) if id else partial(self._land_plain, pick)
                        if await land(entry, wanted, has_worktree):
                            self._finish(picks, pick, id)
                except RootrunError as error:
                    errors.append(error)
                finally:
                    if pick in picks:
                        tasks.cancel_scope.cancel()
                    room.release()

        async with anyio.create_task_group() as tasks:
            taken: set[str] = set()
            for pick in list(picks):
                await room.acquire()
                if not (wanted() and taken.isdisjoint(pick.nodes) and self._is_ready(pick)):
                    break
                taken |= pick.nodes
                tasks.start_soon(take, pick, self._owner(pick), has_worktree := anyio.Event())
                await has_worktree.wait()  # or a later commit could take a cluster's last slot, and wait
        if errors:
            raise errors[0]

    async def _land_node(self, id: str, entry: Entry, wanted: Wanted, has_worktree: anyio.Event) -> bool:
        async def land(node: NodeContext) -> None:
            has_worktree.set()
            await commit(node, self._runner.lander, entry)

        await self._runner.with_worktree(id, land, wanted)
        return bool(self._log.state.nodes[id].landed)

    async def _land_plain(self, pick: Pick, entry: Entry, wanted: Wanted, has_worktree: anyio.Event) -> bool:
        """Replay a commit that no specialist can fix, such as a person's, exactly as it is."""
        repo, old, workspaces = self._repo, pick.commit, self._runner.workspaces
        omit = bool(repo.changed(old)) and not walks.merged_by(repo, old)
        candidate = Candidate(
            old,
            walks.message(repo, old),
            author_of=old,
            wanted=lambda: wanted() and not self._is_dropped(pick),
            omit_if_empty=omit,
        )
        ref, outcome = f"{self._project.refs}/carried-{entry.seat}", None
        try:
            async with workspaces.acquire(ref) as workspace:
                has_worktree.set()
                while not outcome and candidate.wanted():
                    outcome = await self._runner.lander.land(candidate, workspace, entry)
                if isinstance(outcome, Published):
                    self._view.tip = outcome.commit
        finally:
            workspaces.release(ref)
        if isinstance(outcome, Conflicted | GateResult):
            raise self._cannot_replay(pick, outcome)
        if outcome:
            said = (
                "is left out, as it changes nothing now"
                if isinstance(outcome, Omitted)
                else "passed the gate again"
            )
            self._log.append(ev.Notice(f"Commit {old[:10]} {said}."))
        return bool(outcome)

    def _finish(self, picks: list[Pick], pick: Pick, id: str | None) -> None:
        """A node's landing says that its commit is done. For any other commit, the log must say so."""
        picks.remove(pick)
        if not id:
            left = [other.commit for other in self._view.picks if other.commit != pick.commit]
            self._log.append(ev.Carrying(self._project.branch.tip(), left, in_place=True))

    def _owner(self, pick: Pick) -> str | None:
        """The node that can take the commit up again. One that is partway through a follow-up cannot."""
        if not pick.node or pick.node in self._view.dropped:
            return None
        if (record := self._log.state.nodes[pick.node]).landed or record.attempt.carried:
            return pick.node
        has_work = self._repo.ref(self._project.work_ref(pick.node)) and record.attempt.stale
        return None if has_work or record.busy or record.skipped or record.escalation else pick.node

    def _is_dropped(self, pick: Pick) -> bool:
        return pick.is_dropped(self._view.dropped)

    def _is_open(self, id: str, pick: Pick) -> bool:
        record = self._log.state.nodes[id]
        return bool(
            not record.landed and record.attempt.carried and record.attempt.carried.commit == pick.commit
        )

    def _is_ready(self, pick: Pick) -> bool:
        if self._is_dropped(pick) or not (id := self._owner(pick)):
            return not self._is_dropped(pick)
        self._open(id, pick)
        record = self._log.state.nodes[id]
        return not record.escalation and next_step(record.attempt, 0, revised=bool(record.due)) == "commit"

    def _open(self, id: str, pick: Pick) -> None:
        """Make a landed commit the node's work again, with the review and the approval that it had."""
        if not self._is_open(id, pick):
            project, repo, old = self._project, self._repo, pick.commit
            self._runner.workspaces.release(ref := project.work_ref(id))
            repo.set_ref(ref, repo.snapshot(repo.tree(old), repo.parent(old), old))
            said = trailers.strip(repo.message(old)), self._trailers(id, old)
            diff = repo.changed(old), repo.fingerprint(old)
            in_place = not (onto := self._log.state.onto) or repo.contains(old, onto)
            later = self._view.picks[self._view.picks.index(pick) + 1 :]
            superseded = any(id in other.nodes for other in later)
            self._log.append(
                ev.Lifted(id, old, *said, *diff, project.graph.nodes[id].spec, in_place, superseded)
            )
        self._runner.begin(id)

    def _trailers(self, id: str, old: str) -> dict[str, str]:
        """If a person has reworded the commit or folded a follow-up into it, the log knows better."""
        named = self._project.branch.trailers(old)
        found = (
            named[-1]
            if named
            else {"Graph": self._view.graph.name, "Base": self._runner.settings.base, "Node": id}
        )
        if (logged := self._log.state.nodes[id].last_landed) and logged.commit == old and logged.spec:
            found |= {"Spec": logged.spec, "Reads": logged.reads}
        return {key: value for key, value in found.items() if value}

    def _cannot_replay(self, pick: Pick, outcome: Conflicted | GateResult) -> Undecided:
        old = pick.commit
        if isinstance(outcome, Conflicted):
            trouble = f"It conflicts in {', '.join(outcome.paths)}."
        else:
            trouble = f"It does not pass the hook:\n{excerpt(outcome.output, 3000)}"
        why = (
            f"Node '{pick.node}' is partway through a follow-up" if pick.node else "It is not a single node's"
        )
        flags = "-x -m 1" if walks.merged_by(self._repo, old) else "-x"
        hint = f"On {self._project.branch.name}, run `git cherry-pick {flags} {old}` and fix it, "
        hint += f"or drop it with `git commit --allow-empty -m 'Drop {old}'`. "
        hint += "Then switch to another branch, and drain again."
        return Undecided(f"Cannot replay commit {old[:10]}. {why}, so no agent can fix it. {trouble}", hint)

    def _on_event(self, event: ev.Event) -> None:
        """A node that a person drops stops at once. Another node's agent may finish its turn."""
        if isinstance(event, ev.Dropped) and any(self._log.state.nodes[id].busy for id in self._view.dropped):
            self._scope.cancel()
