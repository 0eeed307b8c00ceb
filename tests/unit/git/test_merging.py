import os
import tracemalloc

import pytest

from rootrun.config import Config
from rootrun.git import merging, program
from rootrun.git.merging import Merger, union
from tests.unit.git.trees import FILE, GITLINK, LINK, PROGRAM, commits, files_in, opened

TEXT = b"".join(b"line %d\n" % number for number in range(9))
TOP, BOTTOM, BOTH = b"top\n" + TEXT, TEXT + b"bottom\n", b"top\n" + TEXT + b"bottom\n"


@pytest.fixture
def repo(world, monkeypatch):
    return opened(world, monkeypatch)


@pytest.fixture
def move(world, repo):
    """Given the base, landed and own files, it returns the merged files and the conflicts."""

    def move(*sides, rules=None):
        onto, work = commits(world, *map(with_modes, sides))
        moved, conflicts = Merger(repo, Config(merge=rules or {}).merge).move(work, onto)
        return without_modes(files_in(world, moved)), conflicts

    return move


def with_modes(files):
    return {os.fsencode(p): file if isinstance(file, tuple) else (FILE, file) for p, file in files.items()}


def without_modes(files):
    return {os.fsdecode(path): file[1] if file[0] == FILE else file for path, file in files.items()}


@pytest.mark.parametrize(
    ("base", "landed", "mine", "joined"),
    [
        (b"#\nold\n", b"#\na\nold\n", b"#\nb\nold\n", b"#\na\nb\nold\n"),
        (b"#\n", b"#\n- x\n  y\n", b"#\n- z\n  y\n", b"#\n- x\n  y\n- z\n  y\n"),
        (b"#\n", b"#\nsame\n", b"#\nsame\n", b"#\nsame\n"),
        (b"", b"a\n", b"b\n", b"a\nb\n"),
        (b"#", b"#\na", b"#\nb", b"#\na\nb\n"),
        (b"#\r\nold", b"#\r\nold\r\na", b"#\r\nold\r\nb\r\n", b"#\r\nold\r\na\r\nb\r\n"),
        (b"#\n", b"#\n- a\n- b\n- other\n", b"#\n- a\n", b"#\n- a\n- b\n- other\n"),
        (b"#\n", b"#\n- other\n- a\n- b", b"#\n- a\n", b"#\n- other\n- a\n- b"),
        (b"#\n", b"#\n- a\n", b"#\n- a\n- b\n", b"#\n- a\n- b\n"),
        (b"#\n", b"#\nbanana\n", b"#\nana\n", b"#\nbanana\nana\n"),
        (b"#\n", b"#\n\0a\n", b"#\n\0b\n", b"#\n\0a\n\0b\n"),
        (b"#\nold\n", b"#\nold\na\n", b"#\nnew\n", None),
        (b"#\nold\n", b"#\n", b"#\nold\nb\n", b"#\nb\n"),
        (b"#\nold\n", b"#\nnew\n", b"#\nold\nb\n", b"#\nnew\nb\n"),
        (b"1\n2\n", b"new\n", b"1\nb\n2\n", None),
    ],
)
def test_union_joins_only_additions(base, landed, mine, joined):
    assert union(base, landed, mine) == joined


def test_changes_to_different_paths_run_no_program_and_read_no_other_folder(world, repo, monkeypatch):
    base = {"src/old": TEXT, "src/gone": b"gone\n", "far/file": TEXT}
    landed = base | {"far/file": TOP, "src/theirs": b"theirs\n"}
    mine = {"src/new": TEXT, "far/file": TEXT}
    onto, work = commits(world, *map(with_modes, (base, landed, mine)))
    far = world.git("rev-parse", f"{onto}:far")
    (world.repo / ".git/objects" / far[:2] / far[2:]).unlink()
    with monkeypatch.context() as patch:
        patch.delattr(program.subprocess, "run")
        moved, conflicts = Merger(repo, {}).move(work, onto)
    assert (world.git("rev-parse", f"{moved}:far", f"{moved}^@").split(), conflicts) == (
        [far, onto, work],
        [],
    )
    assert world.git("ls-tree", "--name-only", f"{moved}:src").split() == ["new", "theirs"]


