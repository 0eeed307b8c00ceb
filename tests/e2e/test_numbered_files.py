"""Changes that merge without a conflict, and are wrong together all the same."""

import json

import pytest

from tests.support.world import BRANCH, node


@pytest.fixture(autouse=True)
def first_migration(world):
    world.commit({"migrations/0001_init.sql": ""})


def migrations(world):
    return world.git("ls-tree", "--name-only", f"{BRANCH}:migrations").split()


def test_two_nodes_that_take_one_number_conflict_and_check_foresees_it(world):
    world.graph(*(node(id, writes=f"migrations/0002_{id}.sql migrations/0003_{id}.sql") for id in "ab"))
    foreseen = (
        "b writes migrations/0002_b.sql, with the same number as migrations/0002_a.sql, which a writes."
    )
    assert foreseen in world.rootrun("check", "graph.yaml")
    assert foreseen in json.loads(world.rootrun("check", "graph.yaml", "--json"))["same_numbers"]
    world.on("a.implement", "await 'seen b.implement'", "touch migrations/0002_a.sql")
    world.on("b.implement", "await 'landed migrations/0002_a.sql'", "touch migrations/0002_b.sql")
    world.on("b.catch-up.2", "mv migrations/0002_b.sql migrations/0003_b.sql")
    world.drain()
    assert migrations(world) == ["0001_init.sql", "0002_a.sql", "0003_b.sql"]
    assert world.request("b.catch-up")["conflicts"] == ["migrations/0002_b.sql"]
    assert "Give yours the next free number" in world.prompt("b.catch-up")


def test_a_new_base_that_takes_the_number_conflicts(world):
    world.graph(node("a", writes="migrations/"))
    world.on("a.implement", "touch migrations/0002_a.sql")
    world.drain()
    world.commit({"migrations/0002_theirs.sql": "--"})
    world.on("a.catch-up", "mv migrations/0002_a.sql migrations/0003_a.sql")
    world.drain("--onto", "main")
    assert migrations(world) == ["0001_init.sql", "0002_theirs.sql", "0003_a.sql"]


@pytest.mark.parametrize(("written", "steps"), [("src/b", ["catch-up", "review"]), ("src/NEWS", [])])
def test_a_node_that_waited_catches_up_with_what_landed_in_its_write_set(world, written, steps):
    world.config(merge={"src/NEWS": "union"})
    world.graph(node("a", writes="src/", approve=True), node("b", writes="src/"))
    world.on("a.implement", "mkdir src; echo a > src/a")
    world.on("b.implement", f"mkdir src; echo by-the-other > {written}")
    world.drain(code=3)
    world.rootrun("approve", "graph.yaml", "a")
    world.drain()
    assert world.steps("a") == ["implement", "review", *steps]
    assert not steps or "+by-the-other" in world.prompt("a.catch-up")
