"""A drain keeps the graph that it started with, and every command says so."""

import json

import pytest

from tests.support.served import HOLD, Served
from tests.support.world import answer, node, wait_for

BLOCKED = answer(status="blocked", message="Which one?")


def held_drain(world):
    world.on("a.implement", HOLD, "echo a > a.txt")
    drain = world.start()
    wait_for(lambda: world.steps("a"))
    return drain


def test_an_edit_under_a_drain_is_pointed_out_and_left_to_the_next(world):
    world.graph(node("a"))
    drain = held_drain(world)
    assert not world.status()["file_differs"]
    world.graph(node("a", intent="Do otherwise."), node("b"))
    assert (world.states(), world.status()["file_differs"]) == ({"a": "active"}, True)
    for graph in ("graph.yaml", "graph"):
        shown = world.rootrun("show", graph, "a")
        assert "Intent: Add a." in shown
        for said in (shown, world.rootrun("status", graph)):
            assert "differs from the graph that was drained" in said and "`rootrun revise`" in said
    assert "2 nodes" in world.rootrun("check", "graph.yaml")
    (world.stage / "go").touch()
    assert drain.wait(90) == 0
    assert "differs from the graph" in (world.root / "output").read_text()
    assert world.states() == {"a": "stale", "b": "pending"}


@pytest.mark.parametrize("fate", ["is gone", "holds another graph"])
def test_a_run_outlives_a_switch_to_a_branch_without_its_graph(world, fate):
    world.git("switch", "-qc", "plan")
    world.graph(node("a"), node("b", "a", overlap=False))
    world.sh("git add -f graph.yaml && git commit -qnm Plan")
    drain = held_drain(world)
    world.git("switch", "-q", "main")
    if fate != "is gone":
        world.graph(node("z"), name="other")
    assert fate in world.rootrun("status", "graph.yaml")
    assert Served(world, "graph").states() == {"a": "active", "b": "pending"}
    world.rootrun("revise", "graph.yaml", "b", "Be brief.")
    (world.stage / "go").touch()
    assert drain.wait(90) == 0
    assert world.request("b.implement")["guidance"] == "Be brief."

    assert "rootrun revise graph NODE" in (world.root / "output").read_text()
    assert world.rootrun("status").startswith("graph  done")
    world.rootrun("drop", "graph", "b")
    world.rootrun("drain", "graph")
    assert world.landed() == ["a"]
    world.sh("rm -r .git/rootrun/graphs")  # as if an older rootrun had drained it
    assert world.rootrun("status").startswith("graph  done")


def test_a_node_that_left_the_file_is_in_status_but_not_in_check(world):
    world.graph(node("a"), node("b", "a"))
    world.drain()
    world.graph(node("a"), node("c", writes="b.txt c.txt"))
    assert world.states() == {"a": "landed", "b": "landed", "c": "pending"}
    assert "no longer in the graph's file" in world.rootrun("status", "graph.yaml")
    checked = json.loads(world.rootrun("check", "graph.yaml", "--json"))
    assert (list(checked["nodes"]), checked["unordered"], len(checked["critical_path"])) == (
        ["a", "c"],
        [],
        1,
    )
    assert "valid: 2 nodes" in world.rootrun("check", "graph.yaml", "--fix")
    assert '"b"' not in world.rootrun("check", "graph.yaml", "--mermaid")
    world.rootrun("drop", "graph.yaml", "b")
    world.drain()
    assert world.landed() == ["a", "c"]


@pytest.mark.parametrize("during_the_drain", [False, True])
def test_a_skip_or_an_accept_after_an_edit_wins(world, during_the_drain):
    world.graph(node("a"), node("b"), node("c"))
    for id in "bc":
        world.on(f"{id}.implement", f"echo {id} > {id}.txt", BLOCKED)
    drain = held_drain(world)
    wait_for(lambda: world.states() == {"a": "active", "b": "escalated", "c": "escalated"})
    if not during_the_drain:
        (world.stage / "go").touch()
        assert drain.wait(90) == 3
    world.graph(node("a"), node("b", intent="Edited."), node("c", intent="Edited."))
    world.resolve("b", "--skip")
    world.resolve("c", "--accept")
    (world.stage / "go").touch()
    assert drain.wait(90) == (0 if during_the_drain else 3)
    world.drain()
    assert world.states() == {"a": "landed", "b": "skipped", "c": "landed"}
    assert (world.steps("b"), world.steps("c")) == (["implement"], ["implement"])
