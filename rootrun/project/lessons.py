"""What a run leaves for people to read: its roadmap, and the lessons that it offers."""

from collections.abc import Iterator
from contextlib import suppress

from rootrun.base.text import markdown_table, one_line
from rootrun.project.project import Project
from rootrun.project.status import Status
from rootrun.record.attempt import Attempt

ROADMAP = "roadmap.md"


def write_roadmap(project: Project, status: Status) -> None:
    graph, rows = project.graph, []
    for id, found in status.nodes.items():
        node, attempt = graph.nodes[id], found.record.attempt
        writes = [*graph.writes[id].patterns, *attempt.widened]
        lists = (", ".join(items) for items in (graph.deps[id], node.reads, writes))
        note = found.reason or attempt.handover or ""
        rows.append(
            [id, found.state, (found.commit or "")[:10], one_line(node.intent), *lists, one_line(note, 500)]
        )
    headings = ["Node", "State", "Commit", "Intent", "After", "Reads", "Writes", "Note or hand-over"]
    with suppress(OSError):  # it is only a view
        (project.folder / ROADMAP).write_text(
            f"# {graph.name}\n\n{markdown_table(headings, rows)}\n", "utf-8"
        )


def lessons(project: Project) -> list[str]:
    """As lines for the lessons file, less those that it has."""
    file = project.repo.root / project.config.lessons
    known = file.read_text("utf-8-sig", "replace") if file.exists() else ""
    lines = dict.fromkeys(f"- {one_line(lesson, 400)}" for lesson in _lessons(project))
    return [line for line in lines if line not in known]


def _lessons(project: Project) -> Iterator[str]:
    for id, node in project.graph.nodes.items():
        if record := project.log.state.nodes.get(id):
            for attempt in (*record.earlier, record.attempt):
                yield from _taught(attempt, ", ".join(node.writes))


def _taught(attempt: Attempt, writes: str) -> Iterator[str]:
    if attempt.widened:
        yield f"A change to {writes} also needed {', '.join(attempt.widened)}."
    if len(attempt.reds) > 1:
        yield f"A change to {writes} met {len(attempt.reds)} red hooks, first: {attempt.reds[0]}"
    for dispute in attempt.disputes.values():
        if dispute.ruling and dispute.ruling.uphold and not dispute.finding.strays:
            yield f"Upheld in review of {dispute.finding.path or writes}: {dispute.finding.claim}"
