"""`rootrun revise` and `rootrun drop`, for a node in each state."""

import itertools
import signal
from functools import partial

import pytest

from tests.support.faults import die_at
from tests.support.world import BRANCH, answer, finds, local_only, node, rules, wait_for

BLOCKED = answer(status="blocked", message="?")
HOLD = """await '[ -e "$STAGE/go" ]'"""


def landed(world, *nodes):
    world.config(limits={"jobs": 1})
    world.graph(*nodes, overlap=False)
    world.drain()
    world.config()
    (world.stage / "turns").unlink()
    return world.commits()


def all_gated(world):
    return set(world.git("log", "--format=%T", f"main..{BRANCH}").split()) <= set(world.lines("gated"))


def test_a_revision_replaces_the_commit_and_replays_the_rest_without_a_model(world):
    world.sh("ssh-keygen -q -t ed25519 -N '' -f ~/key && git config user.signingkey ~/key")
    world.sh("git config gpg.format ssh && git config commit.gpgsign true")
    first, old, last = landed(world, node("a"), node("b", "a"), node("c", "b"))
    world.git("notes", "add", "-m", "Seen by Q", last)
    world.on_branch("echo m > mine && git add mine && git commit -qm Mine --author 'P <p@example.com>'")
    tip = world.git("rev-parse", BRANCH)
    assert "will be replaced" in world.revise(old[:8], "Make it louder.")
    assert world.states() == {"a": "landed", "b": "stale", "c": "landed"}
    world.on("b.revise", "echo B > b.txt")
    world.drain()

    assert world.lines("turns") == ["b.revise", "b.recheck"]
    assert world.request("b.revise")["guidance"] == "Make it louder."
    assert all(words in world.prompt("b.recheck") for words in ("Make it louder.", "-b\n+B"))
    kept, revised, replayed, mine = world.commits()
    assert (kept, world.landed(), world.file("b.txt"), all_gated(world)) == (first, list("abc"), "B", True)
    assert world.git("log", "-1", "--format=%an %B", mine) == "P Mine"
    assert world.git("notes", "show", replayed) == "Seen by Q"
    assert "Make it louder." in world.git("notes", "--ref=rootrun", "show", revised)
    assert all("gpgsig" in world.git("cat-file", "commit", commit) for commit in (revised, replayed, mine))
    assert world.git("for-each-ref", "--format=%(objectname)", "refs/rootrun/graph") == tip
    edits = world.rootrun("show", "graph.yaml", "b", "--since-revision")
    assert ("-b\n+B" in edits, "new file" in edits) == (True, False)


def test_revisions_and_drops_that_are_queued_together_cost_one_pass(world):
    landed(world, *map(node, "abcde"))
    for id in "dba":
        world.on(f"{id}.revise", f"echo more >> {id}.txt")
        world.revise(id, f"Extend {id}.")
    world.revise("b", "And be brief.")
    world.drop("c")
    (world.stage / "gated").unlink()
    world.drain()
    assert (world.landed(), len(world.lines("gated")), all_gated(world)) == (list("abde"), 4, True)
    assert sorted(world.lines("turns")) == [f"{id}.{step}" for id in "abd" for step in ("recheck", "revise")]
    assert world.request("b.revise")["guidance"] == "Extend b.\n\nAnd be brief."


def test_a_follow_up_keeps_the_commits_and_leaves_dependants_alone(world):
    before = landed(world, node("a"), node("b", "a"))
    world.on("a.revise", "echo A > a.txt", answer(status="ready", message="Shout"))
    world.revise("a", "Louder.", "--follow-up")
    world.drain()
    assert (world.commits()[:2], world.landed(), world.steps("b")) == (before, list("aba"), [])
    assert (world.message().splitlines()[0], set(world.states().values())) == ("Shout", {"landed"})


def test_a_merged_commit_is_never_rewritten(world):
    before = landed(world, node("a"))
    world.git("merge", "-q", BRANCH)
    assert "merged already" in world.drop("a", code=2)
    assert "follow-up" in world.revise("a", "Louder.")
    world.on("a.revise", "echo A > a.txt")
    world.drain()
    assert [world.git("rev-parse", f"{BRANCH}^")] == before


