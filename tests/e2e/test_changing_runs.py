"""Runs that change: staleness, a moving base, subtasks and amendments."""

import json
import signal
from functools import partial

import pytest

from tests.support.faults import die_at
from tests.support.world import AGENTS, BRANCH, LOG, answer, finds, node, wait_for

UNCHANGED = answer(status="unchanged", message="It still holds.")


def on_the_branch(world, files):
    world.git("switch", "-q", BRANCH)
    world.commit(files)
    world.git("switch", "-q", "main")


def subtask(finding="F1", writes="extra.txt", uphold=False):
    task = {"intent": "Mend the parser.", "acceptance": ["It parses."], "writes": [writes]}
    return answer(rulings=[{"finding": finding, "uphold": uphold, "reason": "Elsewhere.", "subtask": task}])


def all_gated(world, since="main"):
    return set(world.git("log", "--format=%T", f"{since}..{BRANCH}").split()) <= set(world.lines("gated"))


def test_an_edited_node_and_its_dependants_go_stale_and_follow_up(world):
    world.graph(node("a"), node("b", "a", overlap=False), node("c"))
    world.drain("-j", "1")
    tip = world.git("rev-parse", BRANCH)
    world.graph(node("a", intent="Add a, in capitals."), node("b", "a", overlap=False), node("c"))
    assert world.states() == {"a": "stale", "b": "stale", "c": "landed"}
    world.on("a.implement", "echo A > a.txt")
    world.on("b.implement.2", answer(status="blocked", message="?"))
    world.on("b.implement.3", UNCHANGED)
    world.drain(code=3)
    assert all(
        words in world.prompt("a.implement") for words in ("its text was edited", "Intent: Add a.", "+a")
    )
    assert all(words in world.prompt("b.implement") for words in ("depends on a", "+A"))
    world.resolve("b", "--guide", "Leave it.")
    assert world.states()["b"] == "stale"  # though a has landed again
    world.drain()
    assert (world.landed()[3:], world.git("rev-parse", f"{BRANCH}~2")) == (["a", "b"], tip)
    assert ("A follow-up: it depends on a" in world.message(), world.touched()) == (True, [])
    world.drain()
    assert (len(world.landed()), set(world.states().values())) == (5, {"landed"})


def test_reads_go_stale_by_others_changes_alone_even_during_a_drain(world):
    world.commit({"version": "3.11\n"})
    world.graph(node("a", reads="version"), node("b", "a", "version"))
    world.on("b.implement", "echo 3.12 > version")
    world.drain()
    on_the_branch(world, {"README": "unrelated\n"})
    assert set(world.states().values()) == {"landed"}
    on_the_branch(world, {"version": "3.13\n"})
    assert world.status()["nodes"]["a"]["reason"] == "it reads version, which changed"
    again = f"cd '{world.repo}' && git switch -q {BRANCH}"
    again += " && echo 3.14 > version && git commit -qnam 14; git switch -q main"
    world.on("a.implement.2", again, UNCHANGED)
    world.on("b.implement", UNCHANGED)
    world.on("b.catch-up", UNCHANGED)
    world.on("a.implement.3", UNCHANGED)
    world.drain()
    assert ("+3.14" in world.prompt("a.implement"), world.steps("a").count("implement")) == (True, 3)
    assert world.landed() == ["a", "b", "a", "b"]
    world.sh("git clone -q . ../clone && cp graph.yaml rootrun.yaml ../clone")
    world.repo = world.root / "clone"
    assert set(world.states().values()) == {"landed"}


