"""The graphs that are measured. All are seeded."""

import json
import random
import re
from collections.abc import Sequence
from pathlib import Path

from benchmarks.runs import Task, Work
from rootrun.base.writeset import WriteSet
from rootrun.graph.nodes import Graph, Node
from rootrun.graph.simulator import simulate


def independent(count: int, seconds: float = 0) -> list[Task]:
    return [Task(f"n{n}", seconds) for n in range(count)]


def chain(count: int, seconds: float = 0) -> list[Task]:
    return [Task(f"n{n}", seconds, [f"n{n - 1}"] if n else []) for n in range(count)]


def layers(count: int, width: int, seconds: float) -> list[Task]:
    """Each node depends on the whole layer before."""
    return [
        Task(f"n{layer}-{n}", seconds, [f"n{layer - 1}-{dep}" for dep in range(width) if layer])
        for layer in range(count)
        for n in range(width)
    ]


def many_files(count: int) -> list[str]:
    return [f"pkg{n // 1000}/mod{n // 20 % 50}/file{n % 20}.txt" for n in range(count)]


def replay(history: Path, last: int = 40) -> Work:
    """A node per commit, which depends on the commits that last touched its paths."""
    # The gate's own files are renamed: a node that writes one waits for a person.
    lines = re.sub(r'"(?=\.husky/|\.pre-commit-config)', '"_', history.read_text()).splitlines()
    commits = [c for c in map(json.loads, lines) if c["write"] or c["delete"]]
    files: set[str] = set()
    for commit in commits[:-last]:
        files = (files - set(commit["delete"])) | set(commit["write"])
    rng, tasks, touched_by = random.Random(history.name), [], dict[str, str]()
    for number, commit in enumerate(commits[-last:]):
        paths = commit["write"] + commit["delete"]
        deps = sorted({touched_by[path] for path in paths if path in touched_by})
        tasks.append(Task(f"n{number}", round(rng.uniform(1, 4), 2), deps, commit["write"], commit["delete"]))
        touched_by |= dict.fromkeys(paths, f"n{number}")
    return Work(tasks, jobs=8, files=sorted(files))


def lower_bound(tasks: Sequence[Task], jobs: int) -> float:
    """The longest chain of nodes that share paths, or all the work spread evenly, whichever is longer."""
    ends: dict[str, float] = {}
    for task in tasks:
        ends[task.id] = task.seconds + max((ends[dep] for dep in task.deps), default=0)
    return max(*ends.values(), sum(task.seconds for task in tasks) / jobs)


def without_overhead(work: Work) -> float:
    """What the scheduler would take if only the agents took time. It cannot know how long each will."""
    nodes = [
        Node(id=t.id, intent="-", acceptance=("-",), writes=(*t.written, *t.deletes), deps=tuple(t.deps))
        for t in work.tasks
    ]
    return simulate(_graph(nodes), work.jobs, {t.id: t.seconds for t in work.tasks}, work.catch_up).time


def with_globs(count: int) -> list[Task]:
    rng = random.Random(0)
    forms = ["src/{}/*.py", "src/{}/api/", "tests/{}/**/*.py", "docs/{}*.md", "web/{}/**/index.ts?"]
    return [
        Task(
            f"n{n}",
            deps=[f"n{dep}" for dep in rng.sample(range(n), min(n, rng.randint(0, 2)))],
            writes=[form.format(f"part{rng.randrange(count // 4)}") for form in forms],
        )
        for n in range(count)
    ]


def random_graph(seed: int, overlap: bool) -> tuple[Graph, int, dict[str, float]]:
    """A graph, its jobs, and each node's work."""
    rng = random.Random(seed)
    count, nodes = rng.randint(4, 40), dict[str, Node]()
    paths = [f"f{n}" for n in range(count * rng.choice([2, 5, 20]))]
    for id in (f"n{n}" for n in range(count)):
        deps = tuple(rng.sample(list(nodes), min(len(nodes), rng.randint(0, 3))))
        writes = tuple(rng.sample(paths, rng.randint(1, 3)))
        nodes[id] = Node(id=id, intent="-", acceptance=("-",), writes=writes, deps=deps, overlap=overlap)
    return _graph(list(nodes.values())), rng.choice([2, 4, 8]), {id: rng.uniform(1, 10) for id in nodes}


def _graph(nodes: list[Node]) -> Graph:
    """Each comes after its deps."""
    depth: dict[str, int] = {}
    for node in reversed(nodes):
        depth[node.id] = 1 + max((depth[other.id] for other in nodes if node.id in other.deps), default=0)
    return Graph(Path(), "bench", {n.id: n for n in nodes}, {n.id: WriteSet(n.writes) for n in nodes}, depth)
