"""Hot files, and carrying a change onto another commit."""

from tests.support.world import BRANCH, answer, node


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


def test_a_union_file_keeps_the_mode_that_landed_first(world):
    world.commit({"HOT": "# Changes\n"})
    world.config(merge={"HOT": "union"})
    together(world, a="echo a >> HOT; chmod +x HOT", b="echo b >> HOT; await 'landed a.txt'")
    world.drain()
    assert (world.file("HOT"), world.git("ls-tree", BRANCH, "HOT")[:6]) == ("# Changes\na\nb", "100755")


def test_a_replayed_file_that_meets_a_folder_goes_to_the_specialist(world):
    world.graph(node("a", writes="cfg"))
    world.on("a.implement", "echo a > cfg")
    world.drain()
    world.commit({"cfg/x": "x\n", "cfg.txt": "t\n"})
    world.on("a.catch-up", "mv cfg~mine cfg/a")
    world.drain("--onto", "main")
    assert world.request("a.catch-up")["conflicts"] == ["cfg", "cfg~mine"]
    assert (world.touched(), world.file("cfg/a"), world.file("cfg/x")) == (["cfg/a"], "a", "x")


def test_a_replayed_folder_that_meets_a_file_goes_to_the_specialist(world):
    world.graph(node("a", writes="cfg"))
    world.on("a.implement", "mkdir cfg; echo a > cfg/x")
    world.drain()
    world.commit({"cfg": "x\n", "cfg.md": "t\n"})
    world.on("a.catch-up", "cat cfg~landed cfg/x > both; rm -r cfg cfg~landed; mv both cfg")
    world.drain("--onto", "main")
    assert world.request("a.catch-up")["conflicts"] == ["cfg", "cfg~landed"]
    assert (world.touched(), world.file("cfg")) == (["cfg"], "x\na")


def test_accepted_work_whose_file_meets_a_landed_folder_goes_to_the_specialist(world):
    world.graph(node("a", writes="cfg"), node("b", writes="cfg cfg.md"))
    world.on("a.implement", "echo a > cfg", answer(status="blocked", message="I cannot."))
    world.on("b.implement", "mkdir cfg; echo b > cfg/x; echo d > cfg.md")
    world.drain(code=3)
    world.resolve("a", "--accept")
    world.on("a.catch-up", "mv cfg~mine cfg/a")
    world.drain()
    assert world.request("a.catch-up")["conflicts"] == ["cfg", "cfg~mine"]
    assert (world.touched(), world.file("cfg/a"), world.file("cfg/x")) == (["cfg/a"], "a", "b")
