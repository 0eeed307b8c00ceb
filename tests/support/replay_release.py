"""Replay a real release through `rootrun drain`: python -m tests.support.replay_release [--keep DIR]

The difference between two releases of cachetools is split into a graph. The loopback server plays
each node's patch as tool calls, so the SDKs, tools, git and gate are real and only the model is not.
"""

import argparse
import difflib
import os
import re
import shlex
import subprocess
import sys
import tarfile
import tempfile
from contextlib import nullcontext
from pathlib import Path

from ruamel.yaml import YAML

from tests.support.loopback import Call, Say, Server

PACKAGE, OLD, NEW = "cachetools", "5.3.3", "6.0.0"
BRANCH = "rootrun/replay"
GATE_FILE = ".pre-commit-config.yaml"

# Every set of these that holds its own deps passes the gate, so they may land in any allowed order.
NODES = {
    "keys": {
        "intent": "Add a typed key function for methods",
        "writes": ["src/cachetools/keys.py", "tests/test_keys.py"],
    },
    "function-wrappers": {
        "intent": "Add a module of wrappers for cached functions",
        "writes": ["src/cachetools/_cached.py"],
        "specialist": "gpt",
    },
    "method-wrappers": {
        "intent": "Add a module of wrappers for cached methods",
        "writes": ["src/cachetools/_cachedmethod.py"],
    },
    "drop-mru-tests": {
        "intent": "Stop testing the MRU cache",
        "writes": ["tests/test_func.py", "tests/test_mru.py"],
        "specialist": "gpt",
    },
    "core": {
        "intent": "Use the new wrappers, return expired items and remove the MRU cache",
        "writes": ["src/cachetools/__init__.py", "src/cachetools/func.py"],
        "deps": ["function-wrappers", "method-wrappers", "drop-mru-tests"],
    },
    "function-tests": {
        "intent": "Test cached functions with a condition",
        "writes": ["tests/test_cached.py"],
        "deps": ["core"],
    },
    "method-tests": {
        "intent": "Test cached methods with a condition and typed keys",
        "writes": ["tests/test_cachedmethod.py"],
        "deps": ["core", "keys"],
        "specialist": "gpt",
    },
    "expiry-tests": {
        "intent": "Test that expiry returns the expired items",
        "writes": ["tests/test_tlru.py", "tests/test_ttl.py"],
        "deps": ["core"],
        "specialist": "gpt",
    },
    "format-tests": {
        "intent": "Reformat the remaining tests",
        "writes": [
            "tests/__init__.py",
            *(f"tests/test_{name}.py" for name in ("cache", "fifo", "lfu", "lru", "rr")),
        ],
    },
    "packaging": {
        "intent": "Require Python 3.9",
        "writes": ["LICENSE", "setup.cfg", "tox.ini"],
    },
    "docs": {
        "intent": "Document the new interface",
        "writes": ["README.rst", "docs/conf.py", "docs/index.rst"],
        "deps": ["core", "keys"],
        "specialist": "gpt",
    },
    "release": {
        "intent": "Record the release",
        "writes": [
            "CHANGELOG.rst",
            "PKG-INFO",
            "src/cachetools.egg-info/PKG-INFO",
            "src/cachetools.egg-info/SOURCES.txt",
        ],
        "deps": ["docs", "packaging"],
    },
}
CONFIG = {
    "agents": {"opus": {"model": "anthropic:claude-opus-5-5"}, "gpt": {"model": "openai:gpt-6.2-sol"}},
    "roles": {"specialist": "opus", "reviewer": "gpt"},
}
GATE = {
    # Both releases have an unused import.
    "ruff": [
        sys.executable,
        "-m",
        "ruff",
        "check",
        "--isolated",
        "--no-cache",
        "--select=E9,F",
        "--ignore=F401",
    ],
    # The package has no .gitignore, so -B keeps bytecode out of the tree.
    "tests": ["env", "PYTHONPATH=src", sys.executable, "-B", "-m", "unittest"],
}


def download(version, root):
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", PACKAGE]
    subprocess.run([*pip, "--dest", root, f"{PACKAGE}=={version}"], check=True)
    with tarfile.open(root / f"{PACKAGE}-{version}.tar.gz") as sdist:
        sdist.extractall(root, filter="data")
    return root / f"{PACKAGE}-{version}"


def isolate(root):
    """Keep the user's git settings, keys and proxies from everything that runs after this."""
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(root / "home"), GIT_CONFIG_NOSYSTEM="1", PYTHONUTF8="1")
    (root / "home").mkdir()
    git(root, "config", "--global", "user.name", "Replay")
    git(root, "config", "--global", "user.email", "replay@example.com")


def git(directory, *args):
    return subprocess.check_output(["git", *args], cwd=directory, text=True).strip()