def test_onto_gates_each_commit_and_gives_trouble_to_its_specialist(world):
    world.graph(node("a"), node("b", "a"), node("c", "b"), node("d", "c", reads="version"), overlap=False)
    world.drain()
    world.git("config", "user.name", "Other")
    on_the_branch(world, {"mine.txt": "mine\n"})
    world.git("config", "--unset", "user.name")
    old = world.git("rev-parse", BRANCH)
    world.commit({"b.txt": "upstream\n", "version": "2\n"})
    world.hook('git write-tree >> "$STAGE/gated"; ! grep -qsx c c.txt')
    world.on("b.catch-up", "echo both > b.txt")
    world.on("c.fix", "echo C > c.txt")
    world.on("d.implement", UNCHANGED)
    assert "not a commit" in world.drain("--onto", "mian", code=2)
    assert "Replaying 5 commits" in world.drain("--onto", "main")
    assert world.git("log", "--reverse", "--format=%an", f"main..{BRANCH}").split() == [
        *["Test"] * 4,
        "Other",
        "Test",
    ]
    assert (world.landed(), all_gated(world), world.file("b.txt")) == ([*"abcdd"], True, "both")
    steps = [world.steps(id)[2:] for id in "abcd"]
    assert steps == [[], ["catch-up", "review"], ["fix"], ["implement", "review"]]
    assert world.git("for-each-ref", "--format=%(objectname)", "refs/rootrun/graph/backup") == old
    assert "Reviewed with no findings" in world.git("notes", "--ref=rootrun", "show", f"{BRANCH}~5")
    tip = world.git("rev-parse", BRANCH)
    world.drain("--onto", "main")
    assert world.git("rev-parse", BRANCH) == tip


@pytest.mark.parametrize(("choice", "landed"), [("--accept", "abc"), ("--skip", "c")])
def test_a_replay_waits_for_a_person(world, choice, landed):
    world.graph(node("a"), node("b", "a"), node("c"), overlap=False)
    world.on("c.implement", "await 'landed b.txt'", "echo c > c.txt")
    world.drain()
    world.commit({"a.txt": "upstream\n"})
    world.on("a.catch-up", "echo both > a.txt", answer(status="blocked", message="Which?"))
    world.drain("--onto", "main", code=3)
    assert world.states() == {"a": "escalated", "b": "blocked", "c": "pending"}
    world.resolve("a", choice)
    world.drain()
    assert (world.landed(), all_gated(world), world.steps("c")) == ([*landed], True, ["implement", "review"])


def test_a_persons_commit_that_conflicts_is_left_to_them(world):
    world.graph(node("a"))
    world.drain()
    on_the_branch(world, {"README": "mine\n"})
    mine = world.git("rev-parse", BRANCH)
    world.commit({"README": "theirs\n"})
    assert f"git cherry-pick -x {mine}" in world.drain("--onto", "main", code=3)
    world.sh(f"git switch -q {BRANCH} && git cherry-pick -x -Xtheirs {mine} && git switch -q main")
    world.drain()
    assert (world.landed(), world.file("README")) == (["a"], "mine")


def test_a_replay_survives_a_kill_at_each_event(world):
    """Each drain gets one event further than the last, and the first to finish ends the test."""
    world.graph(node("a"), node("b", "a"), overlap=False)
    world.drain()
    world.commit({"new.txt": "upstream\n"})
    for event in range(1, 40):
        if world.start("--onto", "main", prepare=partial(die_at, event, False)).wait(60) != -signal.SIGKILL:
            break
    assert (event > 6, world.started[-1].wait()) == (True, 0)
    assert (world.landed(), all_gated(world), len(world.lines("turns"))) == (["a", "b"], True, 4)
    assert world.file("new.txt") == "upstream"


def test_a_parent_is_complete_when_its_children_are_and_makes_no_commit(world):
    children = {"2.1": node("2.1"), "2.2": node("2.2", "2.1")}
    parent = {"id": "2", "intent": "Build the index.", "deps": ["1"], "overlap": False, "nodes": children}
    world.graph(node("3", "2"), parent, node("1"))
    world.on("2.2.implement.1", answer(status="blocked", message="?"))
    world.drain(code=3)
    assert (world.states()["2"], world.states()["3"]) == ("blocked", "blocked")
    assert "Name one of: 2.1, 2.2" in world.resolve("2", "--skip", code=2)
    world.resolve("2.2", "--guide", "Go on.")
    assert "2 holds 2.1, 2.2: complete" in world.drain()
    assert (world.landed(), world.states()["2"]) == (["1", "2.1", "2.2", "3"], "landed")
    assert "Part of 2: Build the index." in world.prompt("2.1.implement")
    world.graph(parent | {"deps": [], "nodes": [node("x", "2"), node("2")]})
    assert all(cause in world.drain(code=2) for cause in ("x -> x", "Duplicate id '2'"))


