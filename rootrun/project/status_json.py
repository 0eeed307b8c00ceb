"""A run's status as `status --json` and the HTTP API give it."""

from dataclasses import asdict
from typing import Any

from rootrun.project.project import Project
from rootrun.project.status import Status
from rootrun.project.stops import why_stopped


def status_json(project: Project, status: Status) -> dict[str, Any]:
    tally, running = project.log.state.tally, status.running
    nodes: dict[str, dict[str, object]] = {
        id: {
            "state": n.state,
            "commit": n.commit,
            "reason": n.reason,
            "worktree": n.worktree,
            "pull_request": project.log.state.publication.link(id),
        }
        | asdict(tally.of([id], running))
        | {"subscription": n.record.subscribed and asdict(n.record.subscribed)}
        for id, n in status.nodes.items()
    }
    for id, state in status.parents.items():
        blank, members = dict.fromkeys(("commit", "reason", "worktree")), project.graph.members[id]
        nodes[id] = {"state": state, **blank, "nodes": members, **asdict(tally.of(members, running))}
    stop = why_stopped(project, status)
    return {
        "branch": project.branch.name,
        "running": running,
        **asdict(tally.of_run(running)),
        "stopped": stop and asdict(stop),
        "nodes": nodes,
        "to_replay": [{"commit": pick.commit, "nodes": sorted(pick.nodes)} for pick in status.to_replay],
        "to_drop": status.to_drop,
        "file_differs": project.file_differs(),
    }
