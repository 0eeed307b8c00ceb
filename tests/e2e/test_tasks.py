"""`rootrun do`, `drain --only`, and the names that stand for graphs and nodes."""

import json
import re
import shlex

import pytest

from tests.support.launch import Launched
from tests.support.served import HOLD
from tests.support.world import AGENTS, BRANCH, answer, node, wait_for

BLOCKED = answer(status="blocked", message="Which one?")


def runs(world):
    return {run["name"]: run for run in json.loads(world.rootrun("status", "--json"))["runs"]}


def paste(world, said, pattern, **options):
    """Run the first command in the output that matches."""
    return world.rootrun(*shlex.split(re.search(rf"rootrun ({pattern})", said)[1], comments=True), **options)


def start(world, *args):
    world.started.append(Launched(args, world.repo, world.env, world.root / f"out-{len(world.started)}"))
    return world.started[-1]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Don't break the café—ever, in any of the many ways", "dont-break-the-cafe-ever-in"),
        ('- a: [1, *x] #2\n  ---\n\t"b": |\\n \x1b\x85 😀', "a-1-x-2-b-n"),
        ("修复登录", "task"),
        ("x" * 50 + " y", "x" * 40),
    ],
)
def test_any_text_reaches_the_specialist_as_typed(world, text, name):
    assert f"The run is called {name}," in world.rootrun("do", "--", text)
    assert world.request(f"{name}.implement")["node"]["intent"] == text
    assert world.git("diff", "--name-only", "main", f"rootrun/{name}") == f"{name}.txt"
    assert (world.git("status", "--porcelain"), len(world.git("worktree", "list").splitlines())) == ("", 1)


def test_a_task_is_done_once_and_keeps_its_name(world):
    world.rootrun("do", "Tidy")
    assert "add --fresh" in world.rootrun("do", "Tidy")
    assert "called tidy-2," in world.rootrun("do", "Tidy!", "--writes", "tidy-2.txt")
    assert world.request("tidy-2.implement")["node"]["writes"] == ["tidy-2.txt"]
    assert "belongs to another run" in world.rootrun("do", "Other", "--name", "tidy", code=2)
    assert world.steps("tidy") == ["implement", "review"]
    world.rootrun("do", "Other", "--name", "tidy", "--fresh")
    assert world.git("log", "--format=%s", "main..rootrun/tidy") == "Other"


def test_a_task_that_cannot_start_leaves_nothing_behind(world):
    world.rootrun("do", "Kept")
    for wrong in (["--name", ""], ["--name", "a b"], ["--writes", "../x"], ["--writes", ""]):
        assert "Hint: " in world.rootrun("do", "Tidy", *wrong, code=2)
    world.config(agents={"writer": AGENTS["writer"]})
    assert "The run is called" not in world.rootrun("do", "Tidy", "--writes", "x", code=2)
    world.rootrun("do", "Other", "--name", "kept", "--fresh", code=2)
    assert "no graph or run 'tidy'" in world.rootrun("status", "tidy", code=2)
    world.config()
    assert "called tidy," in world.rootrun("do", "Tidy")
    assert [run["done"] for run in runs(world).values()] == [True, True]


def test_a_tasks_hints_work_as_pasted_from_a_subfolder(world):
    world.commit({"src/test": "#!/bin/sh\necho A script with the name of the run.\n"})
    world.sh("mv rootrun.yaml 'my config.tmp'")
    here = {"cwd": world.repo / "src"}
    world.on("test.implement.1", BLOCKED)
    world.on("test.revise", "echo better > test.txt")
    said = world.rootrun("do", "Test", "--config", "../my config.tmp", code=3, **here)
    said = paste(world, paste(world, said, r"resolve .* --guide .*", **here), "drain .*", **here)
    paste(world, said, "revise .*", **here)
    world.rootrun("drain", "test", **here)  # the run remembers its config
    assert "+better" in world.rootrun("show", "test", "rootrun/test", "--since-revision", **here)
    assert world.git("rev-list", "--count", "main..rootrun/test") == "1"

    said = world.rootrun("drop", "test", "test", **here)
    paste(world, said, "drain .*", **here)
    assert world.git("rev-parse", "rootrun/test") == world.git("rev-parse", "main")
    paste(world, paste(world, said, "resolve .*", **here), "drain .*", **here)
    assert world.git("show", "rootrun/test:test.txt") == "better"


