"""What the page shows of a whole run, as JSON."""

import time
from dataclasses import asdict
from typing import Any

from rootrun.app.report import measure
from rootrun.base.text import excerpt, one_line, printable
from rootrun.errors import RootrunError
from rootrun.planning.council_record import CouncilRecord
from rootrun.project.requests import choices
from rootrun.project.run_lock import is_running
from rootrun.project.status import NodeStatus, read_status
from rootrun.record.state import total
from rootrun.terminal.measures import tables
from rootrun.web.runs import OpenRun

MAX_TEXT = 30_000  # characters

Json = dict[str, Any]


def overview(run: OpenRun) -> Json:
    project, times = run.project, run.timeline
    status, state = read_status(project), project.log.state
    limits = state.drain or project.config.limits
    reserved = state.reserved_usd(status.running)
    drawn = total(record.subscribed for record in state.nodes.values())
    asleep = status.running and times.slept and times.slept.until > time.time()
    told = {
        "problem": run.problem and explained(run.problem),
        "ended": times.ended and asdict(times.ended),
        "asleep": asdict(times.slept) if asleep and times.slept else None,
        "notices": times.notices[-20:],
    }
    return {
        **harmless(told),
        "name": project.graph.name,
        "branch": project.branch.name,
        "running": status.running,
        "begun": bool(state.drain),
        "seconds": times.seconds(status.running),
        "jobs": limits.jobs,
        "budget_usd": limits.budget_usd,
        "spend_usd": state.spend - reserved,
        "reserved_usd": reserved,
        "subscription_tokens": drawn.input + drawn.output,
        "nodes": [outline(run, id, node, status.running) for id, node in status.nodes.items()],
    }


def outline(run: OpenRun, id: str, node: NodeStatus, running: bool) -> Json:
    record, graph = node.record, run.project.graph
    return {
        "id": id,
        "state": node.state,
        "intent": one_line(graph.nodes[id].intent),
        "deps": graph.deps[id],
        "reason": one_line(node.reason or "", 600),
        "commit": node.commit,
        "seconds": round(record.seconds_so_far(running)),
        "spend_usd": record.spend,
        "subscription": bool(record.subscribed),
        "choices": [] if run.problem else choices(node),
    }


def timeline(run: OpenRun) -> Json:
    return run.timeline.as_json(is_running(run.project.repo, run.project.graph.name))


def council(run: OpenRun) -> Json:
    """The sitting on the graph as it now is, then earlier ones, newest first."""
    present = CouncilRecord(run.project)
    earlier = [
        CouncilRecord(run.project, hash) for hash in reversed(run.timeline.councils) if hash != present.hash
    ]
    sittings = [
        {
            "hash": sitting.hash,
            "present": sitting is present,
            "outcome": sitting.outcome,
            "stopped": bool(sitting.stop),
            "standing": sitting.standing,
            "verdicts": list(map(asdict, sitting.verdicts.values())),
            "rebuttal": sitting.rebuttal and asdict(sitting.rebuttal),
            "second": list(map(asdict, sitting.second.values())),
            "failures": list(map(asdict, sitting.failures)),
        }
        for sitting in (present, *earlier)
        if sitting.events
    ]
    return {"sittings": harmless(sittings)}


def report(run: OpenRun) -> Json:
    """The figures of `report --json`, and the tables that `report` prints."""
    figures = measure(run.project)
    return figures | {"tables": harmless([table for table in tables(figures) if table[2]])}


def explained(error: RootrunError) -> dict[str, str]:
    return {"cause": printable(error.cause), "hint": printable(error.hint)}


def harmless(value: Any) -> Any:
    """With every string bounded, its secrets masked and its control characters spelled out."""
    if isinstance(value, dict):
        return {key: harmless(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(harmless, value))
    return excerpt(printable(value), MAX_TEXT) if isinstance(value, str) else value
