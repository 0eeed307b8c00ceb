"""Revising the second of 12 landed nodes and dropping the seventh: `python -m benchmarks.revising`.

The hook takes 3 s, there are 12 gates, commits are signed, and agents are instant. Exits 1 on a miss.
"""

import statistics
import subprocess
import sys

from benchmarks.runs import ROOTRUN, Task, Work, Wrong, site

HOOK_SECONDS = 3
TARGET_HOOK_TIMES = 3
BRANCH = "rootrun/graph"


def measure() -> tuple[float, int]:
    """The seconds that both requests and the drain take, and the number of hook runs."""
    hook = f'sleep {HOOK_SECONDS}; git write-tree >> "$BENCH/green"'
    with site(Work([Task(f"n{n}") for n in range(12)], 12, hook, limits={"gates": 12})) as here:
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", here.bench / "key"], check=True)
        signing = {"gpg.format": "ssh", "user.signingkey": str(here.bench / "key"), "commit.gpgsign": "true"}
        for setting in signing.items():
            here.git("config", *setting)
        here.write_graph()
        runs_before = here.drain().hook_runs
        ids = here.landed(BRANCH)
        (here.bench / f"{ids[1]}.revise").write_text(f"echo revised > {ids[1]}.txt")
        commands = [("revise", ids[1], "Change it."), ("drop", ids[6]), ("drain",)]
        results = [here.timed(ROOTRUN, verb, "graph.yaml", *rest) for verb, *rest in commands]

        if (
            here.landed(BRANCH) != ids[:6] + ids[7:]
            or here.git("show", f"{BRANCH}:{ids[1]}.txt") != "revised\n"
        ):
            raise Wrong("the branch is not what was asked for")
        for commit in here.git("rev-list", f"main..{BRANCH}").split():
            raw, green = here.git("cat-file", "commit", commit), (here.bench / "green").read_text()
            note = here.git("notes", "--ref=rootrun", "show", commit)
            if raw.split()[1] not in green or "\ngpgsig " not in raw or "Reviewed" not in note:
                raise Wrong(f"{commit} lacks a green hook, a signature or its note")
        return sum(result.seconds for result in results), results[-1].hook_runs - runs_before


def main() -> int:
    seconds, runs = zip(*(measure() for _ in range(3)), strict=True)
    times = statistics.median(seconds) / HOOK_SECONDS
    verdict = "met" if times <= TARGET_HOOK_TIMES else "MISS"
    print(f"{verdict}  {statistics.median(seconds):.1f} s, {times:.2f} hook times, {max(runs)} hook runs")
    return verdict != "met"


if __name__ == "__main__":
    sys.exit(main())