def test_before_a_node_starts_the_text_joins_its_brief(world):
    world.graph(node("a"))
    world.revise("a", "Use tabs.")
    world.drain()
    assert (world.steps("a"), "Use tabs." in world.prompt("a.implement")) == (["implement", "review"], True)


def test_for_an_escalated_node_it_is_guidance(world):
    world.graph(node("a"))
    world.on("a.implement.1", BLOCKED)
    world.drain(code=3)
    world.revise("a", "Try again.")
    world.drain()
    assert world.request("a.implement")["guidance"] == "Try again."


@pytest.mark.parametrize("moment", ["implement", "review", "hook"])
def test_a_node_at_work_cannot_land_without_having_had_it(world, moment):
    world.graph(node("a"))
    hold = 'touch "$STAGE/held"; until [ -e "$STAGE/go" ]; do sleep 0.05; done'
    if moment == "hook":
        world.hook(hold)
    else:
        world.on(f"a.{moment}", hold, "echo a > a.txt" if moment == "implement" else finds())
    world.on("a.revise", "echo A > a.txt")
    drain = world.start()
    wait_for((world.stage / "held").exists)
    assert "running drain" in world.revise("a", "Louder.")
    (world.stage / "go").touch()
    assert drain.wait(60) == 0
    assert (world.landed(), world.file("a.txt"), world.steps("a")[-1][:2]) == (["a"], "A", "re")
    assert "+A" in world.prompt(f"a.{world.steps('a')[-1]}")
    assert world.git("for-each-ref", "refs/rootrun") == ""  # nothing had to be rewritten


def test_a_running_drain_revises_a_landed_node_and_goes_on(world):
    world.graph(node("a"), node("b", "a"), overlap=False)
    world.on("b.implement", HOLD, "echo b > b.txt")
    world.on("a.revise", "echo A > a.txt")
    drain = world.start()
    wait_for(lambda: world.steps("b"))
    world.revise("a", "Louder.")
    wait_for(lambda: "revise" in world.steps("a"))
    (world.stage / "go").touch()
    assert drain.wait(60) == 0
    assert (world.landed(), world.file("a.txt"), all_gated(world)) == (["a", "b"], "A", True)
    assert world.steps("b").count("implement") == 1


def test_a_finding_about_a_revision_gets_its_own_reply(world):
    landed(world, node("a"))
    world.on("a.revise", "echo wrong > a.txt")
    world.on("a.recheck.1", finds("wrong"))
    world.on("a.rule", rules(F1=True))
    world.on("a.reconcile", "echo right > a.txt")
    world.revise("a", "Louder.")
    world.drain()
    assert (world.landed(), world.file("a.txt")) == (["a"], "right")


def test_when_a_later_commit_escalates_status_says_what_the_branch_lacks(world):
    _, b, c = landed(world, node("a"), node("b", "a", "a.txt b.txt"), node("c", "b"))
    world.hook("! { grep -qs A a.txt && grep -qsx b b.txt; }")
    world.on("a.revise", "echo A > a.txt")
    world.on("b.fix", BLOCKED)
    world.revise("a", "Louder.")
    said = world.drain(code=3)
    assert (world.landed(), f"{b[:10]}  b:" in said, f"{c[:10]}  c:" in said) == (["a"], True, True)
    assert world.status()["to_replay"] == [{"commit": b, "nodes": ["b"]}, {"commit": c, "nodes": ["c"]}]
    world.on("b.fix", "echo B > b.txt")
    world.revise("b", "Match a.")
    world.drain()
    assert (world.landed(), world.file("b.txt"), world.steps("c")) == (list("abc"), "B", [])


def test_resetting_to_the_backup_gives_a_revision_up(world):
    before = landed(world, node("a"), node("b"))
    world.on("a.revise", "echo A > a.txt", BLOCKED)
    world.revise("a", "Louder.")
    [command] = [line for line in world.drain(code=3).splitlines() if "To give the replay up" in line]
    world.sh(command.partition(": ")[2])
    assert "without this change: Louder." in world.drain()
    assert (world.commits(), set(world.states().values())) == (before, {"landed"})


