"""A real repository with a real hook, an isolated home, and rootrun run as a user would run it."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from rootrun.system import sandbox
from tests.support.launch import Launched

SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parents[1]
AGENT = ["sh", str(SUPPORT / "agent.sh")]
AGENTS = {"writer": {"command": AGENT, "family": "one"}, "reader": {"command": AGENT, "family": "two"}}
CLUSTER = os.environ.get("ROOTRUN_TEST_CLUSTER")
BRANCH = "rootrun/graph"
LOG = "rootrun/runs/graph/events.jsonl"
# Logs the tree that it was given, and is red while any file holds the word BAD.
HOOK = 'git write-tree >> "$STAGE/gated"\n! git grep -n BAD'


def node(id, deps="", writes=None, **more):
    plain = {"id": id, "intent": f"Add {id}.", "acceptance": f"{id} exists.", "deps": deps.split()}
    return plain | {"writes": (writes or f"{id}.txt").split()} | more


def answer(**fields):
    return f"printf '%s\\n' {shlex.quote(json.dumps(fields))}"


def finds(*claims):
    return answer(findings=[{"severity": "high", "claim": c, "evidence": f"proof of {c}"} for c in claims])


def rules(**upheld):
    return answer(
        rulings=[{"finding": id, "uphold": up, "reason": f"ruling on {id}"} for id, up in upheld.items()]
    )


def needs(present, what):
    """Skip without an optional tool, except in CI, which installs them all."""
    return pytest.mark.skipif(not present and not os.environ.get("CI"), reason=f"needs {what}")


def tool(name):
    """A program from conda-forge that `.ci/run` installs, or else the one on PATH."""
    return shutil.which(SUPPORT / "conda/bin" / name) or shutil.which(name)


def needs_tool(name):
    return pytest.mark.skipif(not tool(name), reason=f"needs {name}")


sandboxed = needs(not sandbox.why_unavailable(), "a sandbox")
local_only = pytest.mark.skipif(bool(CLUSTER), reason="counts this machine's worktrees")


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


class World:
    def __init__(self, root):
        self.root, self.repo, self.stage = root, root / "my répo", root / "stage"
        for folder in (self.repo, self.stage, root / "home"):
            folder.mkdir()
        self.env = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(root / "home"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "PYTHONUTF8": "1",
            "ROOTRUN_HOME": str(root / "work trees"),
            "STAGE": str(self.stage),
        }
        self.started = []
        self.where = ["--cluster", "local:2"] if CLUSTER else []
        self.prepare = None  # called first in each rootrun process
        (root / "home/.gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.git("init", "-q", "--initial-branch=main")
        self.commit({"README": "one\ntwo\nthree\n", ".gitignore": "/graph.yaml\n/rootrun.yaml\n*.tmp\n"})
        self.hook(HOOK)
        self.config()

    def git(self, *args, cwd=None):
        return subprocess.check_output(["git", *args], cwd=cwd or self.repo, env=self.env, text=True).strip()

    def sh(self, command):
        subprocess.run(command, shell=True, check=True, cwd=self.repo, env=self.env)

    def succeeds(self, command, cwd=None):
        return not subprocess.run(command, shell=True, cwd=cwd or self.repo, env=self.env).returncode

    def use(self, name):
        """Put `tool(name)` first on PATH, without the other programs in its folder."""
        (folder := self.root / f"{name}-bin").mkdir()
        (folder / name).symlink_to(tool(name))
        self.env["PATH"] = f"{folder}{os.pathsep}{self.env['PATH']}"

    def write(self, files):
        for path, text in files.items():
            (self.repo / path).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / path).write_text(text)
            if text.startswith("#!"):
                (self.repo / path).chmod(0o755)

    def commit(self, files):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "-q", "--no-verify", "-m", "A person's commit")

    def hook(self, body, name="pre-commit"):
        self.write({f".git/hooks/{name}": f"#!/bin/sh\n{body}\n"})

    def config(self, **settings):
        self.write(
            {
                "rootrun.yaml": json.dumps(
                    {"agents": AGENTS, "confine": {"writable": str(self.stage)}} | settings
                )
            }
        )

    def graph(self, *nodes, **header):
        self.write({"graph.yaml": json.dumps(header | {"nodes": nodes}, ensure_ascii=False)})

    def on(self, turn, *commands):
        """Script `node.step`, or its nth time as `node.step.n`."""
        (self.stage / f"{turn}.sh").write_text("\n".join(commands) + "\n")

    def start(self, *args, prepare=None):
        drain = Launched(
            ["drain", "graph.yaml", *self.where, *args],
            self.repo,
            self.env,
            self.root / "output",
            prepare or self.prepare,
        )
        self.started.append(drain)
        return drain

    def rootrun(self, *args, code=0, cwd=None):
        self.started.append(Launched(args, cwd or self.repo, self.env, self.root / "said", self.prepare))
        status, said = self.started[-1].wait(180), (self.root / "said").read_text()
        crash = Path(said.split()[-1]).read_text() if "bug in rootrun" in said else ""
        assert status == code, said + crash
        return said

    def drain(self, *args, code=0):
        return self.rootrun("drain", "graph.yaml", *self.where, *args, code=code)

    def resolve(self, *args, code=0):
        return self.rootrun("resolve", "graph.yaml", *args, code=code)

    def revise(self, *args, code=0):
        return self.rootrun("revise", "graph.yaml", *args, code=code)

    def drop(self, id, code=0):
        return self.rootrun("drop", "graph.yaml", id, code=code)

    def on_branch(self, command):
        """A person checks the run's branch out, does something, and switches back."""
        self.sh(f"git switch -q {BRANCH} && {command} && git switch -q main")

    def commits(self):
        return self.git("rev-list", "--reverse", f"main..{BRANCH}").split()

    def files(self):
        return set(self.git("ls-tree", "-r", "--name-only", BRANCH).splitlines()) - {"README", ".gitignore"}

    def status(self):
        return json.loads(self.rootrun("status", "graph.yaml", "--json"))

    def states(self):
        return {id: found["state"] for id, found in self.status()["nodes"].items()}

    def worktree(self, id):
        return Path(self.status()["nodes"][id]["worktree"])

    def lines(self, name):
        path = self.stage / name
        return path.read_text().splitlines() if path.exists() else []

    def steps(self, id):
        return [turn.rpartition(".")[2] for turn in self.lines("turns") if turn.rpartition(".")[0] == id]

    def prompt(self, turn):
        return (self.stage / f"{turn}.prompt").read_text()

    def request(self, turn):
        return json.loads((self.stage / f"{turn}.request").read_text())

    def landed(self):
        return self.git("log", "--reverse", "--format=%(trailers:key=Rootrun-Node,valueonly)", BRANCH).split()

    def file(self, path):
        return self.git("show", f"{BRANCH}:{path}")

    def touched(self):
        return self.git("diff", "--name-only", f"{BRANCH}^", BRANCH).splitlines()

    def trailers(self, commit=BRANCH):
        """As git itself reads them."""
        return self.git("log", "-1", "--format=%(trailers:only,unfold)", commit).splitlines()

    def message(self):
        return self.git("log", "-1", "--format=%B", BRANCH)