def test_a_foremans_subtask_lands_before_the_dependants(world):
    world.graph(node("2"), node("3", "2"))
    world.on("2.review", "await 'seen 3.implement'", finds("The parser drops accents."))
    world.on("2.rule.1", subtask(uphold=True))
    world.on("2.rule.2", subtask(writes="../outside"))
    world.on("2.rule.3", subtask())
    world.on("2.1.implement", "echo mended > extra.txt")
    assert "subtask 2.1: Mend the parser." in world.drain()
    assert "outside the repository" in world.prompt("2.rule")
    assert (world.landed(), all_gated(world)) == (["2", "2.1", "3"], True)
    assert "+mended" in world.prompt("3.catch-up")
    assert list(json.loads(world.rootrun("check", "graph.yaml", "--json"))["nodes"]) == ["2", "3", "2.1"]
    world.on("2.review", answer(findings=[]))
    world.drain("--fresh")
    assert list(world.states()) == ["2", "3"]


def test_growth_is_bounded_and_the_deny_list_needs_a_person(world):
    world.config(limits={"subtasks": 1})
    world.graph(node("a"))
    for id in ("a", "a.1"):
        world.on(f"{id}.review", finds("Elsewhere."))
        world.on(f"{id}.rule.1", subtask(writes="auth/login.py"))
    world.on("a.1.rule.2", answer(rulings=[{"finding": "F1", "uphold": False, "reason": "No."}]))
    world.on("a.1.implement", "mkdir auth; echo x > auth/login.py")
    assert "It was added during the run" in world.drain(code=3)
    assert "no room for more subtasks" in world.prompt("a.1.rule")
    assert world.states() == {"a": "landed", "a.1": "escalated"}
    world.rootrun("approve", "graph.yaml", "a.1")
    world.drain()


GRAPH = """\
# Mine
overlap: false
nodes:
- {id: 2.10, intent: First., acceptance: Yes., writes: 2.10.txt}
- id: b  # the hard one
  deps: [2.10]
  intent: "Use the table."
  acceptance: It works.
  writes: [b.txt]
- {id: c, deps: b, intent: 2024-13-45, acceptance: Yes., writes: c.txt}
"""


def test_a_wrong_plan_gets_an_amendment_for_a_person_to_accept(world):
    file = world.repo / "graph.yaml"
    file.write_text(GRAPH, "utf-8-sig", newline="\r\n")
    before = file.read_bytes()
    table, b = (
        node("table"),
        {"id": "b", "intent": "Use the table.", "acceptance": ["It works."], "writes": ["b.txt"]},
    )
    table["acceptance"] = ["It exists."]
    world.on("b.implement.1", answer(status="blocked", message="There is no table.", plan_is_wrong=True))
    world.on("b.amend.1", answer(reason="?", nodes=[b | {"id": "2.10"}]))
    world.on("b.amend.2", answer(reason="?", nodes=[b | {"deps": ["tabel"]}, table]))
    world.on(
        "b.amend.3",
        answer(reason="A table is missing.", nodes=[b | {"deps": ["table"]}, table], remove=["c"]),
    )
    said = world.drain(code=3)
    assert all(words in said for words in ("A table is missing.", "+- id: table", "graph.yaml b --amend"))
    assert ("Did you mean 'table'" in world.prompt("b.amend"), file.read_bytes()) == (True, before)
    file.write_bytes(before + b"# later\r\n")
    assert "has changed since" in world.resolve("b", "--amend", code=2)
    file.write_bytes(before)
    world.resolve("b", "--amend")
    assert file.read_bytes().startswith(before[: before.index(b"  deps")])
    world.drain()
    assert world.landed() == ["2.10", "table", "b"]