def test_a_drop_takes_dependants_along_and_a_revision_brings_them_back(world):
    a, *_ = landed(world, node("a"), node("b", "a"), node("c"))
    assert "what depends on it: b" in world.drop("a")
    assert world.status()["to_drop"] == ["a", "b"]
    world.drain()
    assert (world.landed(), world.files(), all_gated(world)) == (["c"], {"c.txt"}, True)
    assert (world.states(), world.lines("turns")) == ({"a": "skipped", "b": "skipped", "c": "landed"}, [])
    world.sh("git reflog expire --expire=now --all && git gc -q --prune=now")
    assert (world.git("show", f"{a}:a.txt"), "+a" in world.rootrun("show", "graph.yaml", "a")) == ("a", True)
    world.on("a.revise", "echo A >> a.txt")
    assert "Bringing back: a, b" in world.revise("a", "Louder.")
    world.drain()
    assert (world.landed(), world.file("a.txt"), world.steps("b")) == (list("cab"), "a\nA", [])


def test_a_drop_that_turns_a_later_commit_red_goes_to_that_commits_specialist(world):
    landed(world, node("a"), node("b"))
    world.hook("[ -e a.txt ] || ! grep -qsx b b.txt")
    world.on("b.fix", "echo alone > b.txt")
    world.drop("a")
    world.drain()
    assert (world.landed(), world.file("b.txt")) == (["b"], "alone")


@local_only
def test_a_drop_stops_the_agent_and_keeps_its_work(world):
    world.graph(node("a"), node("b"))
    world.on("a.implement.1", "echo half > a.txt", 'touch "$STAGE/held"', "sleep 1000")
    drain = world.start()
    wait_for((world.stage / "held").exists)
    world.drop("a")
    assert drain.wait(60) == 0
    assert world.states() == {"a": "skipped", "b": "landed"}
    world.on("a.implement", "echo whole >> a.txt")
    world.revise("a", "Finish it.")
    world.drain()
    assert world.file("a.txt") == "half\nwhole"


@pytest.mark.parametrize("recorded", [False, True])
def test_kills_throughout_a_replay_lose_and_double_nothing(world, recorded):
    """Each drain gets one event further than the last before it is killed."""
    landed(world, node("a"), node("b"), node("c", "b"), node("d"))
    world.on_branch("echo m > mine && git add mine && git commit -qm Mine")
    world.on("a.revise", "echo A > a.txt")
    world.revise("a", "Louder.")
    world.drop("b")
    for event in itertools.count(2):
        if (code := world.start(prepare=partial(die_at, event, recorded)).wait(60)) != -signal.SIGKILL:
            break
    assert (code, world.landed(), world.files()) == (0, ["a", "d"], {"a.txt", "d.txt", "mine"})
    assert (world.file("a.txt"), len(world.commits()), all_gated(world)) == ("A", 3, True)


@pytest.mark.parametrize(
    ("args", "words"),
    [(["nod", "x"], "Did you mean 'node'"), (["node", " "], "Say what"), (["main", "x"], "not the work of")],
)
def test_a_bad_revision_is_refused(world, args, words):
    world.graph(node("node"))
    assert words in world.revise(*args, code=2)


def test_a_request_about_a_deleted_branch_is_refused(world):
    landed(world, node("a"))
    world.sh(f"git merge -q {BRANCH} && git branch -qd {BRANCH}")
    assert all("is gone" in said for said in (world.revise("a", "x", code=2), world.drop("a", code=2)))


def test_only_does_not_succeed_for_a_dropped_node(world):
    world.graph(node("a"))
    world.drop("a")
    world.drain("--only", "a", code=3)


def test_an_edit_shows_while_a_replay_waits(world):
    landed(world, node("a"), node("b", "a"))
    world.on("b.revise", BLOCKED)
    world.revise("b", "Louder.")
    world.drain(code=3)
    world.graph(node("a", intent="Edited."), node("b", "a"))
    assert world.states() == {"a": "stale", "b": "escalated"}


