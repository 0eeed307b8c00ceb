"""Hot files, and carrying a change onto another commit."""

from tests.support.world import BRANCH, node


def together(world, **edits):
    """Nodes that finish only if all of them run at once."""
    world.graph(*(node(id, writes=f"{id}.txt HOT") for id in edits))
    for id, edit in edits.items():
        meet = [f"await 'seen {other}.implement'" for other in edits]
        world.on(f"{id}.implement", *meet, f"echo {id} > {id}.txt", edit)


def test_additions_to_a_union_file_land_with_no_further_turn(world):
    world.commit({"HOT": "# Changes\n"})
    world.config(merge={"HOT": "union"})
    together(world, **{id: f"echo '- {id}' >> HOT" for id in "abc"})
    world.drain()
    assert world.file("HOT").splitlines() == ["# Changes", *(f"- {id}" for id in world.landed())]
    assert (len(world.lines("turns")), len(world.lines("gated"))) == (6, 3)


def test_any_other_clash_in_it_goes_to_the_specialist_and_is_reviewed_again(world):
    world.commit({"HOT": "version 1\n"})
    world.config(merge={"HOT": "union"})
    together(world, a="echo version 2 > HOT", b="echo version 3 > HOT")
    for id in "ab":
        world.on(f"{id}.catch-up", "grep -q '<<<<<<<' HOT && echo version 4 > HOT")
    world.drain()
    second = world.landed()[1]
    assert world.steps(second) == ["implement", "review", "catch-up", "review"]
    assert (world.request(f"{second}.catch-up")["conflicts"], world.file("HOT")) == (["HOT"], "version 4")


def test_a_generated_file_is_made_from_the_combined_tree_before_the_gate(world):
    make = "echo *.txt > HOT"
    world.config(merge={"HOT": {"regenerate": f"{make}; echo junk >> README"}})
    world.hook('test "$(cat HOT)" = "$(echo *.txt)"')
    together(world, a=make, b=make, c="true")
    world.drain()
    assert (world.file("HOT"), len(world.lines("turns"))) == ("a.txt b.txt c.txt", 6)
    assert "README" not in world.git("diff", "--name-only", "main", BRANCH)


def test_a_generator_that_fails_is_a_red(world):
    world.config(merge={"HOT": {"regenerate": "grep good a.txt > HOT || { echo no solution; false; }"}})
    world.graph(node("a"))
    world.on("a.fix", "echo good > a.txt")
    world.drain()
    assert "no solution" in world.request("a.fix")["gate_output"]
    assert world.file("HOT") == "good"
