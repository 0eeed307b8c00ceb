"""Finds what keeps a graph's nodes from running in parallel, and suggests what to do about it."""

import itertools
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from rootrun.base.writeset import WriteSet, reach
from rootrun.graph.implied.tree import name_of, plain
from rootrun.graph.nodes import Graph
from rootrun.graph.simulator import CATCH_UP, Outcome, simulate

MOST_PAIRS = 100

_Overlaps = dict[str, list[str]]  # for each pattern, those that overlap it, including itself

_RELOCK = {
    "uv.lock": "uv lock",
    "poetry.lock": "poetry lock",
    "pdm.lock": "pdm lock --update-reuse",
    "package-lock.json": "npm install --package-lock-only",
    "pnpm-lock.yaml": "pnpm install --lockfile-only",
    "yarn.lock": "yarn install",
    "bun.lock": "bun install --lockfile-only",
    "Cargo.lock": "cargo update --workspace",
    "go.sum": "go mod tidy",
    "Gemfile.lock": "bundle lock",
}


@dataclass(frozen=True)
class Bottleneck:
    path: str
    nodes: list[str]  # the nodes that write this path, or something inside it
    advice: str


@dataclass(frozen=True)
class Unordered:
    """Two nodes whose write sets overlap, with no dependency to decide which goes first."""

    nodes: tuple[str, str]
    path: str


@dataclass(frozen=True)
class Overlap:
    """What it gains and costs to start nodes before their deps have landed."""

    early: list[str]
    speed_up: float  # compared with the same graph without overlap
    extra_work: float  # the catch-up turns, as a share of the specialists' work


@dataclass(frozen=True)
class Advice:
    critical_path: list[str]  # each node depends on the one before, or writes a path that it writes
    speed_up: float  # compared with running one node at a time
    bottlenecks: list[Bottleneck]  # the worst first
    unordered: list[Unordered]  # MOST_PAIRS at most
    overlap: Overlap


def advise(graph: Graph, jobs: int, order: Sequence[str]) -> Advice:
    """`order` lists the nodes in the order in which they start."""
    writes = _merge_alike({id: graph.writes[id].without(graph.hot) for id in order})
    writers: dict[str, list[str]] = defaultdict(list)
    for id in order:
        for pattern in writes[id].patterns:
            writers[pattern].append(id)
    overlaps: _Overlaps = {pattern: [pattern] for pattern in writers}
    queues = {pattern: dict.fromkeys(ids) for pattern, ids in writers.items()}
    for broad, narrow in _overlapping_pairs(list(writers)):
        overlaps[broad].append(narrow)
        overlaps[narrow].append(broad)
        queues[broad] |= dict.fromkeys(writers[narrow])
    shared = sorted((p for p in queues if len(queues[p]) > 1), key=lambda p: -len(queues[p]))
    bottlenecks = [Bottleneck(p, list(queues[p]), _remedy(p, len(writers[p]))) for p in shared]
    outcome = simulate(graph, jobs, dict.fromkeys(order, 1))
    speed_up, overlap = round(len(order) / outcome.time, 2), _overlap(graph, jobs, outcome)
    unordered = list(itertools.islice(_unordered(graph, writes, overlaps), MOST_PAIRS))
    return Advice(_critical_path(graph, writes, overlaps), speed_up, bottlenecks, unordered, overlap)


def mermaid(graph: Graph, advice: Advice) -> str:
    """Arrows are dependencies. Dotted lines join nodes whose write sets overlap with no dependency."""

    def label(text: str) -> str:
        return '"' + re.sub(r"[^\w ./-]", lambda found: f"#{ord(found[0])};", text) + '"'

    name = {id: f"n{number}" for number, id in enumerate(graph.nodes)}
    lines = [f"{name[id]}[{label(id)}]" for id in graph.nodes]
    lines += [f"{name[dep]} --> {name[id]}" for id, deps in graph.deps.items() for dep in deps]
    lines += [f"{name[u.nodes[0]]} -.-|{label(u.path)}| {name[u.nodes[1]]}" for u in advice.unordered]
    lines.append(f"class {','.join(name[id] for id in advice.critical_path)} critical")
    return "\n    ".join(["flowchart LR", *lines, "classDef critical stroke-width:3px"])


