"""The roadmap file: a table of a run's nodes, for people to read."""

from contextlib import suppress

from rootrun.base.text import markdown_table, one_line
from rootrun.project.project import Project
from rootrun.project.status import Status


def write_roadmap(project: Project, status: Status) -> None:
    graph, rows = project.graph, []
    for id, found in status.nodes.items():
        node, attempt = graph.nodes[id], found.record.attempt
        writes = [*graph.writes[id].patterns, *attempt.widened]
        lists = (", ".join(items) for items in (graph.deps[id], node.reads, writes))
        note = one_line(found.reason or attempt.handover, 500)
        rows.append([id, found.state, (found.commit or "")[:10], one_line(node.intent), *lists, note])
    headings = ["Node", "State", "Commit", "Intent", "After", "Reads", "Writes", "Note or hand-over"]
    text = f"# {graph.name}\n\n{markdown_table(headings, rows)}\n"
    with suppress(OSError):  # nothing depends on this file
        (project.folder / "roadmap.md").write_text(text, "utf-8")
