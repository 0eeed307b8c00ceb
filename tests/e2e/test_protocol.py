"""One node: review, rulings, the one rebuttal, and the write-set finding."""

import pytest

from tests.support.world import AGENT, AGENTS, BRANCH, CLUSTER, answer, finds, node, rules


@pytest.fixture(autouse=True)
def one_node(world):
    world.graph(node("a"))


def test_an_upheld_finding_is_fixed_and_a_dismissed_one_is_not_passed_on(world):
    world.on("a.review", finds("wrong", "ugly"))
    world.on("a.rule", rules(F1=True, F2=False))
    replies = [{"finding": "F1", "action": "fixed", "note": "mended"}]
    world.on(
        "a.reconcile", "echo right > a.txt", answer(status="ready", message="Add a well", replies=replies)
    )
    world.drain()
    assert world.steps("a") == ["implement", "review", "rule", "reconcile", "recheck"]
    assert [f["id"] for f in world.request("a.reconcile")["findings"]] == ["F1"]
    assert world.request("a.recheck")["replies"] == replies
    assert "-a\n+right" in world.prompt("a.recheck")
    assert world.message().startswith(
        "Add a well\n\nReviewed with 2 findings, 1 upheld.\n- F1, fixed: wrong\n"
    )
    assert "Foreman dismissed: ruling on F2" in world.git("notes", "--ref=rootrun", "show", BRANCH)


def test_roles_get_the_plan_the_guide_and_new_files(world):
    world.write({"plan.md": "\ufeffTHE PLAN", "CLAUDE.md": "THE GUIDE"})
    world.graph(node("a"), node("later", "a", overlap=False), plan="plan.md")
    world.on("a.review", finds("x"))
    world.on("a.rule", rules(F1=False))
    world.drain()
    assert all(words in world.prompt("a.implement") for words in ("\nTHE PLAN", "THE GUIDE", "Add a."))
    assert "+++ b/a.txt\n@@ -0,0 +1 @@\n+a" in world.prompt("a.review")
    assert "Add later." in world.prompt("a.rule")
    assert world.request("a.implement")["node"]["writes"] == ["a.txt"]


def test_a_finding_without_a_ruling_is_asked_again(world):
    world.on("a.review", finds("one", "two"))
    world.on("a.rule.1", rules(F1=False, F9=False))
    world.on("a.rule", rules())
    world.drain(code=3)
    assert world.steps("a").count("rule") == 4
    assert [f["id"] for f in world.request("a.rule")["findings"]] == ["F2"]
    assert world.landed() == []


@pytest.mark.parametrize(
    "reviewer",
    ["exit 1", "true", "echo Looks good to me", "echo '{}'", "echo '{\"findings\": []}'; exit 1"],
)
def test_no_proper_review_is_no_approval(world, reviewer):
    world.on("a.review", reviewer)
    world.drain(code=3)
    assert world.steps("a") == ["implement", "review", "review", "review"]
    assert world.landed() == []


def test_an_invalid_answer_is_asked_for_again_with_the_error(world):
    world.on("a.review.1", answer(findings=[{"severity": "grave", "claim": "x", "evidence": "x"}]))
    world.drain()
    assert "findings.0.severity: Input should be 'high', 'medium' or 'low'" in world.prompt("a.review")


def test_a_reviewer_cannot_change_the_work(world):
    world.on("a.review", "echo mine > a.txt; echo x > extra; git add -A; git commit -qm x", finds())
    world.drain()
    assert (world.file("a.txt"), world.touched()) == ("a", ["a.txt"])


def test_ready_with_no_change_is_not_done(world):
    world.on("a.implement", "echo Hello, how can I help?")
    assert "no file that git would commit has changed" in world.drain(code=3)
    assert world.steps("a") == ["implement"] * 3


def test_unchanged_is_reviewed_and_lands_empty(world):
    world.on("a.implement", answer(status="unchanged", message="README has it."))
    world.drain()
    assert "README has it." in world.prompt("a.review")
    assert (world.landed(), world.touched(), len(world.lines("gated"))) == (["a"], [], 1)


