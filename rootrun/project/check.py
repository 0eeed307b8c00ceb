"""`rootrun check`: everything that can be said about a graph without calling a model."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from rootrun.base.migrations import clash, migration_at
from rootrun.base.writeset import WriteSet
from rootrun.errors import RootrunError
from rootrun.graph.add_writes import add_writes
from rootrun.graph.advice import Advice, advise
from rootrun.graph.implied.tree import missing
from rootrun.graph.nodes import Graph
from rootrun.graph.simulator import Start, preview
from rootrun.graph.suggest import History
from rootrun.project.checkout import recent_changes
from rootrun.project.project import Project
from rootrun.record.log import Log

RECENT_RUNS = 20


@dataclass(frozen=True)
class Checked:
    jobs: int
    starts: dict[str, Start]  # in order
    suggested: dict[str, dict[str, str]]  # paths that each node will probably also change, with the evidence
    advice: Advice
    same_numbers: list[str] = field(default_factory=list)  # a sentence for each pair of migrations


def checked(project: Project, jobs: int | None = None) -> Checked:
    graph = project.planned_graph()
    starts = preview(graph, jobs := jobs or project.config.limits.jobs)
    advice = advise(graph, jobs, list(starts))
    return Checked(jobs, starts, _suggestions(project, graph), advice, list(_same_numbers(project, graph)))


def add_missing_writes(project: Project) -> dict[str, list[str]]:
    """Write implied and suggested paths into the graph's file. A landed node's text is left as it landed."""
    graph = project.planned_graph()
    suggested, landed = _suggestions(project, graph), project.landed()
    in_file = (id for id in graph.nodes if id not in landed and id not in graph.added)
    if added := {id: new for id in in_file if (new := [*graph.implied[id], *suggested[id]])}:
        add_writes(project.load(project.graph.path), added, project.load)
    return added


def _suggestions(project: Project, graph: Graph) -> dict[str, dict[str, str]]:
    widenings = list(_widenings(project))
    history, found = History(recent_changes(project.repo), project.layout), {}
    for id, writes in graph.writes.items():
        evidence = history.suggested(writes)
        for name, earlier, paths in widenings:
            if pair := writes.without(graph.hot).meeting(earlier):
                why = f"node {name}, which wrote {pair[1]}, had to be widened to it"
                evidence |= dict.fromkeys(paths, why)
        found[id] = missing(evidence, writes | graph.hot.patterns)
    return found


def _same_numbers(project: Project, graph: Graph) -> Iterator[str]:
    """Migrations that a node names, and whose number an earlier node or a file in the checkout has."""
    tree = project.layout.tree
    named = [(id, path.rstrip("/")) for id, node in graph.nodes.items() for path in node.writes]
    new = [(id, p, own) for id, p in named if (own := migration_at(p)) and not tree.covered(p)]
    old = (path for folder in {own.folder for _, _, own in new} for path in tree.starting(folder))
    taken = {found[:2]: (found, f"{path}, which exists") for path in old if (found := migration_at(path))}
    for id, path, own in new:
        other, where = taken.setdefault(own[:2], (own, f"{path}, which {id} writes"))
        if clash(own, other):
            yield f"{id} writes {path}, with the same number as {where}."


def _widenings(project: Project) -> Iterator[tuple[str, WriteSet, list[str]]]:
    """In this clone's recent runs: each widened node, its write set and what that lacked."""
    logs = sorted(project.folder.parent.glob("*/events.jsonl"), key=lambda path: path.stat().st_mtime)
    for path in logs[-RECENT_RUNS:]:
        with suppress(RootrunError):  # another run's damaged log is no reason to withhold advice
            for id, record in Log(path.parent).state.nodes.items():
                for attempt in (*record.earlier, record.attempt):
                    if attempt.widened and attempt.text:
                        yield id, WriteSet(attempt.text["writes"]), attempt.widened