def test_text_with_too_many_lines_to_merge_conflicts(world, repo, monkeypatch):
    base, landed, mine = ({"file": text} for text in (TEXT, b"top\n" + TEXT, TEXT + b"end\n"))
    onto, work = commits(world, *map(with_modes, (base, landed, mine)))
    assert Merger(repo, {}).move(work, onto)[1] == []
    monkeypatch.setattr("rootrun.git.merging.MOST_LINES", 3)
    assert Merger(repo, {}).move(work, onto)[1] == ["file"]


def test_a_text_conflict_keeps_its_bytes_and_puts_the_landed_side_first(move):
    name = os.fsdecode(b"d\xff/caf\xe9\n")
    marked = b"<<<<<<< landed\n\xe9\n=======\n\xe8\n>>>>>>> mine\n"
    assert move({name: b"e\n"}, {name: b"\xe9\n"}, {name: b"\xe8\n"}) == ({name: marked}, [name])


def test_a_file_goes_beside_a_folder_under_a_free_name(move):
    base = {"cfg~mine": b"taken\n"}
    files, conflicts = move(base, base | {"cfg/x": b"x\n"}, base | {"cfg": b"file\n"})
    assert (files, conflicts) == (base | {"cfg/x": b"x\n", "cfg~mine_0": b"file\n"}, ["cfg", "cfg~mine_0"])


@pytest.mark.parametrize("other", [(LINK, b"target"), (GITLINK, b"1" * 40)])
def test_a_file_goes_beside_a_link(move, other):
    assert move({}, {"f": TEXT}, {"f": other}) == ({"f": other, "f~landed": TEXT}, ["f", "f~landed"])


def test_a_change_follows_a_rename_by_either_side(move):
    assert move({"old": TEXT}, {"new": TOP}, {"old": BOTTOM}) == ({"new": BOTH}, [])
    assert move({"old": TEXT}, {"old": TOP}, {"new": BOTTOM}) == ({"new": BOTH}, [])


def test_a_new_file_follows_a_renamed_folder_as_a_conflict(move):
    base, renamed, grown = {"a/x/f": TEXT}, {"b/x/f": TEXT}, {"a/x/f": TEXT, "a/new": b"new\n"}
    expected = {"b/x/f": TEXT, "b/new": b"new\n"}, ["b/new"]
    assert move(base, renamed, grown) == move(base, grown, renamed) == expected


def test_a_new_file_stays_if_its_folder_was_split_evenly(move):
    base, split = {"a/f": b"f\n", "a/g": b"g\n"}, {"b/f": b"f\n", "c/g": b"g\n"}
    assert move(base, split, base | {"a/new": b"new\n"}) == (split | {"a/new": b"new\n"}, ["a/new"])


def test_a_file_that_takes_the_name_of_one_that_both_renamed_is_kept(move):
    """Git 2.56 drops it, and reports no conflict."""
    landed = {"new": TEXT, "old": b"another\n"}
    assert move({"old": TEXT}, landed, {"new": TEXT}) == (landed, ["old"])


def test_a_link_may_be_left_where_both_sides_moved_a_file_from(move):
    link = {"old": (LINK, b"new")}
    assert move({"old": TEXT}, {"new": TOP}, link | {"new": BOTTOM}) == (link | {"new": BOTH}, [])


def test_a_renamed_file_is_not_replaced_by_a_link_at_its_new_path(move):
    links = {"old": (LINK, b"one"), "new": (LINK, b"two")}
    files, conflicts = move({"old": TEXT}, links, {"new": TEXT})
    assert (files, conflicts) == (links | {"new~mine": TEXT}, ["new", "new~mine", "old"])