def pre_commit(directory, *args):
    command = [sys.executable, "-m", "pre_commit", *args]
    return subprocess.run(command, cwd=directory, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def commit_release(release):
    """Make the release, with the gate added, a repository of one commit."""
    hooks = [
        {"id": name, "name": name, "entry": shlex.join(command), "language": "system"}
        | {"pass_filenames": False, "always_run": True}
        for name, command in GATE.items()
    ]
    YAML().dump({"repos": [{"repo": "local", "hooks": hooks}]}, release / GATE_FILE)
    git(release, "init", "--quiet", "--initial-branch=main")
    pre_commit(release, "install").check_returncode()
    git(release, "add", "--all")
    git(release, "commit", "--quiet", "--message", f"Import {release.name}")


def edits(path, old, new):
    """Yield an edit per hunk, each with the context that makes it unique when its turn comes."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    text = old
    for hunk in difflib.SequenceMatcher(None, before, after, autojunk=False).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        head, tail = after[:new_start], before[old_end:]
        found, wanted = "".join(before[old_start:old_end]), "".join(after[new_start:new_end])
        while text.find(found) != text.rfind(found):
            above, below = head.pop() if head else "", tail.pop(0) if tail else ""
            found, wanted = above + found + below, above + wanted + below
        text = text.replace(found, wanted)
        yield Call("edit", {"path": path, "old": found, "new": wanted})


def patch(paths, old, new):
    """Yield the replies that take these paths from one release to the other."""
    if existing := [path for path in paths if (old / path).exists()]:
        yield Say(*(Call("read", {"path": path}) for path in existing), text="Reading the files first.")
    for path in paths:
        if not (new / path).exists():
            yield Say(Call("bash", {"command": shlex.join(["rm", path])}))
        elif path not in existing:
            yield Say(Call("write", {"path": path, "content": (new / path).read_text("utf-8")}))
        else:
            yield from map(Say, edits(path, (old / path).read_text("utf-8"), (new / path).read_text("utf-8")))


def player(old, new):
    """Return the script. It keeps no state: a request shows how far its turn has come."""
    turns = {}
    for name, node in NODES.items():
        ready = Say(Call("submit", {"status": "ready", "message": node["intent"]}))
        turns["implement", name] = [*patch(node["writes"], old, new), ready]
        turns["catch-up", name] = [ready]
        turns["review", name] = turns["recheck", name] = [Say(Call("submit", {"findings": []}))]

    def script(request):
        prompt = request.prompts[-1]
        header = re.match(r"# Step: (\S+) \(node (\S+)\)", prompt)
        # A green replay has no fix, conflict or ruling; the prompt says what went wrong.
        assert header and header.groups() in turns, f"Unexpected prompt:\n{prompt}"
        errors = [result for result in request.results if result.startswith("Error")]
        assert not errors, f"{header[0]}: {errors}"
        replies = turns[header.groups()]
        assert request.replies < len(replies), f"{header[0]} went on after submit: {request.results[-1:]}"
        return replies[request.replies]

    return script


def drain(root, repo, server):
    nodes = [{"id": name, "acceptance": f"The files match {NEW}.", **node} for name, node in NODES.items()]
    graph, config = root / "graph.yaml", root / "config.yaml"
    YAML().dump({"name": BRANCH.removeprefix("rootrun/"), "nodes": nodes}, graph)
    YAML().dump(CONFIG, config)
    env = os.environ | server.env | {"ROOTRUN_HOME": str(root / "worktrees")}
    command = [sys.executable, "-m", "rootrun", "drain", graph, "--config", config]
    return subprocess.run(command, cwd=repo, env=env, stdin=subprocess.DEVNULL).returncode


def check_run(status, server):
    """Yield (claim, whether it holds)."""
    yield f"drain exits 0 (got {status})", status == 0
    yield (
        "\n".join([f"none of the requests is rejected ({len(server.requests)} accepted)", *server.rejected]),
        not server.rejected,
    )
    writers = {request.wire for request in server.requests if "edit" in request.tools}
    yield "specialists write through both SDKs", writers == {"anthropic", "responses"}


def check_branch(repo, new, clone):
    """Yield (claim, whether it holds), judging by a fresh clone alone."""
    exists = bool(git(repo, "branch", "--list", BRANCH))
    yield f"the branch {BRANCH} exists", exists
    if not exists:
        return
    git(repo, "clone", "--quiet", "--branch", BRANCH, repo, clone)
    commits = git(clone, "rev-list", "--reverse", "origin/main..HEAD").split()
    names = [git(clone, "log", "-1", "--format=%(trailers:key=Rootrun-Node,valueonly)", c) for c in commits]
    yield f"one commit per node ({len(commits)} for {len(NODES)})", sorted(names) == sorted(NODES)
    same = git(clone, "rev-parse", "HEAD^{tree}") == git(new, "rev-parse", "HEAD^{tree}")
    yield f"the final tree is {PACKAGE} {NEW} plus the gate", same
    for n, (commit, name) in enumerate(zip(commits, names, strict=True)):
        node = NODES.get(name, {"writes": []})
        changed = git(clone, "diff", "--name-only", "--no-renames", f"{commit}^", commit).splitlines()
        in_place = set(changed) == set(node["writes"]) and set(node.get("deps", [])) <= set(names[:n])
        yield f"{commit[:8]} {name} changes just its files, after its deps", in_place
        git(clone, "checkout", "--quiet", "--force", commit)
        gate = pre_commit(clone, "run", "--all-files")
        output = f"\n{gate.stdout}" if gate.returncode else ""
        yield f"{commit[:8]} {name} passes the gate{output}", gate.returncode == 0


def replay(root):
    repo, new = download(OLD, root), download(NEW, root)
    isolate(root)
    commit_release(repo)
    commit_release(new)
    with Server(player(repo, new)) as server:
        status = drain(root, repo, server)
    checks = [*check_run(status, server), *check_branch(repo, new, root / "clone")]
    for claim, holds in checks:
        print("ok  " if holds else "FAIL", claim)
    return all(holds for _, holds in checks)


def main():
    parser = argparse.ArgumentParser(description="Replay a real release through rootrun drain.")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new directory, and leave it")
    keep = parser.parse_args().keep
    if keep and keep.exists():
        parser.error(f"{keep} already exists")
    # pip creates the directory.
    with nullcontext(keep) if keep else tempfile.TemporaryDirectory() as root:
        return 0 if replay(Path(root).resolve()) else 1


if __name__ == "__main__":
    sys.exit(main())
