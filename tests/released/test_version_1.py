"""What commit af469f8 stored still opens and continues, and what it offered is still offered."""

import sys

import pytest

from tests.released import record
from tests.released.observe import Installed, agent_requests
from tests.released.stored import said_by_the_release, unpack
from tests.support.loopback import Say
from tests.support.scripts import READY, serving
from tests.support.world import BRANCH, LOG


def released_part(now, then):
    """`now` without the keys that were added since, and with the release's wording of reasons."""
    if isinstance(then, dict):
        return {
            key: then[key] if key in ("why", "advice") else released_part(now[key], then[key]) for key in then
        }
    if isinstance(then, list):
        return [released_part(*pair) for pair in zip(now, then, strict=True)]
    return now


@pytest.mark.parametrize("name", ["finished", "paused"])
def test_a_stored_run_reads_as_it_did(world, name):
    unpack(world, name)
    then = said_by_the_release(world, name)
    for verb, now in Installed(sys.executable, world).outputs().items():
        assert released_part(now, then[verb]) == then[verb]


def test_a_finished_run_has_nothing_to_do_and_no_second_council(world):
    unpack(world, "finished")
    tip, councils = world.git("rev-parse", BRANCH), world.repo / ".git/rootrun/councils"
    with serving(world, lambda _: Say(READY)) as server:
        world.drain()
    assert (world.git("rev-parse", BRANCH), world.lines("turns"), server.requests) == (tip, [], [])
    assert "is reused" in world.rootrun("council", "graph.yaml")
    assert len(list(councils.iterdir())) == 1


def test_a_paused_run_continues(world):
    unpack(world, "paused")
    before = (world.repo / ".git" / LOG).read_bytes()
    (world.worktree("b") / "b.txt").write_text("both\n")
    world.resolve("b", "--accept")
    world.resolve("disputed", "--guide", "Speed does not matter.")
    world.rootrun("approve", "graph.yaml", "unapproved")
    with serving(world, lambda _: Say(READY)) as server:
        world.drain()
    # The tools have changed since, which voids the vendor's signatures, so the record is sent as text.
    [request] = server.requests
    assert (request.replies, "talk\n\n[exit 0]" in request.prompts[0]) == (0, True)
    assert world.landed()[:3] == ["a", "b", "c"]
    assert sorted(world.landed()[3:]) == ["approved", "disputed", "talk", "unapproved"]
    assert sorted(world.lines("turns")) == ["disputed.recheck", "disputed.reconcile", "talk.review"]
    assert [world.file(name) for name in ("b.txt", "mine.txt", "talk.txt")] == ["both", "mine", "talk"]
    assert set(world.git("log", "--format=%T", f"main..{BRANCH}").split()[:-1]) <= set(world.lines("gated"))
    assert (world.repo / ".git" / LOG).read_bytes().startswith(before)


def test_the_released_surface_is_still_there(world):
    """A function or command may gain optional parameters at its end, or make a required one optional."""
    unpack(world, "finished")
    with serving(world, lambda _: Say(READY)):
        now = Installed(sys.executable, world).surface()
    then = said_by_the_release(world, "finished")["surface"]
    assert sorted(then.keys() - now.keys()) == []
    for name, released in then.items():
        if isinstance(released, list):
            assert len(now[name]) >= len(released), name
            for new, old in zip(now[name], released, strict=False):
                assert new == old or (old[-1] == "required" and new == [*old[:-1], "optional"]), name
            assert all(added[-1] == "optional" for added in now[name][len(released) :]), name
        elif released is not None:
            assert now[name] == released, name


def test_command_agents_get_all_that_they_did(world):
    record.finished(world, Installed(sys.executable, world))
    assert set(said_by_the_release(world, "finished")["requests"]) <= agent_requests(world).keys()
