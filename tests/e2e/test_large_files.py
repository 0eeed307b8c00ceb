"""A small version of benchmarks/large_files.py."""

import resource
import sys

import pytest

from tests.support.served import Served
from tests.support.world import BRANCH, node

STUB = "Too large to show: 30,000,000 bytes before, and 30,000,005 after"


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_file_of_many_lines_is_added_edited_and_shown_in_little_memory(world):
    world.prepare = cap_memory
    world.hook("true")
    world.graph(node("a"), node("b", "a", writes="a.txt"))
    world.on("a.implement", "yes x | head -c 30000000 > a.txt")
    world.on("b.implement", "echo more >> a.txt")
    world.drain()
    assert world.git("cat-file", "-s", f"{BRANCH}:a.txt") == "30000005"
    assert STUB in world.prompt("b.review")
    assert STUB in world.rootrun("show", "graph.yaml", "b")
    world.rootrun("report", "graph.yaml", "--html", str(page := world.root / "report.html"))
    assert STUB in page.read_text()
    assert Served(world).get("/nodes/b")["diff"]["files"][0]["facts"] == [STUB]
