"""Taking one node as far as it can go: until it lands, has to wait, or needs a person."""

import sys
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial

import anyio

from rootrun import events as ev
from rootrun.agents.dispatcher import Dispatcher
from rootrun.agents.transcripts import archive, forget_secrets
from rootrun.errors import Fault, Lost, NeedsApproval, NeedsPerson
from rootrun.landing.gate import refuse_full_disk
from rootrun.landing.lander import Lander
from rootrun.node.candidate import commit
from rootrun.node.context import NodeContext, RunSettings
from rootrun.node.gate_request import run_gate_on_request
from rootrun.node.moving import move_to_tip
from rootrun.node.review import review, rule
from rootrun.node.specialist import research, specialist_turn
from rootrun.node.work import NodeWork
from rootrun.project.project import Project
from rootrun.project.status import status_of
from rootrun.project.view import RunView
from rootrun.record.phases import Phase, entered
from rootrun.workspace import Workspace
from rootrun.workspace.provider import WorkspaceProvider


@dataclass(frozen=True)
class NodeRunner:
    project: Project
    settings: RunSettings
    view: RunView
    workspaces: WorkspaceProvider
    dispatcher: Dispatcher
    lander: Lander

    async def run(self, id: str) -> None:
        async def advance(node: NodeContext) -> None:
            if await self._take_steps(node):
                with self.lander.train.joined() as entry:
                    await commit(node, self.lander, entry)

        await self.with_worktree(id, advance, self.while_branch_stays())

    async def prepare(self, id: str) -> None:
        """For a replay: take the steps before the commit, which the replay lands in its own order."""
        await self.with_worktree(id, self._take_steps, self.while_branch_stays())

    def while_branch_stays(self) -> Callable[[], bool]:
        """A test of whether only this drain's own commits have changed the branch since this call."""
        project, view, resets = self.project, self.view, self.view.resets

        def stays() -> bool:
            project.log.refresh()
            return view.resets == resets and project.repo.ref(project.branch.ref) == view.tip

        return stays

    def begin(self, id: str) -> None:
        """Record a new start: the node's first, one on changed text or reads, or one after it landed."""
        log, node, stale = self.project.log, self.view.graph.nodes[id], self.view.stale.get(id)
        record, reads = log.state.nodes[id], self.view.reads.get(id, "")
        attempt, follows = record.attempt, stale.commit if stale and stale.revised else ""
        if record.landed and not follows:
            archive(log.transcripts(id))
        # A skip or an accept that was given after an edit holds for the edited text.
        changed = node.spec not in (
            attempt.spec or (attempt.carried and attempt.carried.spec),
            attempt.answered_spec,
        )
        if not attempt.carried and not record.skipped:  # a replayed commit can go stale only afterwards
            changed |= (attempt.reads, bool(attempt.stale)) != (reads, bool(stale))
        if changed or record.landed:
            log.append(ev.Began(id, node.spec, node.text, stale.why if stale else "", reads, follows))

    async def with_worktree(
        self, id: str, action: Callable[[NodeContext], Awaitable[object]], may_go_on: Callable[[], bool]
    ) -> None:
        """Run the action on the node's work. If that needs a person, the node escalates."""
        log, ref = self.project.log, self.project.work_ref(id)
        self.begin(id)
        log.append(entered(id, Phase.PREPARING))
        try:
            with suppress(Lost):
                async with self.workspaces.acquire(ref, id, self.view.graph.nodes[id].writes) as workspace:
                    await self._act(id, self._work(ref, workspace), action, may_go_on)
        except NeedsPerson as trouble:
            await self._escalate(id, self._work(ref, self.workspaces.local(ref)), trouble)
        finally:
            if log.state.nodes[id].landed:
                self.tidy(id)
            elif log.state.nodes[id].busy:
                holds = id in self.view.scheduler.holding or (self.view.picks and id not in self.view.dropped)
                with suppress(OSError) if sys.exception() else nullcontext():  # the first error says more
                    log.append(ev.Entered(id, "waiting" if holds else "pending"))

    def tidy(self, id: str) -> None:
        """The ref goes last, so that the next drain can see if a kill has interrupted this."""
        self.workspaces.release(ref := self.project.work_ref(id))
        forget_secrets(self.project.log.transcripts(id))
        self.project.repo.delete_ref(ref)

    async def tend_worktrees(self) -> None:
        """A skipped node needs no worktree. An escalated one does, even if its own has been deleted."""
        project, pool, status = self.project, self.workspaces.pool, status_of(self.view)
        await pool.save_and_release(set(map(project.work_ref, status.having("skipped"))))
        for id in status.having("escalated"):
            ref, named = project.work_ref(id), status.nodes[id].worktree
            if named and not ((tree := pool.held_by(ref)) and str(tree.path) == named):
                with suppress(NeedsPerson):
                    await (work := self._work(ref, self.workspaces.local(ref))).restore()
                project.log.append(ev.Relocated(id, work.workspace.path))

    async def _act(
        self,
        id: str,
        work: NodeWork,
        action: Callable[[NodeContext], Awaitable[object]],
        may_go_on: Callable[[], bool],
    ) -> None:
        definition, log = self.view.graph.nodes[id], self.project.log
        agents = self.dispatcher.assignments.for_node(definition.specialist, definition.reviewer)
        self.dispatcher.prepare([agents])  # a person may have added this node since the drain began
        try:
            await work.save()  # a killed drain or a person may have left edits
            ahead = [] if self.view.picks else self.view.unlanded_ancestors(id)  # a replay has its own order
            await action(
                NodeContext(
                    id, self.settings, self.view, log, work, self.dispatcher, agents, ahead, may_go_on
                )
            )
        except NeedsPerson:
            refuse_full_disk(work.workspace, work.repo)
            raise
        finally:
            await work.save()

    async def _take_steps(self, node: NodeContext) -> bool:
        """Each step records an event, from which the next follows. Returns True if that is the commit."""
        if node.may_go_on():
            await move_to_tip(node, self.project.branch.tip())
        while node.may_go_on() and (not node.ahead or node.next_step in ("research", "implement")):
            await anyio.lowlevel.checkpoint_if_cancelled()  # the last event can have cost the node its hold
            if (step := node.next_step) == "commit":
                return True
            await node.work.restore()
            if step == "escalate":
                raise NeedsPerson(self._why_stuck(node))
            node.log.append(entered(node.id, Phase(step), early=bool(node.ahead) and step == "implement"))
            match (node := replace(node, step=step)).step:
                case "research":
                    node.log.append(await research(node))
                case "review" | "recheck":
                    node.log.append(await review(node))
                case "rule":
                    node.log.append(await rule(node))
                case _:
                    run_gate = partial(run_gate_on_request, node, self.lander.gate, self.workspaces)
                    if answered := await specialist_turn(node, self.project, self.lander.gate, run_gate):
                        node.log.append(answered)
        return False

    async def _escalate(self, id: str, work: NodeWork, trouble: NeedsPerson) -> None:
        refuse_full_disk(work.workspace, work.repo)
        with suppress(NeedsPerson):
            await work.restore()  # the person may want to edit it
        approval = trouble.fingerprint if isinstance(trouble, NeedsApproval) else ""
        reason, fault = str(trouble).strip(), isinstance(trouble, Fault)
        self.project.log.append(ev.Escalated(id, reason, work.workspace.path, approval, fault))

    def _why_stuck(self, node: NodeContext) -> str:
        if upheld := node.attempt.upheld:
            claims = " ".join(f"{d.finding.id}: {d.finding.claim}" for d in upheld)
            return f"A finding still stands after the specialist's one reply. {claims}"
        is_setup = node.attempt.red and node.attempt.red.setup_failed
        what, where = (
            ("`setup`", "in the config or on the branch")
            if is_setup
            else ("The hook", "on the branch or by --onto")
        )
        why = f"{what} still fails, and limits.fixes ({self.settings.config.limits.fixes}) is used up."
        if node.attempt.last_fix:
            why = f"{what} still fails, and the specialist found nothing in this node to change."
        if self.lander.gate.base_failure or node.attempt.last_fix:
            why += f" It also fails on the untouched base. Fix that {where}, then --retry."
        return why

    def _work(self, ref: str, workspace: Workspace) -> NodeWork:
        return NodeWork(ref, workspace, self.project.repo, self.lander.merger)
