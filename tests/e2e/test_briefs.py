"""What each role is told about earlier work, and that it is not told twice."""

import json

import pytest

from tests.support.loopback import Call, Fail, Say
from tests.support.scripts import WIRES, billed_usd, serving, step
from tests.support.world import AGENTS, answer, node


def submit(**fields):
    return Say(Call("submit", fields))


def dispute(request):
    """F1 is upheld and fixed. The recheck raises F2, which is dismissed."""
    if step(request) == "rule":
        id = "F2" if "F2 (" in request.prompts[-1] else "F1"
        return submit(rulings=[{"finding": id, "uphold": id == "F1", "reason": "So it is."}])
    return submit(findings=[{"severity": "low", "claim": f"Found in {step(request)}.", "evidence": "Look."}])


@pytest.fixture
def disputed(world):
    judges = {"gpt": {"model": WIRES["responses"]}, "other": {"model": "openai:gpt-6.1-terra"}}
    roles = {"specialist": "writer", "reviewer": ["gpt", "other"], "foreman": "gpt"}
    world.config(agents=judges | {"writer": AGENTS["writer"]}, roles=roles)
    world.graph(node("a"))
    world.on("a.implement", "{ echo first line; seq 20; } > a.txt")
    world.on("a.reconcile", "echo last line >> a.txt")


def test_a_recheck_and_a_second_ruling_continue_their_conversations_across_a_pause(world, disputed):
    def script(request):
        return Fail(402) if step(request) == "recheck" else dispute(request)

    with serving(world, script) as server:
        world.drain(code=4)
        stand_in = server.requests[-1]
        server.script = dispute
        world.drain()
    for request in server.requests[-2:]:
        first, second = request.prompts
        assert ("+first line" in first, "Intent: Add a." in first) == (True, True)
        assert ("+last line" in second, "+first" in second, "Intent:" in second) == (True, False, False)
    # The fallback reviewer had no conversation to continue, so it was told everything.
    [whole] = stand_in.prompts
    assert stand_in.model == "gpt-6.1-terra"
    assert all(words in whole for words in ("+first line", "+last line", "Intent: Add a."))


def test_a_dependant_is_shown_what_landed_and_what_came_after_the_hand_over(world):
    waits = node("c", writes="c.txt shared.txt")
    world.graph(node("a", writes="a.txt test_a.sh shared.txt"), node("b", "a", overlap=False), waits)
    written = "echo BAD > a.txt; echo long test > test_a.sh; echo from a > shared.txt"
    world.on("a.implement", written, answer(status="ready", message="Add a", handover="It says BAD."))
    world.on("a.fix", "echo good > a.txt")
    world.drain()
    assert "give a new `handover`" in world.prompt("a.fix")
    handover = world.request("b.implement")["handovers"]["a"]
    assert (handover.startswith("It says BAD."), handover.endswith("-BAD\n+good\n")) == (True, True)
    for id in "bc":
        landed = world.prompt(f"{id}.implement").partition("## What has landed")[2]
        assert ("+from a" in landed, "test_a.sh" in landed, "long test" in landed) == (True, True, False)


def test_check_and_report_give_the_cost_of_overlap(world):
    world.config(agents=AGENTS | {"gpt": {"model": WIRES["responses"]}})
    world.graph(node("a"), node("b", "a", specialist="gpt"))
    expected = {"early": ["b"], "speed_up": 1.6, "extra_work": 0.125}
    assert json.loads(world.rootrun("check", "graph.yaml", "--json"))["overlap"] == expected
    write = Call("write", {"path": "b.txt", "content": "b\n"})
    with serving(world, lambda _: Say(write, Call("submit", {"status": "ready"}))) as server:
        world.drain()
    assert [step(request) for request in server.requests] == ["implement", "catch-up"]
    del server.billed[0]
    overlap = json.loads(world.rootrun("report", "graph.yaml", "--json"))["overlap"]
    assert (overlap["early"], overlap["catch_up"]["calls"]) == (["b"], 1)
    assert overlap["catch_up"]["spend_usd"] == pytest.approx(billed_usd(server), abs=1e-6)
    assert "ahead; catching up took" in world.rootrun("report", "graph.yaml")