def test_the_way_back_is_the_whole_branch_even_after_a_second_request(world):
    before = landed(world, node("a"), node("b", "a"))
    world.on("a.revise", "echo A > a.txt")
    world.on("b.revise", BLOCKED)
    for id in "ba":
        world.revise(id, "Louder.")
        world.drain(code=3)
    world.on_branch("git commit -q --allow-empty -m Mine")
    said = world.rootrun("status", "graph.yaml")
    assert f"committed since: {world.commits()[-1][:10]}." in said
    world.sh(said.partition("To give the replay up: ")[2].splitlines()[0])
    assert world.commits() == before


def test_a_replay_that_only_restores_offers_no_older_backup(world):
    landed(world, node("a"))
    world.drop("a")
    world.drain()
    world.on("a.revise", BLOCKED)
    world.revise("a", "Louder.")
    assert "git branch -f" not in world.drain(code=3)


def test_a_restored_commit_that_a_new_base_makes_needless_ends_the_replay(world):
    landed(world, node("a", writes="README a.txt"))
    world.drop("a")
    world.drain()
    world.commit({"new": "upstream\n"})
    world.drain("--onto", "main")
    world.on_branch("echo a > a.txt && git add . && git commit -qm Mine")
    world.resolve("a", "--retry")
    world.drain()
    assert (len(world.commits()), world.states()) == (1, {"a": "landed"})


def test_a_changelog_needs_no_agent_when_the_line_above_goes_or_changes(world):
    world.commit({"CHANGES": "# Changes\n"})
    world.config(merge={"CHANGES": "union"}, limits={"jobs": 1})
    world.graph(*map(node, "abc"))
    for id in "abc":
        world.on(f"{id}.implement", f"echo {id} > {id}.txt; echo {id} >> CHANGES")
    world.drain()
    first, second, third = world.landed()
    world.on(f"{first}.revise", "sed -i '$s/.*/revised/' CHANGES")
    world.revise(first, "Say it better.")
    world.drop(second)
    world.drain()
    assert (world.file("CHANGES"), len(world.steps(third))) == (f"# Changes\nrevised\n{third}", 2)


def test_a_message_hook_adds_its_words_once(world):
    world.hook('sed -i "1s/^/[T-1] /" "$1"', "commit-msg")
    landed(world, node("a"), node("b", "a"))
    world.on("a.revise", "echo A > a.txt", answer(status="ready", message="Shout"))
    world.revise("a", "Louder.")
    world.drain()
    assert world.git("log", "--format=%s", f"main..{BRANCH}").splitlines() == ["[T-1] Add b", "[T-1] Shout"]


def test_skipping_a_follow_up_withdraws_only_the_revision(world):
    before = landed(world, node("a"))
    world.on("a.revise", "echo A > a.txt", BLOCKED)
    world.revise("a", "Louder.", "--follow-up")
    world.drain(code=3)
    assert "withdrawn" in world.resolve("a", "--skip")
    world.graph(node("a"), node("b", "a"))
    assert "The unfinished work is kept" in world.drain()
    assert (world.commits()[:1], world.landed()) == (before, ["a", "b"])


def test_a_follow_up_needs_no_new_failing_test(world):
    world.graph(node("a", writes="a.txt test_a", tests_first="sh test_a"))
    world.on("a.implement", "echo a > a.txt; echo 'test -e a.txt' > test_a")
    world.drain()
    world.on("a.revise", "echo comment >> a.txt")
    world.revise("a", "Add a comment.", "--follow-up")
    world.drain()
    assert world.landed() == ["a", "a"]


def test_a_dropped_node_comes_back_though_it_has_left_the_file(world):
    landed(world, node("a"), node("b"))
    world.graph(node("a"))
    world.drop("b")
    world.drain()
    world.resolve("b", "--retry")
    world.drain()
    assert world.landed() == ["a", "b"]


def test_a_revision_after_giving_one_up_is_carried_out(world):
    [before] = landed(world, node("a"))
    world.on("a.revise.1", BLOCKED)
    world.on("a.revise", "echo A > a.txt")
    world.revise("a", "First.")
    world.drain(code=3)
    world.git("branch", "-f", BRANCH, before)
    assert world.states() == {"a": "landed"}
    world.revise("a", "Second.")
    world.drain()
    assert (world.request("a.revise")["guidance"], world.file("a.txt")) == ("Second.", "A")
