"""Whether a long drain leaks: `python -m benchmarks.soak [NODES]`. Linux only. Exits 1 if it does."""

import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from benchmarks import graphs
from benchmarks.runs import ROOTRUN, Site, Work, Wrong, site

COLUMNS = ("MB", "open files", "threads", "worktrees", "refs")
PARTS = 5


def sample(here: Site, pid: int) -> list[int]:
    status = dict(re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
    return [
        int(status["VmRSS"]) // 1000,
        len(os.listdir(f"/proc/{pid}/fd")),
        int(status["Threads"]),
        len(os.listdir(here.repo / ".git/worktrees")),
        len(here.git("for-each-ref").splitlines()),
    ]


def main(nodes: int) -> int:
    parts: list[list[list[int]]] = [[] for _ in range(PARTS)]
    with site(Work(graphs.layers(nodes // 4, 4, 0))) as here:
        here.write_graph()
        command = [ROOTRUN, "drain", "graph.yaml"]
        with subprocess.Popen(command, cwd=here.repo, env=here.env, stdout=subprocess.DEVNULL) as drain:
            while drain.poll() is None:
                with suppress(OSError, KeyError):  # it has yet to begin, or has just ended
                    gated = (here.bench / "runs").stat().st_size
                    parts[min(PARTS - 1, gated * PARTS // nodes)].append(sample(here, drain.pid))
                time.sleep(0.1)
        if drain.returncode:
            raise Wrong(f"the drain exited {drain.returncode}")
        here.verify_files("rootrun/graph")
        here.verify_commits("rootrun/graph")
    peaks = [list(map(max, zip(*samples, strict=True))) for samples in parts]
    print(*(f"{name:>11}" for name in ("up to node", *COLUMNS)))
    for number, row in enumerate(peaks, 1):
        print(*(f"{value:11}" for value in (nodes * number // PARTS, *row)))
    # The allowance is for what happens to be in flight at a sample.
    return any(last > 1.2 * first + 2 for first, last in zip(peaks[0], peaks[-1], strict=True))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 2000))
