"""The ceilings, and pacing."""

import json
import threading
import time

import pytest

from tests.support.loopback import Call, Fail, Say
from tests.support.scripts import READY, WRITE, in_order, serving
from tests.support.world import LOG, finds, node, wait_for


@pytest.fixture(autouse=True)
def one_node(world):
    world.graph(node("a"))


def finish(request):
    id = request.prompts[0].split("(node ")[1].split(")")[0]
    return Say(Call("write", {"path": f"{id}.txt", "content": id}), READY)


def test_a_call_in_flight_at_a_kill_stays_spent(world):
    release = threading.Event()
    script = in_order(lambda _: release.wait(60) and Fail(500), Say(WRITE, READY))
    with serving(world, script, "anthropic") as server:
        drain = world.start()
        wait_for(lambda: server.requests)
        drain.kill()
        drain.wait()
        release.set()
        assert "The budget of $1.00 is reached" in world.drain("--budget", "1", code=4)
        assert len(server.requests) == 1
        world.drain()
    assert world.status()["spend_usd"] > 32_000 * 20 / 1e6


def test_the_budget_holds_across_jobs_and_restarts(world):
    world.graph(*(node(id) for id in "abcd"))
    endless = Say(Call("search", {}), text="word " * 20_000)
    with serving(world, lambda _: endless, "anthropic") as server:
        for _ in range(2):
            assert "--budget" in world.drain("--budget", "3", code=4)
    floor = sum(usage["output"] * 20 for _, usage in server.billed) / 1e6
    assert 1 < floor < world.status()["spend_usd"] <= 3


@pytest.mark.parametrize(("limits", "calls"), [({"calls": 3}, 3), ({"node_usd": 0.5}, 1)])
def test_an_agent_that_never_finishes_is_stopped(world, limits, calls):
    """With no usage in the replies, each call costs its reservation, which is over $0.25."""
    with serving(world, lambda _: Say(Call("search", {}), usage=False), "gemini", **limits) as server:
        assert f"limits.{next(iter(limits))}" in world.drain(code=3)
    assert len(server.requests) == calls
    assert world.status()["spend_usd"] > 0.25 * calls


def test_odd_usage_is_told_once(world):
    script = in_order(Say(WRITE, usage=False), Say(READY, usage=False))
    with serving(world, script, "responses"):
        assert world.drain().count("no believable token counts") == 1
    assert world.status()["spend_usd"] > 2 * 32_000 * 10 / 1e6


def test_the_monthly_cap_counts_other_runs_and_fails_closed(world):
    with serving(world, lambda _: Say(WRITE, READY, usage=False), "responses") as server:
        world.drain()  # with no cap, and charged its reservation of over $0.32
    with serving(world, finish, "responses", month_usd=0.6) as server:
        world.graph(node("b"), name="other")
        assert "limits.month_usd ($0.60) is reached" in world.drain(code=4)
        [ledger] = (world.root / "home").rglob("spend/*.txt")
        ledger.write_text("nan\n")
        assert "is damaged" in world.drain(code=2)
        assert server.requests == []
        ledger.unlink()
        world.drain()
    assert sum(map(float, ledger.read_text().split())) == pytest.approx(world.status()["spend_usd"])


@pytest.mark.parametrize("usd", [float("nan"), -100])
def test_no_call_is_made_when_recorded_spend_makes_no_sense(world, usd):
    log = world.repo / ".git" / LOG
    log.parent.mkdir(parents=True)
    event = {"event": "Reserved", "at": 0, "node": "a", "call": "x", "usd": usd}
    log.write_text(f'{{"version": 1}}\n{json.dumps(event)}\n')
    with serving(world, finish, "anthropic") as server:
        assert "spend are unknown" in world.drain(code=2)
    assert server.requests == []


def test_four_jobs_with_long_prompts_call_at_once_under_the_default_ceiling(world):
    world.write({"plan.md": "word " * 39_000})
    world.graph(*(node(id) for id in "abcd"), plan="plan.md")
    all_four = threading.Barrier(4, timeout=60)
    with serving(world, lambda request: (all_four.wait(), finish(request))[1], "anthropic"):
        world.drain()
    assert sorted(world.landed()) == list("abcd")


def test_a_rate_limit_on_one_node_holds_back_the_others(world):
    world.graph(node("a"), node("b"))
    both, limited, later = threading.Barrier(2, timeout=60), [], []

    def script(request):
        if limited and len(server.requests) > 2:
            later.append(time.monotonic())
            return finish(request)
        if both.wait() == 0:
            limited.append(time.monotonic())
            return Fail(429, headers={"retry-after": "3"})
        wait_for(lambda: "retrying" in (world.repo / ".git" / LOG).read_text())
        return Say(Call("search", {}))

    with serving(world, script, "anthropic") as server:
        world.drain()
    assert len(later) == 2
    assert min(later) >= limited[0] + 3


def test_a_pause_halfway_does_not_use_up_the_rebuttal(world):
    world.on("a.review", finds("wrong"))
    ruling = Call("submit", {"rulings": [{"finding": "F1", "uphold": True, "reason": "Yes."}]})
    mend = Call("write", {"path": "a.txt", "content": "mended"})
    script = in_order(Say(WRITE, READY), Say(ruling), Say(mend), Fail(402), Say(READY))
    with serving(world, script, "anthropic"):
        world.drain(code=4)
        world.drain()
    assert (world.file("a.txt"), world.steps("a")) == ("mended", ["review", "recheck"])


@pytest.mark.parametrize("wire", ["anthropic", "responses"])
def test_nodes_share_a_prefix_to_cache(world, wire):
    world.write({"plan.md": "word " * 8000})
    world.graph(node("a"), node("b"), plan="plan.md")
    with serving(world, finish, wire, jobs=1) as server:
        world.drain()
    first, second = (request.body | {"messages": None, "input": None} for request in server.requests)
    assert first == second
    assert "word " * 7999 in server.requests[0].system
    if wire == "anthropic":  # where the cache must be asked for
        assert [used["cache_read"] > 0.9 * used["input"] for _, used in server.billed] == [False, True]
