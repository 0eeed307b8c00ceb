"""Taking one node as far as it can go: until it lands, has to wait, or needs a person."""

import sys
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import anyio

from rootrun import events as ev
from rootrun.agents.dispatcher import Dispatcher
from rootrun.agents.transcripts import archive, forget_secrets
from rootrun.errors import Fault, Lost, NeedsApproval, NeedsPerson, RootrunError
from rootrun.landing.gate import refuse_full_disk
from rootrun.landing.lander import Lander
from rootrun.node.candidate import commit
from rootrun.node.context import NodeContext, RunSettings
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

    async def run(self, id: str, replaying: bool = False) -> None:
        """While `replaying`, the old branch's order decides when a node lands, and its deps do not."""
        log, ref = self.project.log, self.project.work_ref(id)
        self.begin(id)
        log.append(entered(id, Phase.PREPARING))
        try:
            with suppress(Lost):
                async with self.workspaces.acquire(ref, id, self.view.graph.nodes[id].writes) as workspace:
                    await self._advance(id, self._work(ref, workspace), replaying)
        except NeedsPerson as trouble:
            await self._escalate(id, self._work(ref, self.workspaces.local(ref)), trouble)
        finally:
            if id in self.view.landed:
                self.workspaces.release(ref)
                tidy_after_landing(self.project, id)
            elif log.state.nodes[id].busy:
                holds = replaying or id in self.view.scheduler.holding
                with suppress(OSError) if sys.exception() else nullcontext():  # the first error says more
                    log.append(ev.Entered(id, "waiting" if holds else "pending"))

    def begin(self, id: str) -> None:
        """Record a new start: the node's first, one on changed text or reads, or one after it landed."""
        log, node, stale = self.project.log, self.view.graph.nodes[id], self.view.stale.get(id)
        record, reads = log.state.nodes[id], self.view.reads.get(id, "")
        attempt = record.attempt
        if record.landed:
            archive(log.transcripts(id))
        if attempt.carried:  # whether it is stale is decided once it is on the new base
            changed = (attempt.spec or attempt.carried.spec) != node.spec
        else:
            changed = (attempt.spec, attempt.reads, bool(attempt.stale)) != (node.spec, reads, bool(stale))
        if changed or record.landed:
            log.append(ev.Began(id, node.spec, node.text, stale.why if stale else "", reads))

    async def release_skipped(self) -> None:
        skipped = status_of(self.view).having("skipped")
        await self.workspaces.pool.save_and_release(set(map(self.project.work_ref, skipped)))

    async def _advance(self, id: str, work: NodeWork, replaying: bool) -> None:
        definition = self.view.graph.nodes[id]
        agents = self.dispatcher.assignments.for_node(definition.specialist, definition.reviewer)
        self.dispatcher.prepare([agents])  # a person may have added this node since the drain began
        try:
            await work.save()  # a killed drain or a person may have left edits
            log, ahead = self.project.log, [] if replaying else self.view.unlanded_ancestors(id)
            node = NodeContext(id, self.settings, self.view, log, work, self.dispatcher, agents, ahead)
            await _move_to_tip(node, self.project.branch.tip())
            await self._take_steps(node)
        except NeedsPerson:
            refuse_full_disk(work.workspace, work.repo)
            raise
        finally:
            await work.save()

    async def _take_steps(self, node: NodeContext) -> None:
        """Each step records an event, and the next step follows from the events so far."""
        while not node.ahead or node.step in ("research", "implement"):
            await anyio.lowlevel.checkpoint_if_cancelled()  # the last event can have cost the node its hold
            if (step := node.step) == "commit":
                return await commit(node, self.lander)
            await node.work.restore()
            if step == "escalate":
                raise NeedsPerson(self._why_stuck(node))
            node.log.append(entered(node.id, Phase(step), early=bool(node.ahead) and step == "implement"))
            match step:
                case "research":
                    node.log.append(await research(node))
                case "review" | "recheck":
                    node.log.append(await review(node))
                case "rule":
                    node.log.append(await rule(node))
                case "implement" | "catch-up" | "reconcile" | "fix":
                    node.log.append(await specialist_turn(node, self.project, self.lander.gate))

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
        why = f"The hook still fails, and limits.fixes ({self.settings.config.limits.fixes}) is used up."
        if node.attempt.last_fix:
            why = "The hook still fails, and the specialist found nothing in this node to change."
        if self.lander.gate.base_failure or node.attempt.last_fix:
            why += " It also fails on the untouched base. Fix that on the branch or by --onto, then --retry."
        return why

    def _work(self, ref: str, workspace: Workspace) -> NodeWork:
        return NodeWork(ref, workspace, self.project.repo, self.lander.merger)


async def _move_to_tip(node: NodeContext, tip: str) -> None:
    """Make the worktree show the node's work on the tip of the branch, and record if it needs a catch-up."""
    work, repo = node.work, node.work.repo
    if repo.ref(work.ref):
        moved, conflicts = work.merger.move(work.snapshot, tip)
        deps = () if node.attempt.accepted or node.origin.replaces else node.view.graph.deps[node.id]
        # Others can change the write set only after the node let go of it, as when it waited for a person.
        overtaken = not node.origin.replaces and node.holds_any(repo.changed(tip, work.parent))
        if conflicts or overtaken or node.landed_since(work.parent, tip, deps):
            node.log.append(ev.Moved(node.id, work.parent, conflicts))
    else:
        moved = repo.snapshot(repo.tree(tip), tip)
    failure = await work.workspace.move(moved) if moved != work.workspace.work else None
    # If the node has changes of its own, they may be the cause, and the gate will tell its specialist.
    if failure and not repo.changed(moved):
        work.workspace.invalidate()
        raise RootrunError(failure, "Correct `setup:` in the config, then run the same command.")


def tidy_after_landing(project: Project, id: str) -> None:
    project.repo.delete_ref(project.work_ref(id))
    forget_secrets(project.log.transcripts(id))
