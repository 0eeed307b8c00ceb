"""Approval, tests first, memory, prompts and notification."""

import json
import re
import signal

import pytest

from tests.support.loopback import Fail
from tests.support.scripts import WIRES, serving
from tests.support.world import AGENTS, answer, finds, node, rules, wait_for

TELL = ["sh", "-c", 'cat >> "$STAGE/told"']


def approve(world, *args, code=0):
    return world.rootrun("approve", "graph.yaml", "a", *args, code=code)


def told(world):
    return [json.loads(line) for line in world.lines("told")]


def test_approval_is_of_the_formatted_diff_and_one_byte_voids_it(world):
    world.graph(node("a", approve=True), node("b"))
    world.hook("if grep -qsx a a.txt; then echo A > a.txt; exit 1; fi")
    assert "not waiting" in approve(world, code=2)
    said = world.drain(code=3)
    assert ("+A" in said, world.landed()) == (True, ["b"])
    [fingerprint] = re.findall(r"rootrun approve graph.yaml a (\w+)", said)
    assert "another diff" in approve(world, "0" * 32, code=2)
    file = world.worktree("a") / "a.txt"
    approve(world, fingerprint)
    file.write_text("B\n")
    assert "changed since it was approved" in world.drain(code=3)
    assert "another diff" in approve(world, fingerprint, code=2)
    file.write_text("C\n")
    assert "changed since the hook passed it" in approve(world, code=2)
    world.resolve("a", "--accept")
    world.drain(code=3)
    approve(world)
    world.drain()
    assert (world.file("a.txt"), "Approved by a person." in world.message()) == ("C", True)
    assert world.steps("a") == ["implement", "review", "recheck"]  # of B, which nobody had accepted


def test_a_running_drain_lands_an_approved_diff_on_a_tip_that_has_moved(world):
    world.graph(node("a", approve=True), node("b"), node("c"))
    world.on("b.implement", "await 'test -e \"$STAGE/go\"'", "echo b > b.txt")
    world.on("c.implement", "await 'test -e \"$STAGE/end\"'", "echo c > c.txt")
    drain = world.start()
    wait_for(lambda: world.states()["a"] == "escalated")
    (world.stage / "go").touch()
    wait_for(lambda: world.landed() == ["b"])
    assert "running drain" in approve(world)
    wait_for(lambda: world.landed() == ["b", "a"])
    (world.stage / "end").touch()
    assert drain.wait(60) == 0


@pytest.mark.parametrize("how", [True, "sh test_a.sh"])
def test_tests_first_shows_that_they_fail_on_the_old_code(world, how):
    world.hook("test ! -e test_a.sh || sh test_a.sh")
    world.graph(node("a", writes="a.txt test_a.sh", tests_first=how))
    world.on("a.implement.2", 'grep -q "no test file" "$STAGE/a.implement.prompt" && echo true > test_a.sh')
    world.on("a.implement.3", "echo 'grep a a.txt' > test_a.sh")
    world.drain()
    assert "also pass without" in world.prompt("a.implement")
    assert "a.txt: No such file" in world.prompt("a.review")
    assert (world.touched(), "failed on the old code" in world.message()) == (["a.txt", "test_a.sh"], True)


def test_a_test_command_that_can_never_pass_proves_nothing(world):
    world.graph(node("a", writes="test_a.sh", tests_first="pytset"))
    world.on("a.implement", "echo true > test_a.sh")
    assert "the tests must pass" in world.drain(code=3)
    assert (world.steps("a").count("review"), (world.worktree("a") / "test_a.sh").exists()) == (0, True)


def test_dependants_get_hand_overs_and_people_a_roadmap(world):
    world.graph(node("a"), node("b"), node("c", "a b", reads="README", intent="Add | c <b>."))
    world.on("a.implement", "echo a > a.txt", answer(status="ready", handover="Call a() first."))
    world.on("b.implement", "echo b > b.txt", answer(status="ready", message="Add b, which is lazy"))
    world.drain()
    assert all(
        words in world.prompt("c.catch-up") for words in ("a: Call a() first.", "b: Add b, which is lazy")
    )
    *_, a, _, c = (world.repo / ".git/rootrun/runs/graph/roadmap.md").read_text().splitlines()
    assert a.endswith("| a.txt | Call a() first. |")
    assert re.fullmatch(
        r"\| c \| landed \| \w{10} \| Add \\\| c \\<b\\>\. \| a, b \| README \| c.txt \|  \|", c
    )


