"""Findings that come late, and those that lie outside the node."""

import json

from tests.support.world import answer, finds, node, rules


def finding(claim, **more):
    return {"severity": "high", "claim": claim, "evidence": "proof", **more}


def disputed(world, *rechecks):
    """F1 is upheld, and so is everything that each recheck lists."""
    world.graph(node("a"))
    world.on("a.review", finds("first"))
    world.on("a.rule", rules(**{f"F{n}": True for n in range(1, 6)}))
    for number, findings in enumerate(rechecks, 1):
        world.on(f"a.recheck.{number}", answer(findings=findings))


def test_a_finding_that_is_new_at_the_recheck_gets_its_own_reply(world):
    disputed(world, [finding("second", new=True)])
    world.drain()
    assert world.steps("a")[2:] == ["rule", "reconcile", "recheck"] * 2
    assert [(f["claim"], f["new"]) for f in world.request("a.reconcile")["findings"]] == [("second", True)]


def test_there_is_one_extra_round(world):
    disputed(world, [finding("second", new=True)], [finding("third", new=True)])
    assert "third" in world.drain(code=3)
    assert world.steps("a").count("reconcile") == 2


def test_a_finding_that_stands_gets_no_second_reply_beside_a_new_one(world):
    disputed(world, [finding("first still"), finding("second", new=True)], [finding("first still")])
    world.drain(code=3)
    assert [found["claim"] for found in world.request("a.reconcile")["findings"]] == ["second"]


def test_a_real_defect_outside_the_node_is_reported(world):
    world.graph(node("a"))
    world.on("a.review", finds("The parser leaks", "A matter of taste"))
    dismissed = {"uphold": False, "reason": "It was there before."}
    rulings = [{"finding": "F1", "out_of_scope": True, **dismissed}, {"finding": "F2", **dismissed}]
    world.on("a.rule", answer(rulings=rulings))
    summary = world.drain().partition("lie outside it")[2]
    assert ("The parser leaks" in summary, "taste" in summary) == (True, False)
    assert "The parser leaks" in world.rootrun("report", "graph.yaml")
    [defect] = json.loads(world.rootrun("report", "graph.yaml", "--json"))["out_of_scope"]
    assert (defect["node"], defect["reason"]) == ("a", "It was there before.")
