"""Revisions for a specialist that is a model, against the strict loopback server."""

import threading

import pytest

from tests.support.loopback import Call, Say
from tests.support.scripts import READY, THREE, WIRES, WRITE, in_order, serving
from tests.support.world import BRANCH, node, wait_for

EDIT = Call("edit", {"path": "a.txt", "old": "one", "new": "two"})


@pytest.fixture(autouse=True)
def one_node(world):
    world.graph(node("a"))


def revising(world, text, reply):
    """A reply that is on its way while a person asks for a revision."""

    def script(request):
        world.rootrun("revise", "graph.yaml", "a", text)
        return reply

    return script


def times_told(server, text):
    return ["".join(request.prompts).count(text) for request in server.requests]


@pytest.mark.parametrize("wire", WIRES)
def test_a_revision_arrives_before_the_next_call_even_after_a_submit(world, wire):
    script = in_order(
        revising(world, "Say two.", Say(WRITE)),
        revising(world, "Say two.", Say(READY)),  # a person who feels unheard says it again
        revising(world, "No caf\udce9.", Say(EDIT, READY)),
        Say(READY),
    )
    with serving(world, script, wire) as server:
        assert world.start().wait(90) == 0
    assert (times_told(server, "Say two."), times_told(server, "No caf?.")) == ([0, 1, 2, 2], [0, 0, 0, 1])
    assert (world.file("a.txt"), world.steps("a")) == ("two", ["review"])
    assert "Say two." in world.prompt("a.review")


@pytest.mark.parametrize("wire", THREE)
def test_revisions_are_told_once_across_a_kill(world, wire):
    killed = threading.Event()
    script = in_order(
        revising(world, "Before.", Say(WRITE)),
        lambda request: killed.wait(90) and Say(READY),
        Say(EDIT, READY),
    )
    with serving(world, script, wire) as server:
        drain = world.start()
        wait_for(lambda: len(server.requests) == 2)
        drain.kill()
        drain.wait()
        killed.set()
        world.rootrun("revise", "graph.yaml", "a", "After.")
        world.drain()
    assert (times_told(server, "Before."), times_told(server, "After.")) == ([0, 1, 1], [0, 0, 1])
    assert (world.file("a.txt"), world.steps("a")) == ("two", ["review"])


@pytest.mark.parametrize("wire", WIRES)
def test_a_landed_specialist_continues_its_conversation(world, wire):
    script = in_order(Say(WRITE, text="I chose one."), Say(READY), Say(EDIT, READY))
    with serving(world, script, wire) as server:
        world.drain()
        world.rootrun("clean")
        world.rootrun("revise", "graph.yaml", BRANCH, "Say two.")
        world.drain()
    first, revision = server.requests[-1].prompts
    assert first.startswith("# Step: implement") and revision.startswith("# Step: revise")
    assert "I chose one." in str(server.requests[-1].body) and revision.count("Say two.") == 1
    assert (world.landed(), world.file("a.txt")) == (["a"], "two")
    request, _, edits = world.prompt("a.recheck").partition("## The edits since the review")
    assert "Say two." in request and "-one\n+two" in edits
