"""One timed and verified run of a piece of work, by rootrun or by praetor, in a new repository."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

ROOTRUN = str(Path(sys.executable).with_name("rootrun"))

_AGENT = """\
case $ROOTRUN_STEP in
    implement | catch-up | revise) . "$BENCH/$ROOTRUN_NODE.$ROOTRUN_STEP" ;;
    review | recheck) echo '{"findings": []}' ;;
    *) exit 1 ;;
esac
"""
_CLAUDE = """\
#!/bin/sh
all="$*"
id=${all##*<<}
. "$BENCH/${id%%>>*}.implement"
"""


@dataclass(frozen=True)
class Task:
    id: str
    seconds: float = 0
    deps: Sequence[str] = ()
    writes: Sequence[str] = ()  # by default, one file named after it
    deletes: Sequence[str] = ()

    @property
    def written(self) -> Sequence[str]:
        return self.writes if self.writes or self.deletes else [f"{self.id}.txt"]

    def script(self) -> str:
        lines = [f"sleep {self.seconds}"] if self.seconds else []
        were_folders = [path for path in self.written if any(d.startswith(f"{path}/") for d in self.deletes)]
        lines += [shlex.join(["rm", "-rf", "--", *self.deletes, *were_folders])] if self.deletes else []
        if folders := {os.path.dirname(path) for path in self.written} - {""}:
            lines.append(shlex.join(["mkdir", "-p", "--", *folders]))
        return "\n".join([*lines, *(f"echo {self.id} > {shlex.quote(path)}" for path in self.written), ""])


@dataclass(frozen=True)
class Work:
    tasks: Sequence[Task]
    jobs: int = 4
    hook: str = ""
    catch_up: float = 0  # as a share of the task's seconds
    files: Sequence[str] = ("README",)
    header: Mapping[str, object] = field(default_factory=dict)
    limits: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    seconds: float
    hook_runs: int
    megabytes: float
    cpu_seconds: float  # with the children that it waited for


class Wrong(Exception):
    """A run did not produce what it was asked for, so its time means nothing."""


class Site:
    """A repository, with the stand-in agents' scripts beside it."""

    def __init__(self, root: Path, work: Work) -> None:
        self.work, self.repo, self.bench = work, root / "repo", root / "bench"
        for folder in (self.repo, self.bench, root / "home"):
            folder.mkdir()
        path = os.pathsep.join([str(self.bench), str(Path(sys.executable).parent), os.environ["PATH"]])
        self.env = {"PATH": path, "HOME": str(root / "home"), "BENCH": str(self.bench), "LANG": "C.UTF-8"}
        (root / "home/.gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.invalid\n")
        for name in work.files:
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(f"{name}\n")
        self.git("init", "-q", "--initial-branch=main")
        self.git("config", "gc.auto", "0")
        self.git("add", "--all", "--force")
        self.git("commit", "-qm", "Start")
        for task in work.tasks:
            pause = task.seconds * work.catch_up
            (self.bench / f"{task.id}.implement").write_text(task.script())
            (self.bench / f"{task.id}.catch-up").write_text(f"sleep {pause}\n" if pause else "")
        (self.bench / "runs").touch()
        _program(self.repo / ".git/hooks/pre-commit", f'#!/bin/sh\necho >> "$BENCH/runs"\n{work.hook}\n')

    def git(self, *args: str) -> str:
        return subprocess.check_output(["git", *args], cwd=self.repo, env=self.env, text=True)

    def timed(self, *command: str) -> Result:
        os.sync()  # or the run would pay for writing the repository out
        with tempfile.TemporaryFile("w+") as output:
            began = time.perf_counter()
            child = subprocess.Popen(
                command, cwd=self.repo, env=self.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds, child.returncode = time.perf_counter() - began, status
            if status:
                output.seek(0)
                raise Wrong(f"{command[0]} failed:\n{output.read()[-2000:]}")
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        return Result(
            seconds, len((self.bench / "runs").read_text()), megabytes, usage.ru_utime + usage.ru_stime
        )

    def write_graph(self, **settings: object) -> None:
        (self.bench / "agent.sh").write_text(_AGENT)
        agents = {name: {"command": ["sh", str(self.bench / "agent.sh")], "family": name} for name in "ab"}
        config = {"agents": agents, "confine": {"writable": str(self.bench)}}
        config |= {"limits": {"jobs": self.work.jobs, **self.work.limits}, **settings}
        (self.repo / "rootrun.yaml").write_text(json.dumps(config))
        lines = [*(f"{key}: {json.dumps(value)}" for key, value in self.work.header.items()), "nodes:"]
        for task in self.work.tasks:
            lines += [f"  - id: {task.id}", f"    intent: Do {task.id}.", "    acceptance: It is done."]
            lines.append(f"    writes: {json.dumps([*task.written, *task.deletes])}")
            lines += [f"    deps: [{', '.join(task.deps)}]"] if task.deps else []
        (self.repo / "graph.yaml").write_text("\n".join(lines) + "\n")

    def drain(self, *options: str, program: str = ROOTRUN) -> Result:
        result = self.timed(program, "drain", "graph.yaml", *options)
        self.verify_files("rootrun/graph")
        self.verify_commits("rootrun/graph")
        if result.hook_runs < len(self.work.tasks):
            raise Wrong("a hook did not run")
        return result

    def verify_files(self, branch: str) -> None:
        expected: dict[str, str | None] = {}
        for task in self.work.tasks:
            expected |= dict.fromkeys(task.deletes) | dict.fromkeys(task.written, task.id)
        listed = self.git("grep", "-z", "-a", "", branch).removesuffix("\n").split("\n")
        found = dict(line.removeprefix(f"{branch}:").split("\0", 1) for line in listed)
        if wrong := [p for p, id in expected.items() if found.get(p, "").lower() != (id or "")]:
            raise Wrong(f"{len(wrong)} of {len(expected)} files are missing or wrong")

    def landed(self, branch: str) -> list[str]:
        return self.git("log", "--reverse", "--format=%(trailers:key=Rootrun-Node,valueonly)", branch).split()

    def verify_commits(self, branch: str) -> None:
        log = self.landed(branch)
        place = {id: number for number, id in enumerate(log)}
        if sorted(log) != sorted(task.id for task in self.work.tasks):
            raise Wrong("there is not one commit per node")
        if any(place[dep] > place[task.id] for task in self.work.tasks for dep in task.deps):
            raise Wrong("a node landed before its dep")


@contextmanager
def site(work: Work) -> Iterator[Site]:
    with tempfile.TemporaryDirectory(prefix="rootrun-bench-") as root:
        yield Site(Path(root).resolve(), work)


def rootrun(work: Work) -> Result:
    with site(work) as here:
        here.write_graph()
        return here.drain()


def praetor(program: str, work: Work) -> Result:
    with site(work) as here:
        _program(here.bench / "claude", _CLAUDE)
        here.timed(program, "init")
        here.git("add", "--all")
        here.git("commit", "-qm", "Set praetor up", "--no-verify", "--allow-empty")
        for task in work.tasks:
            front = f"id: {task.id}\nstatus: pending\ndepends_on: [{', '.join(task.deps)}]\n"
            front += "parallel_ok: true\nagent: claude\ncreated: 2026-06-08T14:22:00Z\n"
            (here.repo / f".praetor/tasks/{task.id}.md").write_text(f"---\n{front}---\n\nDo <<{task.id}>>.\n")
        options = ["--adapter", "claude", "--max-parallel", str(work.jobs), "--merge-strategy", "auto"]
        result = here.timed(program, "run", *options)
        here.verify_files("main")  # it exits 0 on failure
        return result


def _program(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o755)
