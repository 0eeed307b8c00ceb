"""A seeded slice of tests/support/faults.py, and the spend ceiling in a storm."""

import os
import random
import sys
from collections import Counter

import pytest

from tests.support import faults
from tests.support.loopback import Call, Fail, Say
from tests.support.scripts import WIRES, billed_usd, serving
from tests.support.world import AGENTS, BRANCH, node, wait_for

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@linux
@pytest.mark.parametrize("event", random.Random(0).sample(range(1, 55), 8))
def test_a_kill_at_an_event_costs_nothing(event):
    assert faults.at_event(event, recorded=event % 2) == {"kills": 1}


@linux
@pytest.mark.parametrize("seed", range(2))
def test_kills_at_random_times_cost_nothing(seed):
    assert faults.at_random(seed, 0.6).keys() == {"kills"}


@linux
def test_the_harness_notices_harm():
    with faults.trial() as run:
        run.world.drain()
        tree = run.world.git("hash-object", "-w", "-t", "tree", os.devnull)
        run.world.git("branch", "-f", BRANCH, run.world.git("commit-tree", "-p", BRANCH, "-m", "Undo", tree))
        for id in "abcdm":
            run.world.resolve(id, "--accept")
        run.world.write({"README": "edited"})
        run.server.billed.append(run.server.billed[0])
        assert run.finish() == {"lost": 5, "doubled": 1, "ungated": 1, "disturbed": 1, "uncounted": 1}


@pytest.mark.slow
def test_spend_as_the_server_counts_it_stays_under_the_ceiling_in_a_storm(world):
    """Replies nearly fill max_tokens, so that there is little slack in a reservation."""
    storm = [Fail(429), Fail(529), Fail(200, "overloaded_error"), Fail(200, "cut"), Fail(200, "silent")]
    long, rng, served = Say(Call("search", {}), text="word " * 6000), random.Random(0), Counter()

    def script(_):
        served[choice := rng.randrange(20)] += 1
        return storm[choice] if choice < len(storm) else long

    world.graph(*(node(f"n{n}") for n in range(16)))
    with serving(world, script) as server:
        model = {"model": WIRES["anthropic"], "max_tokens": 8000}
        world.config(agents={"model": model, "reader": AGENTS["reader"]}, limits={"jobs": 16})
        for calls in (20, 45):
            drain = world.start()
            wait_for(lambda calls=calls: len(server.requests) >= calls)
            drain.kill()
            drain.wait()
        for _ in range(2):
            assert "The budget of $25.00 is reached" in world.drain(code=4)
    assert all(served[choice] for choice in range(len(storm)))
    assert 25 / 3 < billed_usd(server) <= world.status()["spend_usd"] <= 25
