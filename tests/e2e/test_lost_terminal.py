"""A terminal that goes away with no hang-up signal, as it does after `disown`."""

import os
import pty
import subprocess
import sys

import pytest

from tests.support.served import HOLD
from tests.support.world import node, wait_for


def start(world, output, *args, **env):
    command = [sys.executable, "-m", "rootrun", *args]
    env = world.env | env
    world.started.append(subprocess.Popen(command, cwd=world.repo, env=env, stdout=output, stderr=output))
    os.close(output)
    return world.started[-1]


@pytest.mark.parametrize("kind", ["xterm", "dumb"])
def test_a_drain_finishes_without_its_terminal(world, kind):
    world.graph(node("a"))
    world.on("a.implement", HOLD, "echo a > a.txt")
    ours, theirs = pty.openpty()
    drain = start(world, theirs, "drain", "graph.yaml", TERM=kind)
    wait_for(lambda: world.steps("a"))
    os.close(ours)
    (world.stage / "go").touch()
    assert drain.wait(60) == 0
    assert world.landed() == ["a"]


@pytest.mark.parametrize(
    ("args", "code"), [("status graph.yaml", 0), ("status nope.yaml", 2), ("status graph.yaml --json", 2)]
)
def test_other_commands_keep_to_the_documented_codes(world, args, code):
    world.graph(node("a"))
    ours, theirs = pty.openpty()
    os.close(ours)
    assert start(world, theirs, *args.split()).wait(60) == code


def test_coloured_output_survives_a_closed_pipe(world):
    world.graph(node("a"))
    ours, theirs = os.pipe()
    os.close(ours)
    assert start(world, theirs, "drain", "graph.yaml", FORCE_COLOR="1", TERM="xterm").wait(60) == 0
