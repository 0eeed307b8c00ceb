"""What a three-node run costs in calls, tokens and dollars, when every role is a model on its real wire.

    python -m benchmarks.cost [--program ROOTRUN] [--against ROOTRUN] [--steps]

The work is in cost_data/, and is done on the `schedule` package, which pip fetches. The models follow a
script, so this measures what rootrun sends, and not how well a model works.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchmarks.cost_bill import Bill, Billed
from benchmarks.cost_script import DATA, Habits, Script
from benchmarks.runs import ROOTRUN, Site, Work, Wrong
from tests.support.loopback import Server

PACKAGE = "schedule==1.2.2"
TARGET = 0.67
HOOK = "ruff format --no-cache --check . && python -m unittest -q"
AGENTS = {"opus": {"model": "anthropic:claude-opus-5-5"}, "gpt": {"model": "openai:gpt-6.2-sol"}}
HABITS = {
    "Every call is made": Habits(rereads=True, gate=False),
    "No reading twice": Habits(rereads=False, gate=False),
    "No reading twice, and the gate": Habits(rereads=False, gate=True),
}


def run(program: str, package: Path, habits: Habits) -> tuple[list[Billed], str]:
    """The calls of one drain, and the tree that it landed."""
    with tempfile.TemporaryDirectory(prefix="rootrun-bench-") as root:
        site, bill = _site(Path(root), package), Bill()
        script = Script(habits, bill)
        with Server(script) as server:
            site.env |= server.env
            site.timed(program, "drain", "graph.yaml")
        if problems := [*server.rejected, *script.steps_not_taken()]:
            raise Wrong(f"The run left its script: {problems}")
        return bill.calls, site.git("rev-parse", "rootrun/graph^{tree}")


def _site(root: Path, package: Path) -> Site:
    site = Site(root, Work([], hook=HOOK))
    shutil.copytree(package / "schedule", site.repo / "schedule")
    for name in ("AGENTS.md", "plan.md", "graph.yaml"):
        shutil.copy(DATA / name, site.repo)
    (site.repo / ".gitignore").write_text("__pycache__/\n/rootrun.yaml\n")
    config = {"agents": AGENTS, "confine": {"writable": str(site.bench)}}
    (site.repo / "rootrun.yaml").write_text(json.dumps(config))
    site.timed("ruff", "format", "--no-cache", ".")
    site.git("add", "--all")
    site.git("commit", "-qm", "Add schedule", "--no-verify")
    return site


def _row(name: str, calls: Sequence[Billed]) -> str:
    tokens, cached = sum(call.input for call in calls), sum(call.read for call in calls)
    output, (warm, cold) = sum(call.output for call in calls), _dollars(calls)
    counts = f"{len(calls):5} {tokens:9,} {cached / tokens:7.0%} {output:7,}"
    return f"  {name:20} {counts} {warm:8.4f} {cold:8.4f}"


def _dollars(calls: Sequence[Billed]) -> tuple[float, float]:
    return sum(call.usd() for call in calls), sum(call.usd(slow=True) for call in calls)


def _show(name: str, calls: Sequence[Billed], by_step: bool) -> None:
    print(_row(name, calls), flush=True)
    steps = defaultdict(list)
    for call in calls if by_step else ():
        steps[call.step].append(call)
    for step in sorted(steps):
        print(_row(f"  {step}", steps[step]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--program", default=ROOTRUN, help="the rootrun to measure")
    parser.add_argument("--against", metavar="PROGRAM", help="another rootrun, to compare it with")
    parser.add_argument("--steps", action="store_true", help="show each step of each node")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="rootrun-bench-") as folder:
        install = ["install", "--quiet", "--no-deps", "--no-compile", "--target", folder, PACKAGE]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
        print(f"{'':22} calls     input  cached  output      USD  if slow")
        for name, habits in HABITS.items():
            print(name)
            calls, tree = run(options.program, Path(folder), habits)
            _show("program", calls, options.steps)
            if options.against:
                others, other_tree = run(options.against, Path(folder), habits)
                if tree != other_tree:
                    raise Wrong("The two programs landed different files.")
                _show("against", others, options.steps)
                warm, cold = (a / b for a, b in zip(_dollars(calls), _dollars(others), strict=True))
                verdict = "met" if warm <= TARGET else "missed"
                print(f"  {'ratio':52} {warm:8.2f} {cold:8.2f}  (target {TARGET}: {verdict})")


if __name__ == "__main__":
    main()
