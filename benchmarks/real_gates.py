"""A node's gate against the same commit made by hand, on a real repository with its own hook.

    python -m benchmarks.real_gates REPOSITORY --install COMMAND [--setup COMMAND] [--tip COMMIT]

The last commits are made again in two worktrees of a new clone: by hand in one, and as a chain of nodes in
the sandbox. The stand-in agent makes the commits by hand, so that the two sides take turns to go first.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.runs import ROOTRUN
from rootrun import events as ev
from rootrun.app.gate_trials import unshared_bytes
from rootrun.record.log import Log
from rootrun.record.phases import Phase

TARGET = 1.2

_BY_HAND = """\
for patch in "$BENCH"/*.patch; do
    name=${patch%.patch}
    [ "${name##*/}" -le "$1" ] && [ ! -e "$name.seconds" ] || continue
    (cd "$BENCH/hand" && git apply --index "$patch" && { time git commit -qF "$name.message" >&3 2>&3; }) \\
        3>&2 2> "$name.seconds" || exit 1
done
"""
_AGENT = """\
[ "$ROOTRUN_ROLE" = reviewer ] && echo '{"findings": []}' && exit
[ "$ROOTRUN_STEP" = implement ] || exit 1
bash "$BENCH/by-hand.sh" $((10#$ROOTRUN_NODE / 2 * 2)) && git apply "$BENCH/$ROOTRUN_NODE.patch" &&
    cat "$BENCH/$ROOTRUN_NODE.answer"
"""


def git(folder: Path, *args: str) -> str:
    return subprocess.check_output(["git", "-C", folder, *args], text=True, errors="surrogateescape")


def write_graph(bench: Path, commits: list[str], setup: str) -> list[str]:
    repo, ids, nodes = bench / "repo", [f"{n:03}" for n in range(len(commits))], []
    for number, (id, commit) in enumerate(zip(ids, commits, strict=True)):
        message, between = git(repo, "log", "-1", "--format=%B", commit), (f"{commit}^", commit)
        git(repo, "diff", "--binary", f"--output={bench / id}.patch", *between)
        (bench / f"{id}.message").write_text(message)
        (bench / f"{id}.answer").write_text(json.dumps({"status": "ready", "message": message}))
        writes = git(repo, "diff", "--name-only", "--no-renames", "-z", *between).split("\0")[:-1]
        nodes.append({"id": id, "intent": id, "acceptance": id, "writes": writes, "deps": ids[:number][-1:]})
    (bench / "by-hand.sh").write_text(_BY_HAND)
    (bench / "agent.sh").write_text(_AGENT)
    agents = {name: {"command": ["bash", str(bench / "agent.sh")], "family": name} for name in "ab"}
    config = {"agents": agents, "setup": [setup] if setup else [], "sandbox": "required", "deny": []}
    (bench / "rootrun.yaml").write_text(json.dumps(config))
    (bench / "graph.yaml").write_text(json.dumps({"overlap": False, "nodes": nodes}))
    return ids


def gate_seconds(repo: Path) -> dict[str, float]:
    """From the moment that each node joins the train until it has landed."""
    began: dict[str, float] = {}
    took: dict[str, float] = {}

    def note(event: ev.Event, at: float) -> None:
        if isinstance(event, ev.Entered) and event.doing == Phase.QUEUED:
            began.setdefault(event.node, at)
        elif isinstance(event, ev.Landed):
            took[event.node] = at - began[event.node]

    Log(repo / ".git/rootrun/runs/graph", timed=note)
    return took


def measure(bench: Path, args: argparse.Namespace) -> bool:
    repo, hand = bench / "repo", bench / "hand"
    env = os.environ | {"BENCH": str(bench), "ROOTRUN_HOME": str(bench / "home"), "TIMEFORMAT": "%R"}

    def run(command: str, folder: Path) -> None:
        subprocess.run(["bash", "-ec", command], cwd=folder, env=env, check=True, stdout=sys.stderr)

    git(bench, "clone", "--quiet", "--no-checkout", str(args.repository.resolve()), "repo")
    commits = git(repo, "rev-list", "--first-parent", f"-n{args.commits + 2}", args.tip).split()[::-1]
    git(repo, "switch", "--quiet", "--create", "measured", f"{commits[0]}^")
    git(repo, "config", "user.name", "Bench")
    git(repo, "config", "user.email", "bench@example.invalid")
    git(repo, "worktree", "add", "--quiet", str(hand))
    run(args.setup, hand)
    run(f"{args.setup}\n{args.install}", repo)
    # In a linked worktree, a hook that opens .git as a folder would fail.
    (hand / ".git").unlink()
    (hand / ".git").symlink_to(repo / ".git/worktrees/hand")
    ids = write_graph(bench, commits, args.setup)
    run(shlex.join([ROOTRUN, "drain", "../graph.yaml", "--config", "../rootrun.yaml"]), repo)
    run(f"bash by-hand.sh {len(ids)}", bench)

    took = gate_seconds(repo)  # the first two commits warm the caches of each side
    pairs = [(took[id], float((bench / f"{id}.seconds").read_text().split()[-1])) for id in ids[2:]]
    ratio = median(ours / theirs for ours, theirs in pairs)
    ours, theirs = (median(side) for side in zip(*pairs, strict=True))
    total = sum(pair[0] for pair in pairs) / sum(pair[1] for pair in pairs)
    print(f"Time: {ours:.2f} s against {theirs:.2f} s. Median ratio {ratio:.2f}, of the sums {total:.2f}.")
    [first] = bench.glob("home/*/graph/1")
    disk = sum(map(unshared_bytes, first.parent.glob("1*"))), unshared_bytes(hand)
    print(f"Disk: {disk[0] / 1e6:.1f} MB against {disk[1] / 1e6:.1f} MB. Ratio {disk[0] / disk[1]:.2f}.")
    return max(ratio, disk[0] / disk[1]) <= TARGET


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--install", required=True, help="the command that installs its hook")
    parser.add_argument("--setup", default="", help="the command that installs its dependencies")
    parser.add_argument("--tip", default="HEAD")
    parser.add_argument("--commits", type=int, default=10)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="rootrun-bench-") as bench:
        met = measure(Path(bench).resolve(), args)
    print(f"{'Met' if met else 'MISSED'}: at most {TARGET} x the time and the disk.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