def test_tasks_run_at_once_and_are_listed_by_urgency(world):
    assert (runs(world), "no runs yet" in world.rootrun("status")) == ({}, True)
    world.on("stuck.implement", BLOCKED)
    world.rootrun("do", "Stuck", code=3)
    world.graph(node("a"))
    world.drain()
    world.write({"graph.yaml": "nodes: ["})
    for name in ("one", "two"):
        world.on(f"{name}.implement", HOLD, f"echo {name} > {name}.txt")
    held = [start(world, "do", text) for text in ("One", "Two")]
    wait_for(lambda: world.steps("one") and world.steps("two"))
    assert "Another drain of 'one' is running" in world.rootrun("do", "One", code=2)

    world.git("worktree", "add", "-q", "-b", "side", linked := world.root / "linked")
    world.git("commit", "-q", "--allow-empty", "--no-verify", "-m", "On the side", cwd=linked)
    world.rootrun("do", "Linked", "--config", str(world.repo / "rootrun.yaml"), cwd=linked)
    assert world.git("rev-parse", "rootrun/linked^") == world.git("rev-parse", "side")

    rows = [re.split("  +", line) for line in world.rootrun("status").splitlines()[:5]]
    assert [row[1] for row in rows] == ["needs you", "needs you", "running", "running", "done"]
    assert "graph.yaml:1: " in rows[0][-1] and "Hint" not in rows[0][-1]
    assert rows[1] == ["stuck", "needs you", "0 of 1 landed", "$0.00", "escalated: stuck"]
    (world.stage / "go").touch()
    assert [drain.wait(90) for drain in held] == [0, 0]
    assert [name for name, run in runs(world).items() if not run["done"]] == ["graph", "stuck"]


def test_only_runs_the_named_nodes_and_their_deps(world):
    parent = {"id": "p", "intent": "Hold two.", "nodes": [node("c"), node("d")]}
    world.graph(node("a"), node("b", "a"), parent, node("e"), node("f", "b"))
    assert "no node 'nope'" in world.drain("--only", "a", "--only", "nope", code=2)
    assert runs(world) == {}
    world.on("e.implement", BLOCKED)
    world.drain("--only", "b", "--only", "e", code=3)
    assert world.landed() == ["a", "b"]
    world.drain("--only", BRANCH, "--only", "p")
    assert (sorted(world.landed()), world.steps("f")) == (["a", "b", "c", "d"], [])


def test_every_command_takes_a_runs_name_and_a_nodes_commit(world):
    world.graph(node("a"), node("b", approve=True), name="feat/x")
    world.drain(code=3)
    (below := world.repo / "below").mkdir()
    commit, person = world.git("rev-parse", "--short", "rootrun/feat/x"), world.git("rev-parse", "main")
    for verb, *rest, expected in (
        ("check", "2 nodes"),
        ("status", "1 of 2 landed"),
        ("show", commit, "a: landed"),
        ("report", "feat/x", "this run"),
        ("report", "--html", "Wrote feat-x"),
        ("lessons", "no new lessons"),
        ("doctor", "writer"),
        ("approve", "b", "Continue with: rootrun drain feat/x"),
        ("drain", "2 of 2 landed"),
        ("revise", commit, "Shorter.", "The commit of a will be replaced"),
        ("drop", "rootrun/feat/x", "Dropped b."),
        ("resolve", "rootrun/feat/x", "--retry", "recorded"),
        ("clean", "Removed"),
    ):
        assert expected in world.rootrun(verb, "feat/x", *rest, cwd=below)
    assert "needs three judges" in world.rootrun("council", "feat/x", code=2)
    assert "not the work of a node" in world.rootrun("show", "feat/x", person, code=2)
    assert "Did you mean 'feat/x'?" in world.rootrun("serve", "feat/y", code=2)
