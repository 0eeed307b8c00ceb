"""`rootrun lessons`: what went wrong in a run, as advice for the prompts of later runs."""

from collections.abc import Iterator

from rootrun.base.text import one_line
from rootrun.project.project import Project
from rootrun.record.attempt import Attempt


def new_lessons(project: Project) -> list[str]:
    """The lines to add to the lessons file, without those that it has already."""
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
