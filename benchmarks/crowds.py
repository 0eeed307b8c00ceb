"""CPU time on 5,000 nodes that wait for each other, against 500: `python -m benchmarks.crowds`.

Exits 1 if `check` or `status` grows more than twelvefold.
"""

import argparse
import sys
import time
from collections.abc import Callable

from benchmarks.runs import ROOTRUN, Task, Work, site
from rootrun.config import Config
from rootrun.graph.file import load_graph
from rootrun.graph.simulator import simulate

MOST_GROWTH = 12


def _sharing(*patterns: str) -> Callable[[int, int], Task]:
    return lambda n, _: Task(f"n{n}", writes=[f"own/{n}.txt", patterns[n % len(patterns)].format(n)])


SHAPES: dict[str, Callable[[int, int], Task]] = {  # each makes the nth of so many nodes
    "file": _sharing("CHANGES"),
    "folder": _sharing("src/"),
    "glob": _sharing("src/*.py"),
    "deep-globs": _sharing("src/**/{}.py"),
    "folder-and-its-files": _sharing("src/", "src/{}.py"),
    "glob-and-its-files": _sharing("src/*.py", "src/{}.py"),
    "chain": lambda n, _: Task(f"n{n}", deps=[f"n{n - 1}"] if n else []),
    "chain-on-a-file": lambda n, _: Task(f"n{n}", deps=[f"n{n - 1}"] if n else [], writes=["CHANGES"]),
    "file-with-followers": lambda n, _: (
        Task(f"n{n}", deps=[f"n{n - 1}"]) if n % 2 else Task(f"n{n}", writes=["CHANGES"])
    ),
    "file-then-one-node": lambda n, count: Task(
        f"n{n}", deps=[f"n{dep}" for dep in range(n)] if n == count - 1 else [], writes=["CHANGES"]
    ),
}


def measure(shape: str, count: int, program: str, runs: int) -> dict[str, float]:
    with site(Work([SHAPES[shape](n, count) for n in range(count)])) as here:
        here.write_graph()
        seconds = {
            command: min(here.timed(program, command, "graph.yaml").cpu_seconds for _ in range(runs))
            for command in ("check", "status")
        }
        graph = load_graph(here.repo / "graph.yaml", here.repo, Config())
    began = time.process_time()
    simulate(graph, here.work.jobs, dict.fromkeys(graph.nodes, 1))
    return seconds | {"scheduling": time.process_time() - began}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=ROOTRUN)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=SHAPES)
    args, missed = parser.parse_args(), False
    for shape in args.only:
        few, many = (measure(shape, count, args.program, args.runs) for count in (500, 5000))
        met = all(many[command] <= MOST_GROWTH * few[command] for command in ("check", "status"))
        said = "; ".join(f"{n} {few[n]:.2f} to {many[n]:.2f} s, {many[n] / few[n]:.1f} x" for n in few)
        print(f"{'met ' if met else 'MISS'}  {shape:20}  {said}", flush=True)
        missed |= not met
    return missed


if __name__ == "__main__":
    sys.exit(main())