def test_lessons_are_offered_and_reach_later_prompts_only(world):
    world.graph(node("a"))
    world.on("a.implement", "echo BAD > a.txt; echo x > extra.txt")
    world.on("a.review", finds("It ignores accents."))
    world.on("a.rule", rules(F1=True, F2=False))
    world.on("a.fix.2", "echo good > a.txt")
    assert "rootrun lessons graph.yaml" in world.drain()
    said = world.rootrun("lessons", "graph.yaml")
    assert all(
        words in said for words in ("also needed extra.txt", "2 red hooks, first: a.txt:1:BAD", "accents")
    )
    assert not (world.repo / ".rootrun").exists()
    world.rootrun("lessons", "graph.yaml", "--apply")
    assert "no new lessons" in world.rootrun("lessons", "graph.yaml")

    world.graph(node("a"), node("b"))
    world.write({".rootrun/prompts/review.md": "\ufeffLook for typos.\r\n"})
    meddle = f"cd '{world.repo}/.rootrun'; echo Too late. | tee -a lessons.md prompts/review.md"
    world.on("b.implement", "echo b > b.txt", meddle)
    world.drain()
    prompt = world.prompt("b.review")
    assert ["ignores accents" in prompt, "\nLook for typos.\n" in prompt, "Too late" in prompt] == [
        True,
        True,
        False,
    ]
    world.write({".rootrun/prompts/reveiw.md": ""})
    assert "Did you mean 'review'" in world.drain(code=2)


def test_notify_hears_of_an_escalation_a_pause_and_the_end(world):
    world.config(agents=AGENTS | {"model": {"model": WIRES["anthropic"]}}, notify=TELL)
    world.graph(node("a"), node("b", specialist="model"))
    world.on("a.implement", answer(status="blocked", message="$(Which) way?"))
    with serving(world, lambda _: wait_for(lambda: world.lines("told")) or Fail(402)):
        world.drain(code=4)
    escalation, pause, end = told(world)
    assert (escalation["event"], escalation["node"], escalation["graph"]) == ("escalation", "a", "graph")
    assert "$(Which) way?" in escalation["reason"]
    assert (pause["event"], end["event"], end["exit_code"]) == ("pause", "end", 4)


def test_notify_hears_of_an_interruption(world):
    world.config(notify=TELL)
    world.graph(node("a"))
    world.on("a.implement", "sleep 600")
    drain = world.start()
    wait_for(lambda: world.lines("turns"))
    drain.send_signal(signal.SIGTERM)
    assert (drain.wait(60), [message["exit_code"] for message in told(world)]) == (130, [130])


def test_a_notify_that_hangs_can_be_interrupted(world):
    world.config(notify=[*TELL[:2], f"{TELL[2]}; sleep 600"])
    world.graph(node("a"))
    drain = world.start()
    wait_for(lambda: world.lines("told"))
    drain.send_signal(signal.SIGINT)
    assert (drain.wait(60), len(told(world))) == (130, 1)


def test_a_failing_notify_is_tried_three_times_and_stops_nothing(world):
    world.config(notify=[*TELL[:2], f"{TELL[2]}; echo no route; false"])
    world.graph(node("a"))
    assert "`notify` failed 3 times, and last exited 1. no route" in world.drain()
    assert [message["exit_code"] for message in told(world)] == [0, 0, 0]


@pytest.mark.parametrize("how", [True, "sh check.sh"])
def test_tests_first_stays_within_the_limit_on_gates(world, how):
    alone = 'mkdir "$STAGE/busy" || touch "$STAGE/clash"; sleep 0.3; rmdir "$STAGE/busy"'
    passes = 'for test in test_*; do test ! -e "$test" || test -e "${test#test_}" || exit 1; done'
    world.commit({"check.sh": f"{alone}\n{passes}\n"})
    world.hook("sh check.sh")
    world.config(limits={"gates": 1})
    world.graph(*(node(id, writes=f"{id} test_{id}", tests_first=how) for id in "abc"))
    for id in "abc":
        world.on(
            f"{id}.implement",
            "await 'seen a.implement && seen b.implement && seen c.implement'",
            f"touch {id} test_{id}",
        )
    world.drain()
    assert (sorted(world.landed()), (world.stage / "clash").exists()) == (["a", "b", "c"], False)


@pytest.mark.parametrize("how", [True, "true"])
def test_a_failed_setup_does_not_prove_that_the_tests_fail(world, how):
    world.config(setup="test ! -e test_a || test -e a")
    world.graph(node("a", writes="a test_a", tests_first=how))
    world.on("a.implement", "touch a test_a")
    assert "`setup` failed with only your test files" in world.drain(code=3)
    assert "review" not in world.steps("a")


def test_a_failed_setup_is_fixed_and_is_no_catch_of_the_hook(world):
    world.config(setup="! grep -qs broken a.txt")
    world.graph(node("a"))
    world.on("a.implement", "echo broken > a.txt")
    world.on("a.fix", "echo a > a.txt")
    assert "`setup` failed" in world.drain()
    report = json.loads(world.rootrun("report", "graph.yaml", "--json"))
    assert (report["hooks"], report["fixes"]) == ({"pre-commit": {"runs": 1, "caught": 0}}, 1)
