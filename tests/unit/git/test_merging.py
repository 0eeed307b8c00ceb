import random

import pygit2
import pytest

from rootrun.git.merging import Merger, union
from rootrun.git.repo import Repo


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
