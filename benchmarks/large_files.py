"""A file at the size limit, with 2 GB for each process: `python -m benchmarks.large_files`. Linux only.

One node adds the file and the next edits it. Exits 1 if a command fails.
"""

import argparse
import json
import re
import resource
import subprocess
import sys
from http.client import HTTPConnection

from benchmarks.runs import ROOTRUN, Site, Task, Work, Wrong, site
from rootrun.workspace.worktree import MAX_COMMITTED_BYTES

MEMORY_BYTES = 2 << 30
SOURCES = {"short-lines": "yes abc", "one-line": "tr '\\0' x < /dev/zero", "binary": "cat /dev/urandom"}
EDIT = "edited\n"


def measure(source: str, size: int, program: str) -> str:
    tasks = [Task("add", writes=["large"]), Task("edit", deps=["add"], writes=["large"])]
    with site(Work(tasks)) as here:
        here.write_graph(forbid=["^DO NOT COMMIT$"])
        (here.bench / "add.implement").write_text(f"{source} | head -c {size - len(EDIT)} > large")
        (here.bench / "edit.implement").write_text(f"printf '{EDIT}' >> large")
        commands = {
            "drain": [],
            "show": ["edit"],
            "status": [],
            "report": ["--html", str(here.bench / "report.html")],
        }
        results = {name: here.timed(program, name, "graph.yaml", *args) for name, args in commands.items()}
        here.verify_commits("rootrun/graph")
        if int(here.git("cat-file", "-s", "rootrun/graph:large")) != size:
            raise Wrong("the file did not land whole")
        ask_the_page(here, program)
    return "; ".join(f"{name} {r.cpu_seconds:.1f} s, {r.megabytes:.0f} MB" for name, r in results.items())


def ask_the_page(here: Site, program: str) -> None:
    with subprocess.Popen([program, "serve"], cwd=here.repo, env=here.env, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            port, token = re.findall(r":(\d+)/\?token=([\w-]+)", server.stdout.readline().decode())[0]
            for task in here.work.tasks:
                connection = HTTPConnection("127.0.0.1", int(port))
                headers = {"Authorization": f"Bearer {token}"}
                connection.request("GET", f"/api/runs/graph/nodes/{task.id}", headers=headers)
                if not json.load(connection.getresponse()).get("diff", {}).get("files"):
                    raise Wrong("the page does not list the file")
        finally:
            server.terminate()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=ROOTRUN)
    parser.add_argument("--bytes", type=int, default=MAX_COMMITTED_BYTES)
    parser.add_argument("--only", nargs="+", choices=SOURCES, default=SOURCES)
    args, missed = parser.parse_args(), False
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    for name in args.only:
        try:
            print(f"met   {name:12}  {measure(SOURCES[name], args.bytes, args.program)}", flush=True)
        except Wrong as wrong:
            print(f"MISS  {name:12}  {wrong}", flush=True)
            missed = True
    return missed


if __name__ == "__main__":
    sys.exit(main())
