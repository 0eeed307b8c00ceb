"""Where each node of a run stands, and why."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace

from rootrun.errors import RootrunError
from rootrun.events import State
from rootrun.project.landings import Question
from rootrun.project.picks import Pick
from rootrun.project.project import Project
from rootrun.project.run_lock import is_running
from rootrun.project.view import RunView, read_view
from rootrun.record.state import NodeRecord
from rootrun.workspace.pool import Pool

_EDITED = (
    "Its worktree has changed since the hook passed it, so it cannot be approved yet. "
    "Accept it to send the edits to the hook. It will then wait for your approval again."
)


@dataclass(frozen=True)
class NodeStatus:
    state: State
    record: NodeRecord
    reason: str | None = None  # what it is doing or waiting for, or why it stopped
    commit: str | None = None
    worktree: str | None = None
    question: Question | None = None  # if it is escalated over what a person has done to the branch
    edited: bool = False  # it waits for approval, but its worktree no longer has the diff that passed
    work: str | None = None  # what its worktree held when `edited` was decided


@dataclass(frozen=True)
class Status:
    nodes: dict[str, NodeStatus]
    running: bool
    parents: dict[str, State]
    to_replay: list[Pick]  # the commits that an unfinished replay has left
    to_drop: list[str]  # dropped nodes whose commits are still on the branch

    @property
    def done(self) -> bool:
        return self.has_finished(())

    def has_finished(self, only: Collection[str]) -> bool:
        """The nodes in `only` must have landed. Without any, a node may also be skipped."""
        ids, good = (only, ["landed"]) if only else (self.nodes, ["landed", "skipped"])
        return all(self.nodes[id].state in good for id in ids) and not self.to_replay and not self.to_drop

    def having(self, *states: State) -> list[str]:
        return [id for id, node in self.nodes.items() if node.state in states]


def read_status(project: Project) -> Status:
    """This also reads the worktrees that wait for approval, which is too slow for a drain's live table."""
    status = status_of(read_view(project, is_running(project.repo, project.graph.name)))
    for id in status.having("escalated"):
        if (escalation := (node := status.nodes[id]).record.escalation) and escalation.approval:
            work, edited = None, True  # edits that cannot be read are edits too
            with suppress(RootrunError):
                work = work_in_hand(project, id)
                edited = work is not None and project.repo.fingerprint(work) != escalation.approval
            reason = _EDITED if edited else node.reason
            status.nodes[id] = replace(node, reason=reason, edited=edited, work=work)
    return status


def work_in_hand(project: Project, id: str) -> str | None:
    """An answer saves what a person has done in the worktree, so that is part of the work already."""
    ref, record = project.work_ref(id), project.log.state.nodes[id]
    tree = (
        Pool(project.repo, project.graph.name).held_by(ref) if record.escalation or record.skipped else None
    )
    return (tree and tree.preview()) or project.repo.ref(ref)


def status_of(view: RunView) -> Status:
    unlanded = {id: view.state.nodes[id] for id in view.graph.nodes if id not in view.landed}
    replaying = {id for pick in view.picks for id in pick.nodes}
    skipped = view.scheduler.behind(id for id, record in unlanded.items() if record.skipped)
    escalated = {id for id, record in unlanded.items() if record.escalation and not _has_new_text(view, id)}
    blocked = view.scheduler.behind(id for id in unlanded if id in escalated or id in view.questions)
    to_drop = [id for id in view.dropped if id in view.commits and id not in view.questions]

    def of_node(id: str, record: NodeRecord) -> NodeStatus:
        if id in view.questions:
            return NodeStatus("escalated", record, view.questions[id].why, question=view.questions[id])
        if id in to_drop:
            return NodeStatus(
                "landed", record, "dropped; a drain will take it off the branch", view.commits[id]
            )
        if id in view.landed:
            note = "it is no longer in the graph's file" if id in view.graph.left else None
            return NodeStatus("landed", record, note, view.landed[id])
        if cause := id if record.skipped or record.dropped else view.dropped.get(id) or skipped.get(id):
            verb = "dropped" if view.state.nodes[cause].dropped else "skipped"
            why = f"{verb} by a person" if cause == id else f"depends on {cause}, which was {verb}"
            return NodeStatus("skipped", record, why)
        if (escalation := record.escalation) and id in escalated:
            return NodeStatus("escalated", record, escalation.reason, worktree=escalation.worktree)
        if record.escalation:
            return NodeStatus("pending", record, "its text has changed, and the next drain starts it again")
        if id in blocked:
            return NodeStatus("blocked", record, f"waits for {blocked[id]}, which needs a person")
        if id in view.graph.left and id not in view.stale and id not in replaying:
            return NodeStatus("skipped", record, "it has left both the graph's file and the branch")
        if (record.landed or id in replaying) and id not in view.stale and not (view.running and record.busy):
            return NodeStatus("pending", record, "its commit is not on the branch yet")
        if id in view.stale and not (view.running and (record.busy or record.state == "waiting")):
            return NodeStatus("stale", record, view.stale[id].why, view.stale[id].commit)
        if not view.running:
            return NodeStatus("pending", record, "its work is saved" if record.attempt.text else None)
        if record.busy:
            return NodeStatus(record.state, record, record.doing)
        if id not in view.selected or view.picks:
            why = "waits for the replay to finish" if id in view.selected else "is left out by --only"
            return NodeStatus("pending", record, why)
        return NodeStatus(
            "pending" if record.state == "stale" else record.state, record, view.scheduler.why(id)
        )

    nodes = {id: of_node(id, view.state.nodes[id]) for id in view.graph.nodes}
    parents = {id: _parent_state({nodes[m].state for m in ids}) for id, ids in view.graph.members.items()}
    return Status(nodes, view.running, parents, list(view.picks), to_drop)


def _has_new_text(view: RunView, id: str) -> bool:
    """A new text answers a node's escalation. A running drain keeps the graph that it began with."""
    record = view.state.nodes[id]
    if view.running:
        return record.amended
    return bool(record.attempt.spec) and view.graph.nodes[id].spec != record.attempt.spec


def _parent_state(states: set[State]) -> State:
    if states <= {"landed", "skipped"}:
        return "skipped" if "skipped" in states else "landed"
    if states & {"active", "waiting", "reviewing", "gating"}:
        return "active"
    return "blocked" if states & {"escalated", "blocked"} else "stale" if "stale" in states else "pending"
