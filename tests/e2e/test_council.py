"""The council, with command agents as planner and judges."""

import json

import pytest

from tests.support.world import AGENT, AGENTS, BRANCH, answer, node

JUDGES = ["ann", "bo", "cy"]
APPROVE = answer(verdict="approve")
# Withdraws every objection that it is shown.
WITHDRAW = """python3 -c 'import json, os
own = json.load(open(os.environ["ROOTRUN_REQUEST"]))["objections"]
withdrawn = [{"objection": o["id"], "because": "Shown."} for o in own]
print(json.dumps({"verdict": "approve", "withdrawn": withdrawn}))'"""


def dissent(*objections):
    return answer(verdict="dissent", objections=objections)


def seat(world, judges=JUDGES, **settings):
    """Each judge, and the planner, runs the snippets under its own name."""
    agents = {
        name: {"command": ["env", f"ROOTRUN_NODE={name}", *AGENT], "family": name[:2]}
        for name in ("planner", *judges)
    }
    roles = {"specialist": "writer", "reviewer": "reader", "planner": "planner", "council": judges}
    world.config(agents=AGENTS | agents, roles=roles, **settings)


@pytest.fixture(autouse=True)
def council(world):
    seat(world)
    world.write({"docs/need.md": "Find notes.\n", "docs/plan.md": "Add a search.\n"})
    world.graph(*map(node, "abcd"), issue="docs/need.md", plan="docs/plan.md")
    world.on("planner.rebut", answer(rebuttal="It is in node c."))
    for judge in JUDGES:
        world.on(f"{judge}.judge", APPROVE)
        world.on(f"{judge}.rejudge", dissent())


def convene(world, *args, code=0):
    return world.rootrun("council", "graph.yaml", *args, code=code)


def test_approvals_are_reused_until_issue_plan_or_graph_changes(world):
    assert "No objection stands" in convene(world)
    assert all(words in world.prompt("bo.judge") for words in ("Find notes.", "Add a search.", "Add d."))
    (world.repo / "docs/plan.md").write_bytes(b"\xef\xbb\xbfAdd a search.\r\n\r\n")
    assert "reused" in convene(world)
    assert sorted(world.lines("turns")) == [f"{judge}.judge" for judge in JUDGES]
    for path in ("docs/need.md", "docs/plan.md", "graph.yaml"):
        world.sh(f"sed -i.old 's/Find/Rank/; s/a search/an index/; s/Add d/Drop d/' {path}")
        convene(world)
    assert len(world.lines("turns")) == 12
    assert "The council has already judged" in world.drain()
    assert world.steps("ann") == ["judge"] * 4
    assert len(world.git("worktree", "list").split("(desk)")) == 1


def test_verdicts_are_saved_before_the_rebuttal_and_no_judge_sees_anothers(world):
    world.on("ann.judge", dissent("No ranking.", "No paging."))
    world.on("bo.judge", dissent("Wrong folder."))
    saved = f"cat '{world.repo}'/.git/rootrun/councils/*/events.jsonl > \"$STAGE/saved\""
    world.on("planner.rebut", saved, answer(rebuttal="It is in node c."))
    world.on("ann.rejudge", WITHDRAW)
    assert "bo still objects" in convene(world)
    assert [json.loads(line)["step"] for line in world.lines("saved")[1:]] == ["judge"] * 3
    [log] = (world.repo / ".git/rootrun/councils").glob("*/events.jsonl")
    assert log.read_text().startswith((world.stage / "saved").read_text())
    assert len(world.request("planner.rebut")["objections"]) == 3
    asked = world.request("bo.rejudge")
    assert ([o["text"] for o in asked["objections"]], asked["rebuttal"]) == (
        ["Wrong folder."],
        "It is in node c.",
    )
    assert "ranking" not in world.prompt("bo.rejudge")
    assert (world.steps("planner"), world.steps("cy")) == (["rebut"], ["judge"])
    record = (world.repo / "docs/plan.council.md").read_text()
    assert all(
        words in record for words in ("No paging.", "node c.", "is withdrawn: Shown.", "dissent stands")
    )

    world.commit({"docs/plan.council.md": record, "docs/plan.md": "Another plan.\n"})
    world.on("cy.judge", '(ls; git log -p; git diff HEAD) > "$STAGE/seen"', APPROVE)
    convene(world)
    assert "README" in world.lines("seen")
    assert "paging" not in (world.stage / "seen").read_text()