def test_attributes_come_from_the_new_parent_and_not_from_the_checkout(world, move):
    world.commit({".gitattributes": "* merge=union\n"})
    base, attributes = {"d/f": TEXT, "g": b"g\n"}, {"d/.gitattributes": b"f -merge\n"}
    files, conflicts = move(base, {"d/f": TOP, "g": b"1\n"} | attributes, {"d/f": BOTTOM, "g": b"2\n"})
    assert (files["d/f"], conflicts) == (BOTTOM, ["d/f", "g"])


@pytest.mark.parametrize(
    "choice", ["echo 'f merge=own' > .git/info/attributes", "git config merge.default own"]
)
def test_a_custom_driver_is_a_conflict_and_is_not_run(world, move, choice):
    world.git("config", "merge.own.driver", f"touch '{world.stage}/ran'")
    world.sh(choice)
    assert move({"f": TEXT}, {"f": TOP}, {"f": BOTTOM}) == ({"f": BOTH}, ["f"])
    assert not (world.stage / "ran").exists()


def test_a_file_that_is_too_large_conflicts_without_being_read(world, repo, monkeypatch):
    monkeypatch.setattr(merging, "LARGEST_TEXT", 2**20)
    onto, work = commits(world, *({b"f": (FILE, text + b"x\n" * 2**20)} for text in (TEXT, TOP, BOTTOM)))
    tracemalloc.start()
    try:
        moved, conflicts = Merger(repo, {}).move(work, onto)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()
    assert (repo.tree(moved), conflicts) == (repo.tree(work), ["f"])


@pytest.mark.parametrize("modes", [(PROGRAM, FILE), (FILE, PROGRAM)])
@pytest.mark.parametrize(("rule", "text"), [("union", b"#\na\nb\n"), ({"regenerate": "make"}, b"#\na\n")])
def test_a_rule_keeps_either_sides_mode(move, modes, rule, text):
    landed, mine = {"f": (modes[0], b"#\na\n")}, {"f": (modes[1], b"#\nb\n"), "source": b""}
    assert move({"f": b"#\n"}, landed, mine, rules={"f": rule}) == ({"f": (PROGRAM, text), "source": b""}, [])


def test_a_change_to_a_generated_file_alone_conflicts(move):
    assert move({"f": b"0\n"}, {"f": b"1\n"}, {"f": b"2\n"}, rules={"f": {"regenerate": "make"}})[1] == ["f"]


def test_a_taken_migration_number_conflicts(move):
    ours = "app/migrations/0002_b.py"
    assert move({}, {"app/migrations/0002_a.py": b"a\n"}, {ours: b"b\n"})[1] == [ours]


def test_an_old_group_writable_mode_is_a_plain_file(world, repo):
    def commit(mode, text, *parents):
        tree = repo.objects.odb.write(2, b"%s f\0%s" % (mode, repo.objects.create_blob(text).raw))
        return repo.snapshot(str(tree), *parents)

    base = commit(b"100664", TEXT)
    moved, conflicts = Merger(repo, {}).move(commit(FILE, BOTTOM, base), commit(PROGRAM, TOP, base))
    assert (files_in(world, moved), conflicts) == ({b"f": (PROGRAM, BOTH)}, [])


def test_a_part_takes_only_the_named_files(world, repo):
    odd = os.fsdecode(b"\xff/\xfe")
    before = {"file": b"1", "folder/x": b"2", "gone/x": b"3", "kept": b"4", "stays": b"5"}
    after = {"file/x": b"6", "folder": (LINK, b"7"), odd: (PROGRAM, b"8"), "kept": b"9", "stays/x": b"0"}
    old, new = commits(world, {}, with_modes(before), with_modes(after))
    part = Merger(repo, {}).part(new, old, ["file", "file/x", "folder", "gone/x", odd, "absent"])
    taken = {path: after[path] for path in ("file/x", "folder", odd)}
    assert without_modes(files_in(world, part)) == taken | {"kept": b"4", "stays": b"5"}
    assert (repo.parent(part), repo.has(part, "gone")) == (old, False)