BLOCKED = answer(status="blocked", message="?")


def test_a_skipped_follow_up_does_not_cost_the_commits_that_had_landed(world):
    world.graph(node("a"), node("b", "a"))
    world.drain()
    world.graph(node("a", intent="Louder."), node("b", "a"))
    world.on("a.implement", BLOCKED)
    world.drain(code=3)
    world.commit({"new.txt": "upstream\n"})
    world.drain("--onto", "main", code=3)
    assert world.states() == {"a": "escalated", "b": "blocked"}
    world.resolve("a", "--skip")
    world.drain()
    assert (world.landed(), world.file("new.txt")) == (["a", "b"], "upstream")
    world.git("branch", "-D", BRANCH)
    assert "is gone" in world.drain(code=2)


@pytest.mark.parametrize(
    "merge",
    [
        f"git cherry-pick main@{{1}}..{BRANCH}",
        f"git merge -q --squash {BRANCH} && git commit -qn --no-edit",
        f"git merge -q --squash {BRANCH} && git commit -qnm Squashed",
    ],
)
def test_what_the_new_base_already_has_is_not_replayed(world, merge):
    world.graph(node("a"), node("b", "a", "a.txt"))
    world.on("b.implement", "echo b >> a.txt")
    world.drain()
    world.commit({"new.txt": "upstream\n"})
    world.sh(merge)
    world.graph(node("a"), node("b", "a", "a.txt"), node("c", "b"))
    assert "has no commit to replay" in world.drain("--onto", "main")
    assert len(world.lines("turns")) == 6


def test_a_replay_that_a_person_finishes_by_hand_lands_nothing_twice(world):
    world.graph(node("a"), node("b", "a"))
    world.drain()
    old = world.git("rev-parse", BRANCH)
    world.commit({"a.txt": "upstream\n"})
    world.on("a.catch-up", BLOCKED)
    assert "2 commits still to replay" in world.drain("--onto", "main", code=3)
    assert "Conflicts remain" in world.resolve("a", "--accept", code=2)
    world.sh(f"git branch -f {BRANCH} {old} && git rebase -q -Xtheirs main {BRANCH} && git switch -q main")
    world.drain()
    assert world.landed() == ["a", "b"]


def test_a_merged_run_says_that_head_has_moved_on(world):
    world.graph(node("a"))
    world.drain()
    world.git("merge", "-q", BRANCH)
    world.commit({"new.txt": "upstream\n"})
    world.graph(node("a"), node("b"))
    assert "is merged, and HEAD has moved on" in world.drain()
    world.sh(f"git clone -q --depth 1 --no-single-branch 'file://{world.repo}' ../clone; cp *.yaml ../clone")
    world.repo = world.root / "clone"
    assert "fetch --unshallow" in world.drain(code=2)


def test_reads_count_when_they_change_back_or_under_work_that_has_not_landed(world):
    world.commit({"version": "3.11\n"})
    world.graph(node("a", reads="version", approve=True))
    world.drain(code=3)
    on_the_branch(world, {"version": "3.13\n"})
    world.drain(code=3)
    assert "What the node reads has changed" in world.prompt("a.implement")
    world.rootrun("approve", "graph.yaml", "a")
    world.drain()
    on_the_branch(world, {"version": "3.11\n"})
    assert world.states() == {"a": "stale"}


def test_a_parents_text_is_part_of_its_childrens(world):
    parent = {"id": "p", "intent": "Search.", "nodes": [node("a")]}
    world.graph(parent)
    world.drain()
    world.graph(parent | {"intent": "Search, with ranking."})
    assert world.states() == {"a": "stale", "p": "stale"}


def test_a_subtask_that_reaches_the_deny_list_by_a_glob_needs_a_person(world):
    world.graph(node("a"))
    world.on("a.review", finds("Elsewhere."))
    world.on("a.rule", subtask(writes="src/**"))
    world.on("a.1.implement", "mkdir -p src/migrations; echo x > src/migrations/1.sql")
    assert "It was added during the run" in world.drain(code=3)


