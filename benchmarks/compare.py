"""This rootrun against another, in pairs: `python -m benchmarks.compare OTHER HISTORIES`.

OTHER is the `rootrun` program of another install. The work is that of speed.py.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean, stdev

from benchmarks import graphs
from benchmarks.runs import ROOTRUN, Work, site
from benchmarks.speed import FORMATTER, large_repository


def drain(work: Work, program: str) -> float:
    with site(work) as here:
        here.write_graph()
        return here.drain(program=program).seconds


def command(work: Work, words: str, program: str) -> float:
    with site(work) as here:
        here.write_graph()
        if words.startswith("status"):
            here.drain(program=program)
        return min(here.timed(program, *words.split()).seconds for _ in range(3))


def rows(histories: Path) -> Iterator[tuple[str, Callable[[str], float]]]:
    chain = Work(graphs.chain(8, 4), jobs=8)
    drains = {
        "train": Work(graphs.independent(16, 3), jobs=8, hook="sleep 3", limits={"gates": 8}),
        "chain-off": replace(chain, header={"overlap": False}),
        "chain": chain,
        "chain-catch-up": replace(chain, catch_up=0.25),
        "layers": Work(graphs.layers(3, 4, 2), hook="sleep 1"),
        "formatter": Work(graphs.independent(8), jobs=8, hook=FORMATTER),
        **{f"instant-{count}": Work(graphs.independent(count)) for count in (1, 40, 100, 1000)},
        "large": large_repository(35),
        **{history.stem: graphs.replay(history) for history in sorted(histories.glob("*.jsonl"))},
    }
    yield from ((name, partial(drain, work)) for name, work in drains.items())
    yield "check", partial(command, Work(graphs.with_globs(1000)), "check graph.yaml")
    yield "help", partial(command, Work(graphs.independent(1)), "--help")
    yield "status", partial(command, Work(graphs.layers(3, 4, 0)), "status graph.yaml")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other")
    parser.add_argument("histories", type=Path)
    parser.add_argument("--pairs", type=int, default=4, help="at least 2")
    parser.add_argument("--only", nargs="+")
    args = parser.parse_args()
    for name, run in rows(args.histories):
        if args.only and name not in args.only:
            continue
        orders = ([ROOTRUN, args.other][:: -1 if n % 2 else 1] for n in range(args.pairs))
        pairs = [{program: run(program) for program in order} for order in orders]
        ratios = [pair[ROOTRUN] / pair[args.other] for pair in pairs]
        ours, theirs = (mean(pair[program] for pair in pairs) for program in (ROOTRUN, args.other))
        ratio = f"{mean(ratios):.3f} x, standard error {stdev(ratios) / len(ratios) ** 0.5:.3f}"
        print(f"{name:15} {ours:6.2f} s against {theirs:6.2f} s: {ratio}", flush=True)


if __name__ == "__main__":
    main()
