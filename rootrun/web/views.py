"""What the page shows of a whole run, as JSON."""

import shlex
import time
from dataclasses import asdict
from typing import Any

from rootrun import events as ev
from rootrun.app.report import measure
from rootrun.base.text import excerpt, one_line, printable, without_colours
from rootrun.errors import RootrunError
from rootrun.planning.council_record import CouncilRecord
from rootrun.project.decisions import choices, what_goes_with
from rootrun.project.run_lock import is_running
from rootrun.project.status import NodeStatus, Status, read_status
from rootrun.project.stops import why_nothing_to_drain, why_stopped
from rootrun.record.state import total
from rootrun.record.tally import Figures
from rootrun.terminal.report import tables
from rootrun.terminal.table import clock, cost, usd
from rootrun.web.runs import OpenRun

MAX_TEXT = 30_000  # characters

Json = dict[str, Any]


def overview(run: OpenRun) -> Json:
    project, times = run.project, run.timeline
    status, state = read_status(project), project.log.state
    limits, configured = state.drain or project.config.limits, project.config.limits
    tokens = total(record.subscribed for record in state.nodes.values())
    asleep = status.running and times.slept and times.slept.until > time.time()
    stop = None if run.problem else why_stopped(project, status)
    texts = {
        "problem": run.problem and error_json(run.problem),
        "ended": state.ended and asdict(state.ended),
        # The run's name works from any folder, and puts no path of this machine into an exported page.
        "stopped": stop and asdict(stop) | {"command": f"rootrun drain {shlex.quote(project.graph.name)}"},
        "nothing_to_drain": why_nothing_to_drain(status),
        "asleep": asdict(times.slept) if asleep and times.slept else None,
        "notices": list(map(without_colours, times.notices[-20:])),
    }
    return {
        **sanitized(texts),
        **_figures(state.tally.of_run(status.running), budget=usd(limits.budget_usd)),
        "name": project.graph.name,
        "branch": project.branch.name,
        "base": project.base(),
        "running": status.running,
        "done": status.done and not run.problem,
        "begun": bool(state.drain),
        "jobs": limits.jobs,
        "budget_usd": limits.budget_usd,
        "configured": {"jobs": configured.jobs, "budget_usd": configured.budget_usd},
        "subscription_tokens": tokens.input + tokens.output,
        "nodes": [outline(run, id, n, status.running) for id, n in status.nodes.items()],
        "parents": [_parent(run, status, id) for id in status.parents],
    }


def outline(run: OpenRun, id: str, node: NodeStatus, running: bool) -> Json:
    record, graph = node.record, run.project.graph
    return {
        "id": id,
        "state": node.state,
        "intent": one_line(graph.nodes[id].intent),
        "deps": graph.deps[id],
        "reason": one_line(without_colours(node.reason or ""), 600),
        "commit": node.commit,
        **_figures(run.project.log.state.tally.of([id], running), bool(record.subscribed)),
        "pull_request": run.project.log.state.publication.link(id),
        "begun": bool(record.attempt.text),
        "subscription": bool(record.subscribed),
        "question": bool(node.question),
        "dropped": record.dropped,
        "choices": [] if run.problem else choices(node),
        "happened": sorted(
            {kind for _, event in run.timeline.histories.get(id, ()) if (kind := _kind(event))}
        ),
    }


def _parent(run: OpenRun, status: Status, id: str) -> Json:
    project, members = run.project, run.project.graph.members[id]
    records = [status.nodes[member].record for member in members]
    return {
        "id": id,
        "state": status.parents[id],
        "intent": one_line(project.graph.parents[id].intent),
        "members": members,
        "begun": any(record.attempt.text for record in records),
        "if_dropped": what_goes_with(project, id),
        **_figures(project.log.state.tally.of(members, status.running), any(r.subscribed for r in records)),
    }


def _figures(figures: Figures, subscription: bool = False, **more: str) -> Json:
    """The page shows the texts in `shown`, so that it rounds exactly as the terminal does."""
    shown = {
        "seconds": clock(figures.seconds),
        "waiting": clock(figures.waiting_seconds),
        "spent": cost(figures.spend_usd, subscription),
        "reserved": cost(figures.reserved_usd, False),
    }
    return vars(figures) | {"shown": shown | more}


def _kind(event: ev.NodeEvent) -> str:
    """The kinds of event that nodes can be filtered by."""
    match event:
        case ev.Gated(result="red") | ev.Tried(result="red"):
            return "red"
        case ev.Ruled() if any(ruling.uphold for ruling in event.rulings):
            return "upheld"
        case ev.Revised() | ev.Resolved(action="guide"):
            return "revised"
        case ev.Escalated():
            return "asked"
        case ev.Moved() if event.conflicts:
            return "conflicted"
    return ""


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
