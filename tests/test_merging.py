"""Hot files, and carrying a change onto another commit."""

import random

import pygit2
import pytest

from rootrun.git.merging import Merger, union
from rootrun.git.repo import Repo
from tests.world import BRANCH, node


@pytest.mark.parametrize(
    ("base", "landed", "mine", "joined"),
    [
        (b"#\nold\n", b"#\na\nold\n", b"#\nb\nold\n", b"#\na\nb\nold\n"),
        (b"#\n", b"#\n- x\n  y\n", b"#\n- z\n  y\n", b"#\n- x\n  y\n- z\n  y\n"),
        (b"#\n", b"#\nsame\n", b"#\nsame\n", b"#\nsame\n"),
        (b"", b"a\n", b"b\n", b"a\nb\n"),
        (b"#", b"#\na", b"#\nb", b"#\na\nb\n"),
        (b"#\r\nold", b"#\r\nold\r\na", b"#\r\nold\r\nb\r\n", b"#\r\nold\r\na\r\nb\r\n"),
        (b"#\nold\n", b"#\nold\na\n", b"#\nnew\n", None),
        (b"#\nold\n", b"#\n", b"#\nold\nb\n", None),
    ],
)
def test_union_joins_only_additions(base, landed, mine, joined):
    assert union(base, landed, mine) == joined


def test_a_graft_gives_what_a_merge_would(world):
    repo, rng, clean = Repo(world.repo), random.Random(0), 0
    paths = ["a", "b", "a/x", "a/y", "c/d/e", "c/d", "c/f", "é/g"]

    def edited(files):
        files = dict(files)
        for path in rng.sample(paths, rng.randint(1, 3)):
            files = {p: v for p, v in files.items() if not f"{p}/".startswith(f"{path}/")}
            files = {p: v for p, v in files.items() if not path.startswith(f"{p}/")}
            if rng.random() < 0.7:
                files[path] = (f"{rng.random()}\n", rng.choice([0o100644, 0o100755]))
        return files

    def commit(files, *parents):
        index = pygit2.Index()
        for path, (text, mode) in files.items():
            index.add(pygit2.IndexEntry(path, repo.objects.create_blob(text), mode))
        return repo.snapshot(str(index.write_tree(repo.objects)), *parents)

    for _ in range(300):
        files = edited(edited({}))
        base = commit(files)
        tip, work = commit(edited(files), base), commit(edited(files), base)
        moved, conflicts = Merger(repo, {}).move(work, tip)
        merged = repo.objects.merge_trees(base, tip, work, flags=pygit2.enums.MergeFlag(0))
        assert bool(conflicts) == bool(merged.conflicts)
        if not conflicts:
            clean += 1
            assert repo.tree(moved) == str(merged.write_tree(repo.objects))
    assert 50 < clean < 250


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