@pytest.mark.parametrize(
    ("again", "code"),
    [
        (WITHDRAW, 0),
        (APPROVE, 3),
        (WITHDRAW.replace("in own]", "in own[1:]]"), 3),
        (WITHDRAW.replace("Shown.", " "), 3),
        (WITHDRAW.replace('o["id"]', '"O9"'), 3),
        (WITHDRAW.replace("approve", "dissent"), 3),
        ("exit 1", 3),
    ],
    ids=["all", "none", "some", "no reason", "not its own", "still dissents", "fails"],
)
def test_a_dissent_falls_only_when_each_objection_is_withdrawn_with_a_reason(world, again, code):
    world.on("ann.judge", dissent("One.", "Two."))
    world.on("bo.judge", dissent("Three."))
    world.on("ann.rejudge", again)
    convene(world, code=code)


@pytest.mark.parametrize(
    ("writes", "deny", "code"),
    [
        ("src/auth/login.py", None, 3),
        ("app/models.py", None, 3),  # it implies app/migrations/
        ("app/", None, 3),
        ("src/authors.py", None, 0),
        ("lib/*/key.py", ["lib/vault/"], 3),
        ("src/auth/login.py", [], 0),
    ],
)
def test_one_dissent_stops_only_a_graph_on_the_deny_list(world, writes, deny, code):
    world.commit({"manage.py": "", "app/models.py": "", "app/migrations/0001_initial.py": ""})
    seat(world, **({} if deny is None else {"deny": deny}))
    world.graph(node("a", writes=writes))
    world.on("ann.judge", dissent("Risky."))
    assert ("writes to the deny list" in convene(world, code=code)) == bool(code)


@pytest.mark.parametrize("trouble", ["exit 1", "echo LGTM", dissent()])
def test_a_judge_that_fails_is_not_an_approval_and_only_it_is_asked_again(world, trouble):
    world.on("cy.judge", trouble)
    assert "Only 2 of the 3 judges" in world.drain(code=3)
    assert world.steps("a") == []
    seat(world, ["ann", "bo", "di"])
    world.on("di.judge", APPROVE)
    world.drain()
    assert (world.steps("ann"), world.steps("di")) == (["judge"], ["judge"])


def test_a_stop_holds_until_a_person_overrides_it_with_a_reason(world):
    assert "has not stopped" in convene(world, "--override", "Sure.", code=2)
    for judge in ("ann", "bo"):
        world.on(f"{judge}.judge", dissent("Not \x1b[2Jwhat was asked."))
    said = world.drain(code=3)
    assert all(words in said for words in ("4 nodes", "Not \\x1b[2Jwhat", "council graph.yaml --override"))
    assert not (world.repo / "docs/plan.council.md").exists()  # a drain leaves the checkout alone
    turns = world.lines("turns")
    world.config()
    world.graph(*map(node, "dcba"), issue="docs/need.md", plan="docs/plan.md")
    world.drain("--fresh", code=3)
    assert (world.lines("turns"), world.git("rev-list", f"main..{BRANCH}")) == (turns, "")
    convene(world, "--override", " ", code=2)
    convene(world, "--override", "Agreed with the customer.")
    assert (
        "Overridden by Test: Agreed with the customer." in (world.repo / "docs/plan.council.md").read_text()
    )
    assert "Overridden by Test" in world.drain()
    assert len(world.landed()) == 4


def test_a_drain_says_which_rule_it_applied(world):
    world.graph(node("a"))
    assert "the graph is small" in world.drain()
    assert world.steps("ann") == []
    world.graph(node("a"), node("b", writes="b.txt billing/"))
    assert "The council judges this graph, because it writes to the deny list: billing/" in world.drain()
    assert world.steps("ann") == ["judge"]
    world.config()
    world.graph(*map(node, "acdef"))
    assert "council" not in world.drain()


@pytest.mark.parametrize(
    ("judges", "cause"),
    [
        (["ann", "bo"], "three families"),
        (["ann", "bo", "bob"], "three families"),
        (["ann", "bo", "plato"], "planner's"),
    ],
)
def test_judges_must_be_of_three_families_and_none_the_planners(world, judges, cause):
    seat(world, judges)
    assert cause in world.drain(code=2)
    assert world.lines("turns") == []
