"""What the page shows of one node, as JSON."""

import re
from contextlib import suppress
from dataclasses import asdict

from rootrun import events as ev
from rootrun.base.text import one_line, plural
from rootrun.project.revision_diff import current_work
from rootrun.project.status import Status
from rootrun.web.diff import MAX_LINES, follow, highlighted
from rootrun.web.runs import OpenRun
from rootrun.web.views import Json, outline, sanitized

MAX_GATES = 20
MAX_HISTORY = 500

_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_HOOK_RESULTS = {"green": "passed", "red": "failed", "rewrote": "rewrote files", "void": "run was discarded"}


def detail(run: OpenRun, status: Status, id: str, lines: int = MAX_LINES) -> Json:
    project, node = run.project, status.nodes[id]
    repo, record, attempt = project.repo, node.record, node.record.attempt
    history = run.timeline.histories.get(id, [])
    # The ref is read once, so that the fingerprint and the diff describe the same snapshot.
    work = current_work(project, id, node)
    findings = [asdict(d) | {"at": _line_now(run, id, d.finding, work)} for d in attempt.disputes.values()]
    gates = [(at, event) for at, event in history if isinstance(event, ev.Gated | ev.Tried)]
    texts = {
        **project.graph.nodes[id].text,
        "writes": [*project.graph.writes[id].patterns, *attempt.widened],
        "reason": node.reason,
        "worktree": node.worktree,
        "agents": attempt.agents,
        "message": repo.message(node.commit) if node.commit else attempt.message,
        "brief": attempt.brief,
        "guidance": [*attempt.guidance, *(revision.text for revision in record.revisions)],
        "handover": attempt.handover,
        "proof": attempt.proof,
        "proposal": record.proposal and {"reason": record.proposal.reason, "diff": record.proposal.diff},
        "findings": findings,
        "gates": [
            {"at": at, "result": e.result, "output": _COLOURS.sub("", e.output), "hooks": e.hooks}
            for at, e in gates[-MAX_GATES:]
        ],
        "story": [(at, text) for at, event in history[-MAX_HISTORY:] if (text := _describe(event))],
    }
    return {
        **outline(run, id, node, status.running),
        **sanitized(texts),
        "deps": project.graph.deps[id],
        "fingerprint": work and repo.fingerprint(work),
        "diff": highlighted(repo.diff(work) if work else "", lines),
    }


def _line_now(run: OpenRun, id: str, finding: ev.Finding, work: str | None) -> int | None:
    """A finding's line number refers to the snapshot that was reviewed, and later edits may have moved it."""
    reviews = (e for _, e in reversed(run.timeline.histories[id]) if isinstance(e, ev.Reviewed))
    reviewed = next((review.work for review in reviews if finding in review.findings), None)
    if finding.line and finding.path and reviewed and work:
        with suppress(KeyError):  # git has since collected the snapshot
            return follow(finding.line, run.project.repo.diff(work, reviewed, [finding.path]))
    return finding.line


def _describe(event: ev.NodeEvent) -> str:
    match event:
        case ev.Began():
            return f"Reopened for a follow-up: {event.stale}" if event.stale else "Started"
        case ev.Lifted():
            return (
                "Reopened to be revised or replayed"
                if event.in_place
                else "Reopened to be replayed on a new base"
            )
        case ev.Edited():
            return "Its work changed after the review"
        case ev.Moved():
            conflicts = f", with conflicts in {', '.join(event.conflicts)}" if event.conflicts else ""
            return f"Moved onto the tip{conflicts}"
        case ev.Researched():
            return f"{event.agent} wrote a brief"
        case ev.Answered():
            return f"{event.agent} answered {event.step} with {event.status}"
        case ev.Reviewed():
            return f"{event.agent}'s {event.step} has {plural(len(event.findings), 'finding')}"
        case ev.Strayed():
            return one_line(event.finding.claim)
        case ev.Ruled():
            said = (f"{'upheld' if r.uphold else 'dismissed'} {r.finding}" for r in event.rulings)
            return f"{event.agent} {', '.join([*said, *('added ' + n['id'] for n in event.subtasks)])}"
        case ev.Widened():
            return f"Its write set was widened to include {one_line(', '.join(event.paths))}"
        case ev.Gated() | ev.Tried():
            return f"The hook {_HOOK_RESULTS[event.result]}"
        case ev.Escalated():
            return f"Escalated: {one_line(event.reason)}"
        case ev.Approved():
            return "A person approved its diff"
        case ev.Resolved():
            return f"A person answered with {event.action}"
        case ev.Landed():
            return f"Landed as {event.commit[:10]}"
    return ""
