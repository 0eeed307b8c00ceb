"""What a vendor's error does to a whole drain."""

from tests.support.loopback import Say
from tests.support.scripts import READY, WIRES, WRITE, in_order, serving
from tests.support.vendor_errors import ERRORS
from tests.support.world import AGENTS, node


def test_an_error_that_every_node_meets_stops_the_run_once(world):
    world.graph(*map(node, "abc"))
    with serving(world, lambda _: ERRORS["anthropic-workspace"]["reply"], "anthropic"):
        said = world.drain(code=2)
    assert said.count("Hint: Use a key that belongs to one workspace") == 1
    assert "escalated" not in [found["state"] for found in world.status()["nodes"].values()]


def test_another_agent_takes_over_from_a_key_that_is_at_its_limit(world):
    world.graph(node("a"))
    spent = ERRORS["openrouter-key-limit"]
    with serving(world, in_order(spent["reply"], Say(WRITE, READY))) as server:
        world.env |= {"OPENROUTER_API_KEY": "router-dummy", "OPENROUTER_BASE_URL": f"{server.url}/v1"}
        agents = AGENTS | {"first": {"model": spent["model"]}, "second": {"model": WIRES["anthropic"]}}
        world.config(agents=agents, roles={"specialist": ["first", "second"], "reviewer": "reader"})
        assert "second takes over as specialist of a" in world.drain()
