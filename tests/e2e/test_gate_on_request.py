"""A specialist or a person runs the gate on unfinished work."""

import json

import pytest

from tests.support.loopback import Call, Say
from tests.support.scripts import READY, in_order, serving
from tests.support.world import answer, local_only, node, wait_for

FORMATTER = "if grep -qs ugly a.txt; then echo neat > a.txt; exit 1; fi"
ASK = '"$ROOTRUN_GATE" >> "$STAGE/said"; echo $? >> "$STAGE/codes"'


def landed_as_reviewed(world):
    return not any(words in world.message() for words in ("Edited after review", "rewrote"))


@local_only
def test_a_command_mends_a_red_and_lands_with_no_further_run(world):
    world.graph(node("a"))
    world.hook('echo "$1" >> "$STAGE/messages"', "commit-msg")
    world.on(
        "a.implement", "echo BAD > a.txt; touch kept.tmp", ASK, "echo good > a.txt", ASK, "test -e kept.tmp"
    )
    world.drain()
    assert (world.lines("codes"), len(world.lines("gated")), len(world.lines("messages"))) == (
        ["1", "0"],
        2,
        2,
    )
    assert world.lines("said")[:2] == ["a.txt:1:BAD", "The gate is red. What failed: pre-commit."]
    assert (world.steps("a"), landed_as_reviewed(world)) == (["implement", "review"], True)
    assert "It passed. The files have not changed since." in world.prompt("a.review")
    assert json.loads(world.rootrun("report", "graph.yaml", "--json"))["gate"]["runs"] == 2


@local_only
def test_a_model_has_a_tool_and_keeps_a_formatters_changes(world):
    world.graph(node("a"))
    world.hook(f'echo >> "$STAGE/gated"; {FORMATTER}; ! git grep BAD')
    bad, ugly = (Call("write", {"path": "a.txt", "content": text}) for text in ("BAD\n", "ugly\n"))
    replies = Say(bad, Call("gate", {}), READY), Say(ugly, Call("gate", {})), Say(READY)
    with serving(world, in_order(*replies), "anthropic") as server:
        world.drain()
    assert "The gate is red" in server.requests[1].results[-2]
    assert "The gate is green. The hook rewrote a.txt" in server.requests[2].results[-1]
    assert (world.file("a.txt"), len(world.lines("gated")), landed_as_reviewed(world)) == ("neat", 3, True)


@pytest.mark.parametrize("afterwards", ["echo BAD > a.txt", "await 'landed b.txt'"])
def test_a_pass_counts_only_for_the_same_tree_on_the_same_parent(world, afterwards):
    world.graph(node("a"), node("b"))
    world.on("a.implement", "echo a > a.txt", ASK, afterwards)
    world.on("b.implement", """await '[ -e "$STAGE/codes" ]'""", "echo b > b.txt")
    world.on("a.fix", "echo good > a.txt")
    world.drain()
    assert set(world.git("log", "--format=%T", "main..rootrun/graph").split()) <= set(world.lines("gated"))
    assert ("have changed since" in world.prompt("a.review")) == ("BAD" in afterwards)


def test_a_message_hook_still_judges_the_real_message(world):
    world.graph(node("a"))
    world.hook('grep -q "^feat" "$1"', "commit-msg")
    world.on("a.implement", "echo a > a.txt", ASK, answer(status="ready", message="Add a"))
    world.on("a.fix", answer(status="ready", message="feat: a"))
    world.drain()
    assert (world.lines("codes"), world.message().splitlines()[0]) == (["0"], "feat: a")


@pytest.mark.parametrize("where", [[], ["--cluster", "local:1"]])
@pytest.mark.parametrize("waits", [True, False])
def test_edits_that_are_made_while_the_hook_runs_are_kept(world, where, waits):
    world.where = where
    world.graph(node("a", writes="a.txt b.txt"))
    world.hook(f'touch "$STAGE/began"; until [ -e "$STAGE/go" ]; do sleep 0.05; done; {FORMATTER}')
    late = """await '[ -e "$STAGE/began" ]'; echo late > b.txt; touch "$STAGE/go\""""
    world.on("a.implement", "echo ugly > a.txt", '"$ROOTRUN_GATE" &', late, "wait" if waits else "")
    world.drain()
    assert (world.file("a.txt"), world.file("b.txt")) == ("neat", "late")
    assert landed_as_reviewed(world) or not waits


def test_a_link_that_the_hook_changes_is_not_written_through(world):
    world.commit({"one": "1\n", "two": "2\n"})
    world.graph(node("a", writes="link"))
    world.hook('[ "$(readlink link)" != one ] || { ln -sf two link; exit 1; }')
    world.on("a.implement", "ln -s one link", ASK)
    world.drain()
    assert (world.file("one"), "It lacks those to link." in world.lines("said")[-1]) == ("1", True)


@local_only
def test_a_kill_during_the_run_loses_nothing(world):
    world.graph(node("a"))
    world.hook('[ -e "$STAGE/began" ] || { touch "$STAGE/began"; sleep 1000; }')
    world.on("a.implement.1", "echo first > a.txt", ASK)
    world.on("a.implement", "echo second >> a.txt")
    drain = world.start()
    wait_for((world.stage / "began").exists)
    drain.kill()
    drain.wait()
    world.drain()
    world.rootrun("clean")
    assert (world.file("a.txt"), len(world.git("worktree", "list").splitlines())) == ("first\nsecond", 1)


def test_a_person_runs_it_in_an_escalated_worktree(world):
    world.graph(node("a"))
    world.hook(f"{FORMATTER}; ! git grep BAD")
    world.on("a.implement", "echo BAD > a.txt", answer(status="blocked", message="?"))
    assert "rootrun gate graph.yaml a" in world.drain(code=3)
    assert "a.txt:BAD" in world.rootrun("gate", "graph.yaml", "a", code=3)
    (file := world.worktree("a") / "a.txt").write_text("ugly\n")
    assert "The gate is green" in world.rootrun("gate", cwd=file.parent)
    assert file.read_text() == "neat\n"
    assert "not a node's worktree" in world.rootrun("gate", code=2)


def test_an_agent_that_ends_inside_git_leaves_no_lock(world):
    world.graph(node("a"))
    world.on("a.implement", 'echo a > a.txt; touch "$(git rev-parse --git-dir)/index.lock"')
    world.drain()
    assert world.file("a.txt") == "a"