def test_replaying_twice_keeps_the_author_and_says_so_once(world):
    world.graph(node("a"))
    world.drain()
    author = world.git("log", "-1", "--format=%an %ae %at", BRANCH)
    world.git("config", "user.name", "Other")
    said = []
    for name in ("one.txt", "two.txt"):
        world.commit({name: "upstream\n"})
        world.drain("--onto", "main")
        assert world.git("log", "-1", "--format=%an %ae %at%n%cn", BRANCH) == f"{author}\nOther"
        note = world.git("notes", "--ref=rootrun", "show", BRANCH)
        said.append((world.message().partition("Rootrun-Carried")[0], note))
    assert said[0] == said[1]
    assert [text.count("Carried onto a newer base.") for text in said[1]] == [1, 1]


def test_a_persons_commit_is_replayed_although_the_branch_moves_under_its_hook(world):
    world.graph(node("a"))
    world.drain()
    on_the_branch(world, {"mine.txt": "mine\n"})
    world.commit({"new.txt": "upstream\n"})
    pause = 'touch "$STAGE/in"; for _ in $(seq 1200); do test -e "$STAGE/go" && break; sleep 0.05; done'
    world.hook(f"if [ -e mine.txt ]; then {pause}; fi")
    drain = world.start("--onto", "main")
    wait_for(lambda: (world.stage / "in").exists() and world.landed())
    on_the_branch(world, {"meanwhile.txt": "mine too\n"})
    (world.stage / "go").touch()
    assert drain.wait(90) == 0
    assert (world.file("mine.txt"), world.file("meanwhile.txt")) == ("mine", "mine too")


def test_a_foremans_subtask_keeps_its_agents_after_a_restart(world):
    agents = AGENTS | {"third": AGENTS["writer"] | {"family": "three"}}
    world.config(agents=agents, roles={"specialist": "writer", "reviewer": "reader"})
    world.graph(node("a", specialist="third"))
    world.on("a.review", finds("Elsewhere."))
    world.on("a.rule", subtask(writes="a.1.txt"))
    world.on("a.1.implement.1", BLOCKED)
    world.drain(code=3)
    world.resolve("a.1", "--retry")
    world.drain()
    assert world.landed() == ["a", "a.1"]
    assert "Rootrun-Specialist: third" in world.message()


@pytest.mark.parametrize("during", ["a.txt", "mine.txt"])
def test_restoring_the_backup_while_a_hook_runs_stops_the_replay(world, during):
    world.graph(node("a"))
    world.drain()
    on_the_branch(world, {"mine.txt": "mine\n"})
    backup = world.git("rev-parse", BRANCH)
    world.commit({"new.txt": "upstream\n"})
    pause = 'touch "$STAGE/in"; for _ in $(seq 1200); do test -e "$STAGE/go" && break; sleep 0.05; done'
    world.hook(f"if [ -e {during} ]; then {pause}; fi")
    drain = world.start("--onto", "main")
    wait_for((world.stage / "in").exists)
    world.git("branch", "-f", BRANCH, backup)
    (world.stage / "go").touch()
    assert (drain.wait(90), world.git("rev-parse", BRANCH)) == (3, backup)
    world.drain()
    assert (world.git("rev-parse", BRANCH), world.states()) == (backup, {"a": "landed"})
    world.drain("--onto", "main")
    assert (world.landed(), world.file("new.txt"), world.file("mine.txt")) == (["a"], "upstream", "mine")


def test_a_damaged_line_in_the_log_lets_the_running_node_finish(world):
    world.graph(node("a"))
    world.on("a.implement", """await 'test -e "$STAGE/go"'""", "sleep 1", "touch a.txt")
    drain = world.start()
    wait_for(lambda: world.steps("a"))
    with (world.repo / ".git" / LOG).open("a") as log:
        log.write("junk\n")
    (world.stage / "go").touch()
    assert (drain.wait(90), world.landed()) == (2, ["a"])
