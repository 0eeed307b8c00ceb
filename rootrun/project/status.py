"""Where each node of a run stands, and why."""

from dataclasses import asdict, dataclass
from typing import Any

from rootrun.events import State
from rootrun.project.project import Project
from rootrun.project.run_lock import is_running
from rootrun.project.view import RunView, read_view
from rootrun.record.state import NodeRecord


@dataclass(frozen=True)
class NodeStatus:
    state: State
    record: NodeRecord
    reason: str | None = None  # what it is doing or waiting for, or why it stopped
    commit: str | None = None
    worktree: str | None = None


@dataclass(frozen=True)
class Status:
    nodes: dict[str, NodeStatus]
    running: bool
    parents: dict[str, State]
    to_replay: int  # the commits that an unfinished --onto has left

    @property
    def done(self) -> bool:
        return len(self.having("landed", "skipped")) == len(self.nodes)

    def having(self, *states: State) -> list[str]:
        return [id for id, node in self.nodes.items() if node.state in states]


def read_status(project: Project) -> Status:
    return status_of(read_view(project, is_running(project.repo, project.graph.name)))


def status_of(view: RunView) -> Status:
    unlanded = {id: view.state.nodes[id] for id in view.graph.nodes if id not in view.landed}
    dropped = view.scheduler.behind(id for id, record in unlanded.items() if record.skipped)
    blocked = view.scheduler.behind(id for id, record in unlanded.items() if record.escalation)

    def of_node(id: str, record: NodeRecord) -> NodeStatus:
        if id in view.landed:
            return NodeStatus("landed", record, commit=view.landed[id])
        if record.skipped or id in dropped:
            why = "skipped by a person" if record.skipped else f"depends on {dropped[id]}, which was skipped"
            return NodeStatus("skipped", record, why)
        if escalation := record.escalation:
            return NodeStatus("escalated", record, escalation.reason, worktree=escalation.worktree)
        if id in blocked:
            return NodeStatus("blocked", record, f"waits for {blocked[id]}, which needs a person")
        if record.landed and id not in view.stale:
            return NodeStatus("pending", record, "its commit is not on the branch yet")
        if id in view.stale and not (view.running and (record.busy or record.state == "waiting")):
            return NodeStatus("stale", record, view.stale[id].why, view.stale[id].commit)
        if not view.running:
            return NodeStatus("pending", record, "its work is saved" if record.attempt.text else None)
        why = record.doing if record.busy else view.scheduler.why(id)
        return NodeStatus("pending" if record.state == "stale" else record.state, record, why)

    nodes = {id: of_node(id, view.state.nodes[id]) for id in view.graph.nodes}
    parents = {id: _parent_state({nodes[m].state for m in ids}) for id, ids in view.graph.members.items()}
    return Status(nodes, view.running, parents, view.to_replay)


def status_json(project: Project, status: Status) -> dict[str, Any]:
    """For `status --json` and the REST API."""
    nodes: dict[str, dict[str, object]] = {
        id: {"state": n.state, "commit": n.commit, "reason": n.reason, "worktree": n.worktree}
        | {"spend_usd": n.record.spend, "subscription": n.record.subscribed and asdict(n.record.subscribed)}
        for id, n in status.nodes.items()
    }
    for id, state in status.parents.items():
        blank = dict.fromkeys(("commit", "reason", "worktree"))
        nodes[id] = {"state": state, **blank, "nodes": project.graph.members[id]}
    run = {"branch": project.branch.name, "running": status.running, "spend_usd": project.log.state.spend}
    return run | {"nodes": nodes}


def _parent_state(states: set[State]) -> State:
    if states <= {"landed", "skipped"}:
        return "skipped" if "skipped" in states else "landed"
    if states & {"active", "waiting", "reviewing", "gating"}:
        return "active"
    return "blocked" if states & {"escalated", "blocked"} else "stale" if "stale" in states else "pending"
