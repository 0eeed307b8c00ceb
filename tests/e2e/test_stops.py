"""A drain that is stopped for a while."""

import os
import signal
import time

import pytest

from tests.support.world import local_only, node, wait_for


@local_only
@pytest.mark.parametrize("hook_stops_too", [False, True])
@pytest.mark.slow
def test_time_that_passes_during_a_stop_does_not_fail_the_hook(world, hook_stops_too):
    world.config(limits={"gate_minutes": 0.1, "fixes": 0})
    world.hook('touch "$STAGE/began"; until [ -e "$STAGE/go" ]; do sleep 0.05; done')
    world.graph(node("a"))
    drain = world.start()
    wait_for((world.stage / "began").exists)
    os.kill(drain.pid, signal.SIGSTOP)
    try:
        if not hook_stops_too:
            (world.stage / "go").touch()
        time.sleep(6.5)
    finally:
        os.kill(drain.pid, signal.SIGCONT)
    time.sleep(0.5)
    (world.stage / "go").touch()
    assert drain.wait(60) == 0


@local_only
def test_time_that_passes_during_a_stop_does_not_fail_a_turn(world):
    world.config(limits={"turn_minutes": 0.1})
    world.on("a.implement", "echo a > a.txt", """await '[ -e "$STAGE/go" ]'""")
    world.graph(node("a"))
    drain = world.start()
    wait_for(lambda: world.steps("a"))
    os.kill(drain.pid, signal.SIGSTOP)
    try:
        (world.stage / "go").touch()
        time.sleep(6.5)
    finally:
        os.kill(drain.pid, signal.SIGCONT)
    assert drain.wait(60) == 0
