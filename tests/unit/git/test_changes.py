import os
import random

from rootrun.git.program import fields, git
from rootrun.git.repo import Repo

NAMES = ["a", "a.b", "a b", "é", "1 \n", "\udcff"]
MODES = ["100644", "100755", "120000", "160000"]


def test_changes_agree_with_git(world):
    repo, rng = Repo(world.repo), random.Random(0)
    blobs = [repo.objects.create_blob(b"%d" % n) for n in range(3)]
    env, before = {"GIT_INDEX_FILE": str(world.root / "index")}, repo.nothing()
    for _ in range(60):
        paths = ["/".join(rng.choices(NAMES, k=rng.randint(1, 3))) for _ in range(rng.randint(0, 8))]
        entries = "".join(f"{rng.choice([*MODES, '0'])} {rng.choice(blobs)}\t{path}\0" for path in paths)
        git(repo.root, "update-index", "-z", "--index-info", stdin=entries, env=env)
        after = repo.snapshot(git(repo.root, "write-tree", env=env), before)
        raw = fields(git(repo.root, "diff-tree", "-r", "-z", "--no-renames", before, after))
        expected = [(path, *sides.split()[2:4]) for sides, path in zip(raw[::2], raw[1::2], strict=True)]
        assert repo.versions(after) == sorted(expected, key=lambda change: os.fsencode(change[0]))
        before = after
