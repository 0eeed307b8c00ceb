"""Escalations, a person's answers, and picking a run up again."""

import re
import shutil
import signal
import subprocess

import pytest

from tests.support.world import BRANCH, LOG, alive, answer, finds, node, rules, wait_for


@pytest.fixture
def disputed(world):
    """Node a escalates after its one rebuttal; b is behind it, and c is free."""
    world.graph(node("a"), node("b", "a"), node("c"))
    world.on("a.implement", "await 'seen b.implement'", "echo draft > a.txt")
    world.on("a.review.1", finds("it is slow"))
    world.on("a.recheck.1", finds("it is still slow"))
    world.on("a.rule", rules(F1=True, F2=True))
    rebuttal = {"finding": "F1", "action": "rebutted", "note": "speed is not asked for"}
    world.on("a.reconcile.1", answer(status="ready", replies=[rebuttal]))
    return world


def test_an_escalation_has_all_that_a_person_needs(disputed):
    output = disputed.drain(code=3)
    assert disputed.steps("a") == ["implement", "review", "rule", "reconcile", "recheck", "rule"]
    assert disputed.states() == {"a": "escalated", "b": "blocked", "c": "landed"}
    worktree = disputed.worktree("a")
    assert (worktree / "a.txt").read_text() == "draft\n"
    for view in (
        output,
        disputed.rootrun("show", "graph.yaml", "a"),
        disputed.rootrun("status", "graph.yaml"),
    ):
        for words in ("it is still slow", "speed is not asked for", "ruling on F2", "+draft", str(worktree)):
            assert words in view
    turns = disputed.lines("turns")
    disputed.drain(code=3)
    assert disputed.lines("turns") == turns

    [accept] = re.findall("rootrun resolve .*--accept.*", output)
    (worktree / "a.txt").write_text("by hand\n")
    (worktree / "extra").write_text("by hand\n")
    assert "Kept" in disputed.rootrun("clean")
    subprocess.run(accept, shell=True, check=True, cwd=disputed.repo, env=disputed.env)
    disputed.drain()
    assert disputed.landed() == ["c", "a", "b"]
    assert (disputed.file("a.txt"), disputed.file("extra")) == ("by hand", "by hand")
    assert "Accepted by a person" in disputed.git("log", "-1", "--format=%B", f"{BRANCH}^")
    assert len(disputed.steps("a")) == 6


def test_guidance_buys_a_round_in_the_running_drain(disputed):
    disputed.on("c.implement", "await 'landed b.txt'", "echo c > c.txt")
    disputed.on("a.reconcile", "echo fast > a.txt")
    drain = disputed.start()
    wait_for(lambda: "needs you" in (disputed.root / "output").read_text())
    assert "running drain" in disputed.resolve("a", "--guide", "Make it fast.")
    assert drain.wait(90) == 0
    assert disputed.request("a.reconcile")["guidance"] == "Make it fast."
    assert disputed.file("a.txt") == "fast"


def test_skip_drops_the_dependants_too(disputed):
    disputed.drain(code=3)
    assert "nothing to answer" in disputed.resolve("c", "--skip", code=2)
    assert "Give one answer" in disputed.resolve("a", "--skip", "--accept", code=2)
    disputed.resolve("a", "--skip")
    disputed.drain()
    assert disputed.states() == {"a": "skipped", "b": "skipped", "c": "landed"}
    assert "Kept" not in disputed.rootrun("clean")
    assert disputed.git("show", "refs/rootrun/graph/work/a:a.txt") == "draft"


def test_accepting_does_not_get_past_a_red_hook(disputed):
    disputed.drain(code=3)
    (disputed.worktree("a") / "a.txt").write_text("BAD\n")
    disputed.resolve("a", "--accept")
    disputed.drain(code=3)
    assert disputed.landed() == ["c"]


def test_work_comes_back_from_its_ref(disputed):
    disputed.drain(code=3)
    shutil.rmtree(disputed.root / "work trees")
    disputed.git("gc", "-q", "--prune=now")
    disputed.resolve("a", "--guide", "Leave it.")
    disputed.drain()
    assert disputed.file("a.txt") == "draft"


def test_a_conflict_with_the_tip_goes_to_the_specialist_and_to_review(world):
    world.graph(node("a", writes="README gone"), node("b", writes="README gone"))
    world.commit({"gone": "old\n"})
    world.on("a.implement", "echo a > README; echo a > gone", answer(status="blocked", message="Which way?"))
    world.on("b.implement", "echo b > README; rm gone")
    assert "The specialist is blocked: Which way?" in world.drain(code=3)
    world.on("a.catch-up.1", "true")
    world.on("a.catch-up", "echo a and b > README")
    world.resolve("a", "--accept")
    world.drain()
    assert world.steps("a") == ["implement", "catch-up", "catch-up", "review"]
    assert world.request("a.catch-up")["conflicts"] == ["README", "gone"]
    assert "Conflicts remain in README" in world.prompt("a.catch-up")
    assert world.file("README") == "a and b"