def test_an_agents_own_commits_are_folded_in_and_gated(world):
    own = "echo BAD > a.txt; git add a.txt; git commit -qn -m mine"
    world.on("a.implement", "git switch -qc side", own)
    world.on("a.fix", "echo good > a.txt", 'git log -1 --format=%s side > "$STAGE/side"')
    world.drain()
    assert world.git("log", "--format=%s", f"main..{BRANCH}") == "Add a"
    assert world.file("a.txt") == "good"
    assert (world.stage / "side").read_text() == "mine\n"
    if not CLUSTER:  # there, the branch stays in the worker's clone
        assert world.git("log", "-1", "--format=%s", "side") == "mine"


def test_upheld_strays_must_be_reverted(world):
    world.on("a.implement", "mv README a.txt")
    world.on("a.rule", rules(F1=True))
    world.on("a.reconcile", "cp a.txt README")
    world.drain()
    assert "outside the write set: README" in world.request("a.rule")["findings"][0]["claim"]
    assert world.touched() == ["a.txt"]


def test_strays_that_stay_escalate(world):
    world.on("a.implement", "echo x > a.txt; echo x > stray")
    world.on("a.rule", rules(F1=True, F2=True))
    assert "outside the write set: stray" in world.drain(code=3)
    assert world.landed() == []


def test_a_turn_has_a_deadline(world):
    world.config(limits={"turn_minutes": 0.02})
    world.on("a.implement", "echo half > a.txt; sleep 600")
    assert "ran past limits.turn_minutes" in world.drain(code=3)
    assert world.git("show", "refs/rootrun/graph/work/a:a.txt") == "half"


def test_a_node_that_names_the_reviewer_as_specialist_swaps_them(world):
    world.config(roles={"specialist": "writer", "reviewer": "reader"})
    world.graph(node("a", specialist="reader"))
    world.drain()
    assert world.message().endswith("Rootrun-Specialist: reader\nRootrun-Reviewer: writer")


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"agents": {}}, "No agent is available"),
        ({"agents": {"writer": AGENTS["writer"]}}, "Only one model family"),
        (
            {"agents": AGENTS | {"twin": {"command": AGENT, "family": "ONE"}}}
            | {"roles": {"specialist": "writer", "reviewer": "twin"}},
            "both of the family one",
        ),
        ({"agents": AGENTS | {"reader": {"command": "no-such-program", "family": "x"}}}, "not a program"),
        ({"agents": AGENTS | {"reader": {"model": "openai:gpt-6.2-sol"}}}, "needs OPENAI_API_KEY"),
        ({"agents": AGENTS | {"reader": {"model": "ollama:qwen-x:cloud"}}}, "price of ollama:qwen-x:cloud"),
    ],
)
def test_a_bad_roster_is_refused_before_anything_runs(world, config, words):
    world.config(**config)
    assert words in world.drain(code=2)
    assert not world.lines("turns")
    assert not world.git("branch", "--list", BRANCH)


def test_a_fix_that_undoes_the_whole_change_is_rechecked(world):
    world.graph(node("a"))
    world.on("a.implement", "echo BAD > a.txt")
    world.on("a.fix", "rm a.txt", answer(status="unchanged", message="Reverted."))
    world.drain()
    assert world.steps("a") == ["implement", "review", "fix", "recheck"]


@pytest.mark.parametrize(
    "then", ["true", "git add . && git commit -qm x", "git add . && git commit -qm x && cd .. && git add -A"]
)
def test_a_repository_that_an_agent_makes_inside_lands_as_files(world, then):
    world.graph(node("a", writes="pkg/"))
    world.on("a.implement", f"git init -q pkg && cd pkg && echo code > m.py && {then}")
    world.drain()
    assert world.file("pkg/m.py") == "code"


def test_a_named_file_that_git_ignores_is_not_dropped_in_silence(world):
    world.graph(node("a", writes="a.txt kept.tmp"))
    world.on("a.implement", "echo a | tee a.txt kept.tmp")
    assert "Git ignores kept.tmp" in world.drain(code=3)
    assert (world.worktree("a") / "kept.tmp").exists()
