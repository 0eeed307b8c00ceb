"""What the page shows of one node, as JSON."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import dropwhile

from rootrun import events as ev
from rootrun.base.text import failure_line, one_line, plural, without_colours
from rootrun.project.decisions import decision, what_comes_back, what_goes_with
from rootrun.project.revision_diff import readable_diff
from rootrun.project.status import Status
from rootrun.terminal.colours import as_tokens
from rootrun.web.diff import MAX_LINES, follow, highlighted
from rootrun.web.runs import OpenRun
from rootrun.web.views import Json, outline, sanitized

MAX_GATES = 20
MAX_HISTORY = 500

_HOOK_RESULTS = {"green": "passed", "red": "failed", "rewrote": "rewrote files", "void": "run was discarded"}


def detail(run: OpenRun, status: Status, id: str, lines: int = MAX_LINES) -> Json:
    project, node = run.project, status.nodes[id]
    repo, record, attempt = project.repo, node.record, node.record.attempt
    history, attempts = run.timeline.histories.get(id, []), [*record.earlier, attempt]
    # The work is read once, so that the diff, its fingerprint and the identity describe the same files.
    work = (asked := decision(project, id, node)).work
    gates = [(at, event) for at, event in history if isinstance(event, ev.Gated | ev.Tried)]
    texts = {
        **project.graph.nodes[id].text,
        "writes": [*project.graph.writes[id].patterns, *attempt.widened],
        "reason": node.reason and without_colours(node.reason),
        "offers": asked.offers,
        "if_dropped": what_goes_with(project, id),
        "if_revised": what_comes_back(project, id),
        "unreadable": asked.problem,
        "worktree": node.worktree,
        "agents": {role: name for each in attempts for role, name in each.agents.items()},
        "message": repo.message(node.commit) if node.commit else attempt.message,
        "brief": attempt.brief,
        "guidance": [text for each in attempts for text in each.guidance]
        + [r.text for r in record.revisions],
        "handover": attempt.handover,
        "proof": without_colours(attempt.proof),
        "proposal": record.proposal and {"reason": record.proposal.reason, "diff": record.proposal.diff},
        "findings": findings(run, id, work),
        "story": [(at, text) for at, event in history[-MAX_HISTORY:] if (text := _describe(event))],
    }
    return {
        **outline(run, id, node, status.running),
        **sanitized(texts),
        "identity": asked.identity,
        "gates": [_gate(at, event) for at, event in gates[-MAX_GATES:]],
        "deps": project.graph.deps[id],
        "work": work,
        "fingerprint": work and repo.fingerprint(work),
        "diff": highlighted(readable_diff(project, work) if work else "", lines),
        "revision": revision(run, id, work, lines),
    }


def revision(run: OpenRun, id: str, work: str | None, lines: int) -> Json | None:
    """What the node's latest revision asked for, and what it has changed in this work."""
    project, record = run.project, run.project.log.state.nodes[id]
    if not work or not (since := record.revised_from) or since not in project.repo.objects:
        return None
    asked = [text for _, text in dropwhile(lambda request: request[0] != since, _requests(run, id))]
    return {
        "asked": sanitized(asked),
        "answered": not record.revisions and not record.attempt.guidance_due,
        "diff": highlighted(readable_diff(project, work, since), lines),
    }


def _requests(run: OpenRun, id: str) -> Iterator[tuple[str, str]]:
    """What a person has asked of the node, each with the work that it had at the time."""
    for _, event in run.timeline.histories[id]:
        if isinstance(event, ev.Revised):
            yield event.since, event.text
        elif isinstance(event, ev.Resolved) and event.guidance:
            yield event.work, event.guidance


def findings(run: OpenRun, id: str, work: str | None) -> list[Json]:
    """Each new commit of a node numbers its findings from F1, so each finding says which round it is from."""
    record = run.project.log.state.nodes[id]
    rounds = [attempt.disputes for attempt in (*record.earlier, record.attempt) if attempt.disputes]
    return [
        {
            **{key: (part := getattr(found, key)) and asdict(part) for key in ("finding", "ruling", "reply")},
            "open": found.open,
            "outcome": found.outcome,
            "raised_again": found.raised_again and found.raised_again.finding.id,
            "round": number,
            "at": _line_now(run, id, found.finding, work),
        }
        for number, disputes in enumerate(rounds, 1)
        for found in disputes.values()
    ]


def _gate(at: float, event: ev.Gated | ev.Tried) -> Json:
    plain, lines = without_colours(event.output), as_tokens(event.output)
    return {
        **sanitized({"at": at, "result": event.result, "output": plain, "hooks": event.hooks}),
        "asked_for": isinstance(event, ev.Tried),
        "lines": lines,
        "failure": failure_line(plain.split("\n")) if event.result == "red" else None,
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
        case ev.Revised():
            return f"A person asked for a change: {one_line(event.text)}"
        case ev.Dropped():
            return "A person dropped it"
        case ev.Restored():
            return "A person brought it back"
        case ev.Landed():
            return f"Landed as {event.commit[:10]}"
    return ""