def _overlap(graph: Graph, jobs: int, outcome: Outcome) -> Overlap:
    if not (early := [id for id, start in outcome.starts.items() if start.beside]):
        return Overlap([], 1, 0)
    nodes = {id: node.model_copy(update={"overlap": False}) for id, node in graph.nodes.items()}
    without = simulate(replace(graph, nodes=nodes), jobs, dict.fromkeys(nodes, 1)).time
    return Overlap(early, round(without / outcome.time, 2), round(CATCH_UP * len(early) / len(nodes), 3))


def _merge_alike(writes: dict[str, WriteSet]) -> dict[str, WriteSet]:
    """Patterns that differ only after a `**` all overlap each other, so they make one bottleneck."""
    alike = Counter(map(reach, {pattern for written in writes.values() for pattern in written.patterns}))

    def merged(written: WriteSet) -> WriteSet:
        patterns = tuple(reach(p) if alike[reach(p)] > 1 else p for p in written.patterns)
        return written if patterns == written.patterns else WriteSet(patterns)

    return {id: merged(written) for id, written in writes.items()}


def _overlapping_pairs(patterns: list[str]) -> Iterator[tuple[str, str]]:
    """The broader pattern comes first. Two overlap only if one's literal prefix starts the other's."""
    starts = sorted((re.split("[*?]", plain(p))[0].rstrip("/"), len(p), p, WriteSet([p])) for p in patterns)
    for place, (start, _, broad, covered) in enumerate(starts):
        while (place := place + 1) < len(starts) and starts[place][0].startswith(start):
            if covered.meeting(starts[place][3]):
                yield broad, starts[place][2]


def _critical_path(graph: Graph, writes: Mapping[str, WriteSet], overlaps: _Overlaps) -> list[str]:
    length: dict[str | None, int] = {None: 0}
    before: dict[str, str | None] = {}
    latest: dict[str, str] = {}  # the last node so far that writes each pattern
    for id, written in writes.items():
        waits_for = [*graph.deps[id], *(latest.get(r) for p in written.patterns for r in overlaps[p])]
        before[id] = max(waits_for, key=length.__getitem__, default=None)
        length[id] = length[before[id]] + 1
        latest |= dict.fromkeys(written.patterns, id)
    path = [max(reversed(list(writes)), key=length.__getitem__)]
    while earlier := before[path[-1]]:
        path.append(earlier)
    return path[::-1]


def _unordered(graph: Graph, writes: Mapping[str, WriteSet], overlaps: _Overlaps) -> Iterator[Unordered]:
    """Sets of nodes are bit masks here, so that this stays fast with thousands of nodes."""
    order = list(writes)
    lineage: dict[str, int] = {}  # a node and its ancestors
    writers: dict[str, int] = defaultdict(int)
    for number, id in enumerate(order):
        lineage[id] = 1 << number
        for dep in graph.deps[id]:
            lineage[id] |= lineage[dep]
        settled = lineage[id]
        for pattern in writes[id].patterns:
            for overlap in overlaps[pattern]:
                while others := writers[overlap] & ~settled:
                    settled |= 1 << (other := others.bit_length() - 1)
                    yield Unordered((order[other], id), max(pattern, overlap, key=len))
            writers[pattern] |= 1 << number


def _remedy(pattern: str, writers: int) -> str:
    name = name_of(plain(pattern))
    if name in _RELOCK:
        folder = plain(pattern).removesuffix(name)
        command = f"cd {shlex.quote(folder[:-1])} && {_RELOCK[name]}" if folder else _RELOCK[name]
        return f"Add to rootrun.yaml: merge: {{{pattern}: {{regenerate: {command}}}}}"
    if re.fullmatch(r"(changes|changelog|history|news|release.?notes)(\.\w+)?", name, re.IGNORECASE):
        return f"Add to rootrun.yaml: merge: {{{pattern}: union}}"
    if name in ("migrations", "migrate", "versions"):
        return "Migrations need an order. Make all the schema's changes in one node that the others follow."
    if "**" in pattern:
        return "`**` overlaps every path beside and below it. Name the folders or files that will change."
    if writers == 1 or pattern.endswith("/") or re.search("[*?]", pattern):
        return "Name the files in it that each node will change."
    return "Let only one node write it. If each only adds lines, mark it `union` under rootrun.yaml's merge."
