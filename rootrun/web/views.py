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
from rootrun.terminal.report import tables
from rootrun.web.runs import OpenRun

MAX_TEXT = 30_000  # characters

Json = dict[str, Any]


def overview(run: OpenRun) -> Json:
    project, times = run.project, run.timeline
    status, state = read_status(project), project.log.state
    limits = state.drain or project.config.limits
    reserved = state.reserved_usd(status.running)
    tokens = total(record.subscribed for record in state.nodes.values())
    asleep = status.running and times.slept and times.slept.until > time.time()
    texts = {
        "problem": run.problem and error_json(run.problem),
        "ended": times.ended and asdict(times.ended),
        "asleep": asdict(times.slept) if asleep and times.slept else None,
        "notices": times.notices[-20:],
    }
    return {
        **sanitized(texts),
        "name": project.graph.name,
        "branch": project.branch.name,
        "running": status.running,
        "done": status.done,
        "begun": bool(state.drain),
        "seconds": times.seconds(status.running),
        "jobs": limits.jobs,
        "budget_usd": limits.budget_usd,
        "spend_usd": state.spend - reserved,
        "reserved_usd": reserved,
        "subscription_tokens": tokens.input + tokens.output,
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
        "question": bool(node.question),
        "dropped": record.dropped,
        "choices": [] if run.problem else choices(node),
    }


def timeline(run: OpenRun) -> Json:
    return run.timeline.as_json(is_running(run.project.repo, run.project.graph.name))


def council(run: OpenRun) -> Json:
    """The council's record on the current graph, then its records on earlier versions, newest first."""
    present = CouncilRecord(run.project)
    earlier = [hash for hash in reversed(run.timeline.councils) if hash != present.hash]
    records = [present, *(CouncilRecord(run.project, hash) for hash in earlier)]
    shown = [
        {
            "hash": record.hash,
            "present": record is present,
            "outcome": record.outcome,
            "stopped": bool(record.stop),
            "standing": record.standing,
            "verdicts": list(map(asdict, record.verdicts.values())),
            "rebuttal": record.rebuttal and asdict(record.rebuttal),
            "second": list(map(asdict, record.second.values())),
            "failures": list(map(asdict, record.failures)),
        }
        for record in records
        if record.events
    ]
    return {"sittings": sanitized(shown)}


def report(run: OpenRun) -> Json:
    """The figures of `report --json`, and the tables that `report` prints."""
    figures = measure(run.project)
    return figures | {"tables": sanitized([table for table in tables(figures) if table[2]])}


def error_json(error: RootrunError) -> dict[str, str]:
    return {"cause": printable(error.cause), "hint": printable(error.hint)}


def sanitized(value: Any) -> Any:
    """Shorten every long string, mask its secrets and spell out its control characters."""
    if isinstance(value, dict):
        return {key: sanitized(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(sanitized, value))
    return excerpt(printable(value), MAX_TEXT) if isinstance(value, str) else value
