"""The commit train: hooks that run at once, in real drains."""

import itertools
import json

from tests.support.world import BRANCH, LOG, node


def gated(world):
    events = map(json.loads, (world.repo / ".git" / LOG).read_text().splitlines())
    return [f"{event['node']} {event['result']}" for event in events if event.get("event") == "Gated"]


def in_turn(world, *ids):
    """Each node comes to the gate once the one before it is in the hook."""
    world.graph(*map(node, ids))
    for before, id in itertools.pairwise(ids):
        world.on(f"{id}.review", f"await 'test -e \"$STAGE/{before}.in\"'", "echo '{\"findings\": []}'")
    return """id=$(git diff --cached --name-only | cut -d. -f1); touch "$STAGE/$id.in"
git write-tree >> "$STAGE/gated"
until_in() { for _ in $(seq 1200); do test -e "$STAGE/$1.in" && return; sleep 0.05; done; exit 1; }
"""


def test_hooks_run_at_once_each_on_the_tree_that_lands(world):
    world.config(limits={"gates": 3})
    world.hook(in_turn(world, "a", "b", "c") + "until_in c")
    world.drain()
    assert world.lines("gated") == world.git("log", "--reverse", "--format=%T", f"main..{BRANCH}").split()


def test_a_red_cancels_the_runs_behind_it_and_no_others(world):
    world.config(limits={"gates": 3})
    doomed = 'if [ "$id" = c ] && grep -qs BAD b.txt; then sleep 600; fi\n! git grep BAD'
    world.hook(in_turn(world, "a", "b", "c") + f"until_in c\n{doomed}")
    world.on("b.implement", "echo BAD > b.txt")
    world.on("b.fix", "echo good > b.txt")
    world.drain()
    assert sorted(gated(world)) == ["a green", "b green", "b red", "c green", "c void"]
    assert world.steps("c") == ["implement", "review"]


def test_a_rewrite_made_on_a_wrong_prediction_is_kept(world):
    formatter = """until_in b
if grep -q ugly "$id.txt"; then
    [ "$id" = b ] || until_in b-done
    echo neat > "$id.txt"; touch "$STAGE/$id-done.in"; exit 1
fi"""
    world.hook(in_turn(world, "a", "b") + formatter)
    for id in "ab":
        world.on(f"{id}.implement", f"echo ugly > {id}.txt")
    world.drain()
    assert [result for result in gated(world) if result not in ("b void", "a green", "b green")] in (
        ["a rewrote", "b rewrote"],
        ["b rewrote", "a rewrote"],
    )
    assert world.file("a.txt") == world.file("b.txt") == "neat"
