"""Where each node of a run stands, and why."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from rootrun.events import State
from rootrun.git.branch import Landing
from rootrun.graph.scheduler import Scheduler
from rootrun.project.project import Project, is_running
from rootrun.project.staleness import Stale, read_branch_state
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

    @property
    def done(self) -> bool:
        return len(self.having("landed", "skipped")) == len(self.nodes)

    def having(self, *states: State) -> list[str]:
        return [id for id, node in self.nodes.items() if node.state in states]


def read_status(project: Project) -> Status:
    """The status as seen from outside a drain. The scheduler is rebuilt from the log."""
    running = is_running(project.repo, project.graph.name)
    project.log.refresh()
    state, found = project.log.state, read_branch_state(project)
    landed = found.landed
    limits = project.config.limits
    scheduler = Scheduler(
        project.graph, state.drain.jobs if state.drain else limits.jobs, landed, limits.gates
    )
    for id in project.graph.nodes.keys() & state.nodes.keys() - landed.keys():
        record = state.nodes[id]
        scheduler.widen(id, record.attempt.widened)
        if record.escalation or record.skipped:
            scheduler.aside.add(id)
        elif running and (record.busy or record.state == "waiting"):
            scheduler.holding[id] = None
            if record.state in ("active", "reviewing"):
                scheduler.working.add(id)
            elif record.state == "gating":
                scheduler.gate(id)
    return status_of(project, scheduler, landed, found.stale, running)


def status_of(
    project: Project,
    scheduler: Scheduler,
    landed: Mapping[str, Landing],
    stale: Mapping[str, Stale],
    running: bool,
) -> Status:
    records = {id: project.log.state.nodes.get(id) or NodeRecord() for id in project.graph.nodes}
    unlanded = {id: record for id, record in records.items() if id not in landed}
    dropped = scheduler.behind(id for id, record in unlanded.items() if record.skipped)
    blocked = scheduler.behind(id for id, record in unlanded.items() if record.escalation)
    nodes = {}
    for id, record in records.items():
        if id in landed:
            nodes[id] = NodeStatus("landed", record, commit=landed[id].commit)
        elif record.skipped or id in dropped:
            why = "skipped by a person" if record.skipped else f"depends on {dropped[id]}, which was skipped"
            nodes[id] = NodeStatus("skipped", record, why)
        elif record.escalation:
            nodes[id] = NodeStatus(
                "escalated", record, record.escalation.reason, None, record.escalation.worktree
            )
        elif id in blocked:
            nodes[id] = NodeStatus("blocked", record, f"waits for {blocked[id]}, which needs a person")
        elif record.landed and id not in stale:
            nodes[id] = NodeStatus("pending", record, "its commit is not on the branch yet")
        elif id in stale and not (running and (record.busy or record.state == "waiting")):
            nodes[id] = NodeStatus("stale", record, stale[id].why, stale[id].commit)
        elif not running:
            nodes[id] = NodeStatus("pending", record, "its work is saved" if record.attempt.text else None)
        else:
            nodes[id] = NodeStatus(
                "pending" if record.state == "stale" else record.state,
                record,
                record.doing if record.busy else scheduler.why(id),
            )
    parents = {
        id: _together({nodes[m].state for m in members}) for id, members in project.graph.members.items()
    }
    return Status(nodes, running, parents)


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


def _together(states: set[State]) -> State:
    """A parent's state, from those of the nodes that it holds."""
    if states <= {"landed", "skipped"}:
        return "skipped" if "skipped" in states else "landed"
    if states & {"active", "waiting", "reviewing", "gating"}:
        return "active"
    return "blocked" if states & {"escalated", "blocked"} else "stale" if "stale" in states else "pending"