def test_an_edited_node_keeps_its_work_and_is_told(disputed):
    disputed.drain(code=3)
    disputed.graph(node("a", intent="Add a slow a."), node("b", "a"), node("c"))
    disputed.on("a.implement", "echo more >> a.txt")
    disputed.drain()
    assert disputed.steps("a")[6:] == ["implement", "review"]
    assert "used to read:\n\n```\nIntent: Add a.\n" in disputed.prompt("a.implement")
    assert disputed.file("a.txt") == "draft\nmore"


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_the_same_command_continues_after_an_interruption(world, number, code):
    world.graph(node("a"), node("b"))
    hang = 'echo $$ >> "$STAGE/pids"; exec sleep 600'
    world.on("a.implement.1", "echo half > a.txt", hang)
    world.on("a.implement", "echo rest >> a.txt")
    world.on("b.review.1", hang)
    drain = world.start()
    wait_for(lambda: len(world.lines("pids")) == 2)
    drain.send_signal(number)
    assert drain.wait(60) == code
    wait_for(lambda: not any(map(alive, world.lines("pids"))))
    assert world.states() == {"a": "pending", "b": "pending"}
    with (world.repo / ".git" / LOG).open("a") as log:
        log.write('{"event": "Ente')
    world.drain()
    assert world.file("a.txt") == "half\nrest"
    assert world.steps("b") == ["implement", "review", "review"]


def test_an_interrupted_hook_leaves_the_work_as_it_was(world):
    world.graph(node("a"))
    world.hook('mkdir "$STAGE/once" 2>/dev/null || exit 0; rm a.txt; touch "$STAGE/removed"; sleep 600')
    drain = world.start()
    wait_for((world.stage / "removed").exists)
    drain.send_signal(signal.SIGTERM)
    assert drain.wait(60) == 130
    world.drain()
    assert (world.file("a.txt"), world.steps("a")) == ("a", ["implement", "review"])


def test_a_fresh_clone_knows_what_has_landed(world):
    world.graph(node("a"))
    world.drain()
    original, world.repo = world.repo, world.root / "clone"
    world.git("clone", "-q", str(original), str(world.repo), cwd=world.root)
    world.hook("true")
    world.config()
    world.graph(node("a"), node("b", "a"))
    assert world.states() == {"a": "landed", "b": "pending"}
    world.drain()
    assert world.landed() == ["a", "b"]


def test_a_rebased_branch_goes_on_and_a_dropped_commit_is_redone(world):
    world.graph(node("a"), node("b", "a"))
    world.drain()
    world.commit({"newer": "x"})
    world.git("rebase", "-q", "main", BRANCH)
    world.git("reset", "-q", "--hard", "HEAD^")
    assert "is checked out" in world.drain(code=2)
    world.git("switch", "-q", "main")
    world.drain()
    assert (world.landed(), world.file("newer")) == (["a", "b"], "x")
    assert [world.steps(id).count("review") for id in "ab"] == [1, 2]


def test_another_graph_of_the_same_name_needs_fresh(world):
    world.graph(node("a"))
    world.drain()
    old = world.git("rev-parse", BRANCH)
    world.git("merge", "-q", BRANCH)
    world.graph(node("b"))
    assert "shares no node" in world.drain(code=2)
    world.graph(node("a", intent="Again."), node("b"))
    world.on("a.implement", "echo again > a.txt")
    world.drain("--fresh")
    assert world.git("for-each-ref", "--format=%(objectname)", "refs/rootrun/graph/backup") == old
    assert world.file("a.txt") == "again"
    world.git("branch", "-D", BRANCH)
    assert "is gone" in world.drain(code=2)


def test_a_log_that_cannot_be_read_stops_the_run(world):
    world.graph(node("a"))
    log = world.repo / ".git" / LOG
    log.parent.mkdir(parents=True)
    log.write_text('{"rootrun": "events", "version": 99}\n')
    assert "newer rootrun" in world.drain(code=2)
    log.write_text('{"rootrun": "events", "version": 1}\n{"event": "Reserved", "usd": "?"}\n')
    assert "events.jsonl:2" in world.drain(code=2)
    assert not world.lines("turns")


def test_retry_runs_the_step_that_failed_and_no_other(world):
    world.graph(node("a"))
    world.on("a.review", "exit 1")
    assert "a --retry" in world.drain(code=3)
    world.on("a.review", answer(findings=[]))
    world.resolve("a", "--retry")
    world.drain()
    assert (world.steps("a"), "person" in world.message()) == (["implement", *["review"] * 4], False)


def test_a_copy_of_the_repository_leaves_the_originals_worktrees_alone(world):
    world.graph(node("a"))
    world.on("a.implement.1", answer(status="unchanged", message="It is there."))
    world.on("a.review.1", finds("It is not."))
    world.drain(code=3)
    (world.worktree("a") / "a.txt").write_text("a person's")
    world.sh("cp -a . ../copy")
    for command in (["drain", "graph.yaml", "--fresh"], ["clean"]):
        world.rootrun(*command, cwd=world.root / "copy")
    world.resolve("a", "--accept")
    world.drain()
    assert (world.file("a.txt"), "No change" in world.message()) == ("a person's", False)
