"""Roles with several agents, and --wait."""

import time

import pytest

from tests.support.loopback import Call, Fail, Say
from tests.support.scripts import READY, WIRES, WRITE, in_order, serving, step
from tests.support.world import AGENTS, BRANCH, answer, node, wait_for

MODELS = {name: {"model": WIRES[name]} for name in ("anthropic", "responses", "gemini")}
SPENT = Fail(402)


@pytest.fixture(autouse=True)
def one_node(world):
    world.graph(node("a"))


def working(*down):
    def script(request):
        if request.wire in down:
            return SPENT
        id = request.prompts[0].split("(node ")[1][0]
        work = Call("write", {"path": f"{id}.txt", "content": id}), READY
        return Say(*work) if step(request) == "implement" else Say(Call("submit", {"findings": []}))

    return script


def who(world):
    return [line.split()[1] for line in world.message().splitlines()[-2:]]


def test_the_next_agent_takes_over_and_the_one_that_is_down_is_left_alone(world):
    world.graph(node("a"), node("b"))
    roles = {"specialist": ["anthropic", "responses"], "reviewer": ["responses", "gemini"]}
    world.config(agents=MODELS, roles=roles, limits={"jobs": 1})
    with serving(world, working("anthropic")) as server:
        assert "responses takes over as specialist of a" in world.drain()
    assert [request.wire for request in server.requests] == ["anthropic", *["responses", "chat"] * 2]
    assert who(world) == ["responses", "gemini"]


def test_a_family_that_wrote_part_of_a_node_never_reviews_it(world):
    roles = {"specialist": ["anthropic", "responses"], "reviewer": ["anthropic", "responses", "gemini"]}
    world.config(agents=MODELS, roles=roles)
    with serving(world, in_order(Say(WRITE), SPENT, Say(READY), SPENT)):
        world.drain(code=4)
    with serving(world, working()):
        world.drain()
    assert who(world) == ["responses", "gemini"]


@pytest.mark.parametrize(
    ("first", "writer"), [([SPENT, Say(WRITE, READY)], "responses"), ([Say(WRITE), SPENT], "anthropic")]
)
def test_with_two_families_one_is_always_left_to_review(world, first, writer):
    both = ["anthropic", "responses"]
    world.config(agents=MODELS, roles={"specialist": both, "reviewer": both})
    with serving(world, in_order(*first)):
        world.drain(code=4)
    with serving(world, working()):
        world.drain()
    assert who(world) == [writer, *set(both) - {writer}]


def test_a_command_that_keeps_failing_gives_way(world):
    broken = {"broken": {"command": ["false"], "family": "three"}}
    world.config(agents=AGENTS | broken, roles={"specialist": "writer", "reviewer": ["broken", "reader"]})
    world.drain()
    assert who(world) == ["writer", "reader"]


def test_a_fallback_that_nobody_could_review_is_refused(world):
    world.config(roles={"specialist": ["writer", "reader"], "reviewer": "reader"})
    assert "'reader' cannot review 'reader'" in world.drain(code=2)


def test_wait_sleeps_until_the_limit_lifts(world):
    asked = []

    def script(_):
        asked.append(time.time())
        return Fail(429, headers={"retry-after": "2"}) if len(asked) == 1 else Say(WRITE, READY)

    with serving(world, script, "anthropic", retries=0):
        assert "Waiting until" in world.drain("--wait")
    assert (len(asked), asked[1] >= asked[0] + 2) == (2, True)


def test_accepted_work_names_the_fallback_that_wrote_it(world):
    agents = AGENTS | {"broken": {"command": ["false"], "family": "three"}}
    world.config(agents=agents, roles={"specialist": ["broken", "writer"], "reviewer": "reader"})
    world.graph(node("a"), node("b"))
    world.on("a.implement", "touch a.txt", answer(status="blocked", message="Which way?"))
    world.on("b.implement", "await 'landed a.txt'", "touch b.txt")
    drain = world.start()
    wait_for(lambda: world.steps("a") and world.states()["a"] == "escalated")
    world.resolve("a", "--accept")
    assert drain.wait(90) == 0
    assert "Rootrun-Specialist: writer" in world.git("log", "-1", "--format=%B", f"{BRANCH}^")
