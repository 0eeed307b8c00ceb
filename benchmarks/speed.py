"""Every row of docs/performance.md: `python -m benchmarks.speed HISTORIES`. Exits 1 on a miss."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, median

from benchmarks import graphs, runs
from benchmarks.runs import ROOTRUN, Result, Work, Wrong, rootrun, site
from rootrun.graph.simulator import simulate

FORMATTER = """\
for file in $(git diff --cached --name-only); do
    if grep -q n "$file"; then tr n N < "$file" > "$file.new"; mv "$file.new" "$file"; rewrote=1; fi
done
sleep 1
test -z "$rewrote"
"""
_BARE = """\
for id in "$@"; do
    git reset -q --hard && . "$BENCH/$id.implement" && git add --all && git commit -qm "$id" || exit
done
"""

Rows = Iterator[tuple[str, str, bool]]  # the work, what was measured, and whether that meets the target


@dataclass
class Bench:
    histories: Path
    peer: str
    runs: int

    def paired(self, *contenders: Callable[[], Result]) -> list[list[Result]]:
        """Each one's results. They take turns, so that a slow minute slows them all."""
        rounds = [[run() for run in contenders] for _ in range(self.runs)]
        return [list(results) for results in zip(*rounds, strict=True)]

    def beside(self, work: Work) -> str:
        """One run of praetor, where no target rests on it."""
        try:
            return f"praetor {runs.praetor(self.peer, work).seconds:.1f} s"
        except Wrong as wrong:
            return f"praetor: {str(wrong).splitlines()[0]}"

    def train(self) -> Rows:
        work = Work(graphs.independent(16, 3), jobs=8, hook="sleep 3", limits={"gates": 8})
        [ours] = self.paired(lambda: rootrun(work))
        hooks = max(result.hook_runs for result in ours)
        said = f"{took(ours):.2f} s, {took(ours) / 9:.2f} x ideal; {hooks} hook runs; {self.beside(work)}"
        yield "16 independent, 3 s agents, 3 s hook", said, took(ours) <= 1.15 * 9 and hooks == 16

    def chain(self) -> Rows:
        work = Work(graphs.chain(8, 4), jobs=8)
        off, free, paid = self.paired(
            lambda: rootrun(replace(work, header={"overlap": False})),
            lambda: rootrun(work),
            lambda: rootrun(replace(work, catch_up=0.25)),
        )
        yield "Chain of 8, overlap off", f"{took(off):.2f} s; {self.beside(work)}", True
        for name, ours, target in (("free", free, 6), ("a quarter", paid, 2.5)):
            gain = ratio(off, ours)
            yield f"Chain of 8, catch-up {name}", f"{took(ours):.2f} s, {gain:.2f} x faster", gain >= target

    def layers(self) -> Rows:
        work = Work(graphs.layers(3, 4, 2), hook="sleep 1")
        ours, theirs = self.paired(lambda: rootrun(work), lambda: runs.praetor(self.peer, work))
        said = f"{took(ours):.2f} s; praetor {took(theirs):.2f} s; {ratio(theirs, ours):.2f} x faster"
        yield "12 in 3 layers, 2 s agents, 1 s hook", said, ratio(theirs, ours) >= 2

    def instant(self) -> Rows:
        work = Work(graphs.independent(40))
        ours, theirs = self.paired(lambda: rootrun(work), lambda: runs.praetor(self.peer, work))
        said = f"{took(ours):.2f} s; praetor {took(theirs):.2f} s; {ratio(ours, theirs):.2f} x its time"
        yield "40 independent and instant", said, ratio(ours, theirs) <= 0.5

    def formatter(self) -> Rows:
        for gates in (2, 8):
            work = Work(graphs.independent(8), jobs=8, hook=FORMATTER, limits={"gates": gates})
            hooks = max(rootrun(work).hook_runs for _ in range(self.runs))
            yield f"8 rewritten once, {gates} gates", f"{hooks} hook runs at most", hooks <= 20

    def simulator(self) -> Rows:
        pairs = [[simulate(*graphs.random_graph(seed, on)) for on in (True, False)] for seed in range(500)]
        ratios = [on.time / off.time for on, off in pairs]
        slower = mean(value > 1.05 for value in ratios)
        nodes = sum(len(graphs.random_graph(seed, True)[0].nodes) for seed in range(500))
        extra = sum(bool(start.beside) for on, _ in pairs for start in on.starts.values()) / nodes
        said = f"{mean(ratios):.2f} x the time; over 5% slower in {slower:.1%}; {extra:.2f} more turns a node"
        yield "500 random graphs, overlap on against off", said, mean(ratios) < 1 and slower < 0.05

    def replays(self) -> Rows:
        if not (histories := sorted(self.histories.glob("*.jsonl"))):
            raise Wrong(f"{self.histories} has no histories")
        for history in histories:
            work = graphs.replay(history)
            seconds = median(rootrun(work).seconds for _ in range(self.runs))
            bound = graphs.lower_bound(work.tasks, work.jobs)
            said = f"{seconds:.1f} s, {seconds / bound:.2f} x the bound of {bound:.1f} s"
            said += f"; with no overhead {graphs.without_overhead(work):.1f} s; {self.beside(work)}"
            yield f"Last 40 commits of {history.stem}", said, seconds <= 1.15 * bound

    def large(self) -> Rows:
        """Strictly one node at a time. Start-up and the first checkout cancel out of the difference."""
        few, many = large_repository(5), large_repository(35)
        results = self.paired(
            lambda: rootrun(few), lambda: rootrun(many), lambda: bare(few), lambda: bare(many)
        )
        ours, theirs = (
            [replace(b, seconds=(b.seconds - a.seconds) / 30) for a, b in zip(*pair, strict=True)]
            for pair in (results[:2], results[2:])
        )
        said = (
            f"{took(ours) * 1000:.0f} ms; bare git {took(theirs) * 1000:.0f} ms; {ratio(ours, theirs):.2f} x"
        )
        yield "Each node among 20,000 files", said, ratio(ours, theirs) <= 1.5

    def scale(self) -> Rows:
        small, big = (Work(graphs.independent(count)) for count in (100, 1000))
        few, many = self.paired(lambda: rootrun(small), lambda: rootrun(big))
        growth, memory = ratio(many, few) / 10, max(result.megabytes for result in many)
        said = f"{took(many):.0f} ms a node against {took(few) * 10:.0f} ms, {growth:.2f} x; {memory:.0f} MB"
        yield (
            "1,000 nodes against 100",
            f"{said}; at 100, {self.beside(small)}",
            growth <= 1.3 and memory < 250,
        )

    def commands(self) -> Rows:
        with site(Work(graphs.with_globs(1000))) as big, site(Work(graphs.layers(3, 4, 0))) as drained:
            for here in (big, drained):
                here.write_graph()
            drained.timed(ROOTRUN, "drain", "graph.yaml")
            theirs, *ours = replace(self, runs=max(self.runs, 7)).paired(
                lambda: big.timed(self.peer, "--help"),
                lambda: big.timed(ROOTRUN, "check", "graph.yaml"),
                lambda: big.timed(ROOTRUN, "--help"),
                lambda: drained.timed(ROOTRUN, "status", "graph.yaml"),
            )
        targets = {"check on 1,000 nodes of 5 globs": 2.5, "--help": 0.25, "status of 12 nodes": 0.5}
        for (name, target), results in zip(targets.items(), ours, strict=True):
            share = ratio(results, theirs)
            said = f"{took(results):.2f} s, {share:.2f} x praetor's --help of {took(theirs):.2f} s"
            yield name, said, share <= target


