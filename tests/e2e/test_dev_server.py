"""A server that a model leaves running ends with its turn or its drain, here or on a worker."""

import signal
from pathlib import Path

import pytest

from tests.support.loopback import Call, Say
from tests.support.scripts import READY, WRITE, in_order, serving
from tests.support.tools import ASK, SERVE, is_served
from tests.support.world import finds, node, wait_for

START = Call("bash", {"command": SERVE, "background": True})


def worktree(world):
    [path] = Path(world.env["ROOTRUN_HOME"]).rglob("asked")
    return path.parent


def test_the_tools_work_on_a_cluster(world):
    world.env["PYTHONPATH"] = str(Path(__file__).parents[2])  # the worker must run this checkout
    world.where = ["--cluster", "local:1"]
    world.graph(node("a", writes="a.txt port"))
    calls = [
        Call("bash", {"command": ASK}),
        Call("read", {"path": __file__, "limit": 1}),
        Call("search", {"pattern": r"^def test_the_\w+", "path": __file__}),
    ]
    world.on("a.review", "flock -n README true || echo running >> $STAGE/left", finds())
    with serving(world, in_order(Say(START, WRITE, *calls), Say(READY)), "anthropic") as server:
        world.drain()
    asked, read, found = server.requests[-1].results[-3:]
    assert (asked, read.partition("\n")[0]) == ("served\n\n[exit 0]", f'1\t"""{__doc__}"""')
    assert "def test_the_tools_work_on_a_cluster" in found
    assert world.lines("left") == []


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_a_server_ends_with_the_drain(world, sent):
    world.graph(node("a"))
    hang = Call("bash", {"command": f"{ASK}; touch asked; sleep 600"})
    with serving(world, in_order(Say(START, hang)), "anthropic"):
        drain = world.start()
        wait_for(lambda: list(Path(world.env["ROOTRUN_HOME"]).rglob("asked")))
        assert is_served(worktree(world))
        drain.send_signal(sent)
        drain.wait()
    wait_for(lambda: not is_served(worktree(world)))