ROWS = "train chain layers instant formatter simulator replays large scale commands".split()  # noqa: SIM905


def large_repository(nodes: int) -> Work:
    files = graphs.many_files(20_000)
    tasks = [replace(task, writes=files[n * 401 :: 997][:5]) for n, task in enumerate(graphs.chain(nodes))]
    return Work(tasks, jobs=1, files=files, header={"overlap": False})


def bare(work: Work) -> Result:
    with site(work) as here:
        result = here.timed("sh", "-c", _BARE, "bare", *(task.id for task in work.tasks))
        here.verify_files("main")
        return result


def took(results: Sequence[Result]) -> float:
    return median(result.seconds for result in results)


def ratio(these: Sequence[Result], those: Sequence[Result]) -> float:
    return median(a.seconds / b.seconds for a, b in zip(these, those, strict=True))


def install_praetor(folder: str) -> str:
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([f"{folder}/bin/pip", "install", "--quiet", "praetor-cli==1.1.0"], check=True)
    return f"{folder}/bin/praetor"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("histories", type=Path, help="a folder of .jsonl histories")
    parser.add_argument("--praetor", help="its program; by default it is installed into a temporary folder")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=ROWS)
    args, missed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.histories, args.praetor or install_praetor(folder), args.runs)
        for name in args.only:
            for work, said, met in getattr(bench, name)():
                print(f"{'met ' if met else 'MISS'}  {work:42}  {said}", flush=True)
                missed |= not met
    return missed


if __name__ == "__main__":
    sys.exit(main())
