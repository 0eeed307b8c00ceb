"""Generated histories, merged both by rootrun and by `git merge-tree --write-tree`.

For a longer search, set ROOTRUN_TEST_MERGES to a number of examples, and ROOTRUN_TEST_SEED to any number.
"""

import os
import re
import subprocess
from itertools import count

import pytest
from hypothesis import HealthCheck, assume, given, seed, settings
from hypothesis import strategies as st

from rootrun.git.merging import Merger
from tests.support.world import needs
from tests.unit.git.trees import FILE, GITLINK, LINK, PROGRAM, commits, files_in, opened

EXAMPLES = int(os.environ.get("ROOTRUN_TEST_MERGES", 100))
ANY_NAME = st.binary(min_size=1, max_size=4).map(lambda name: name.translate(None, b"\0/") + b"_")
ACTIONS = ["add", "sibling", "replace", "delete", "chmod", "rename", "rename", "folder", "lines", "lines"]
ATTRIBUTES = [b"", b"", b"", b"* merge=union\n", b"a -merge\n", b"* binary\nb merge\n", b"* merge=unknown\n"]


class Author:
    """Makes random edits. Every line that it writes is unique, so that a lost one can be noticed."""

    def __init__(self, rng, names):
        self.rng, self.names, self.numbers = rng, names, count(1)
        # With only a few kinds of edit in each history, their rare combinations come up more often.
        self.actions = rng.sample(ACTIONS, rng.randint(2, 5))

    def line(self):
        number = next(self.numbers)
        return b"<%d> %s\n" % (number, self.rng.choice([b"plain", b"caf\xe9", b"dos\r"]))

    def path(self):
        return b"/".join(self.rng.choices(self.names, k=self.rng.choice([1, 1, 2, 2, 2, 3])))

    def file(self):
        text = b"".join(self.line() for _ in range(8))
        odd = [
            (LINK, self.line()),
            (GITLINK, b"%040d" % next(self.numbers)),
            (FILE, b"\0" + text),
            (FILE, b""),
        ]
        return self.rng.choice([(FILE, text)] * 7 + [(PROGRAM, text), *odd])

    def edit(self, files):
        rng = self.rng
        action = rng.choice(self.actions)
        if action == "add" or not files:
            return put(files, self.path(), self.file())
        path = rng.choice(sorted(files))
        mode, data = files[path]
        rest = {other: file for other, file in files.items() if other != path}
        if action == "sibling":
            return put(files, path[: path.rfind(b"/") + 1] + rng.choice([b"c", b"d", b"c/d"]), self.file())
        if action == "delete":
            return rest
        if action == "rename":
            moved = put(rest, rng.choice([self.path(), b"c"]), files[path])
            return put(moved, path, (LINK, self.line())) if rng.random() < 0.1 else moved
        if action == "folder":
            old, new = path.rpartition(b"/")[0] + b"/", rng.choice([self.path() + b"/", b"new/", b""])
            moved = {new + p[len(old) :]: file for p, file in files.items() if p.startswith(old)}
            files = {p: file for p, file in files.items() if not p.startswith(old)}
            for p, file in moved.items():
                files = put(files, p, file)
            return files
        if action == "replace" or mode in (LINK, GITLINK):
            return rest | {path: self.file()}
        if action == "chmod":
            return rest | {path: (FILE if mode == PROGRAM else PROGRAM, data)}
        lines = data.splitlines(keepends=True)
        at = rng.randint(0, len(lines))
        lines[at : at + rng.randint(0, 1)] = [self.line()]
        return rest | {path: (mode, b"".join(lines))}

    def edits(self, files, most):
        for _ in range(self.rng.randint(1, most)):
            files = self.edit(files)
        return files


def put(files, path, file):
    clear = {p: f for p, f in files.items() if not (p.startswith(path + b"/") or path.startswith(p + b"/"))}
    return clear | {path: file}


@st.composite
def histories(draw):
    rng = draw(st.randoms(use_true_random=True))
    # Git sorts the folder `a` after the file `a.b`, and the file `a` before it.
    author = Author(rng, [b"a", b"b", draw(st.sampled_from([b"a.b", b"a~mine", b"\xff\n"]) | ANY_NAME)])
    base = {}
    for _ in range(rng.randint(1, 5)):
        base = put(base, author.path(), author.file())
    shared = author.edits(base, 2) if rng.random() < 0.25 else base
    sides = base, author.edits(shared, 3), author.edits(shared, 3)
    attributes = rng.choice(ATTRIBUTES)
    return [files | ({b".gitattributes": (FILE, attributes)} if attributes else {}) for files in sides]


def version(said):
    return tuple(map(int, re.findall(r"\d+", said)[:2]))


def marks(files):
    return {mark for _, data in files.values() for mark in re.findall(rb"<\d+>|^\d{40}$", data)}


def misleads_git(base, landed, mine):
    """Both sides add the same file, and one deletes a file that the other changes.

    Git may pair these as a rename, and then drops one of the files and calls the merge clean.
    """
    twins = any(path not in base and mine.get(path) == file for path, file in landed.items())
    fates = ((file, {landed.get(path), mine.get(path)}) for path, file in base.items())
    return twins and any(None in fate and fate - {None, file} for file, fate in fates)


def merged_by_git(world, landed, onto, work):
    attributes = world.repo / ".gitattributes"  # Git reads them from the checkout.
    attributes.write_bytes(landed.get(b".gitattributes", (FILE, b""))[1])
    command = ["git", "merge-tree", "--write-tree", onto, work]
    done = subprocess.run(command, cwd=world.repo, env=world.env, capture_output=True)
    attributes.unlink()
    return done.returncode, done.stdout[:40].decode()


@needs(version(subprocess.getoutput("git version")) >= (2, 38), "git 2.38")
def test_a_move_gives_what_git_would(world, monkeypatch):
    repo, verdicts = opened(world, monkeypatch), []

    @seed(int(os.environ.get("ROOTRUN_TEST_SEED", 0)))
    @settings(max_examples=EXAMPLES, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(histories())
    def compare(history):
        base, landed, mine = history
        onto, work = commits(world, *history)
        moved, conflicts = Merger(repo, {}).move(work, onto)
        status, tree = merged_by_git(world, landed, onto, work)
        assume(status >= 0)  # Git 2.39 aborts on a few renames that collide with a submodule.
        verdicts.append(status)
        if status or not misleads_git(*history):
            assert bool(conflicts) == status, conflicts
            assert conflicts or repo.tree(moved) == tree
        # The node's work must all be there. What has landed may be only in the parent, if it is reported.
        result = files_in(world, moved)
        assert marks(mine) - marks(base) <= marks(result)
        unreported = {path: file for path, file in landed.items() if os.fsdecode(path) not in conflicts}
        assert marks(unreported) - marks(base) <= marks(result)

    compare()
    assert min(verdicts.count(0), verdicts.count(1)) > EXAMPLES / 5
    world.git("fsck", "--no-dangling")


def test_files_with_repeated_lines_merge_as_in_git(world, monkeypatch):
    """Such lines can be matched in several ways, so the result depends on the diff algorithm."""
    world.use("git")
    if version(world.git("version")) < (2, 44):
        pytest.skip("needs git 2.44")
    texts = "{_y}{{xx}}yx{_{}y{y{", "{_y}{{xx}}yx{_{}y_}y{y{", "{_y}{{xx}}yx{y}}yy{y{"
    sides = [{b"f": (FILE, "".join(f"{line}\n" for line in text).encode())} for text in texts]
    onto, work = commits(world, *sides)
    assert merged_by_git(world, sides[1], onto, work)[0] == 1
    assert Merger(opened(world, monkeypatch), {}).move(work, onto)[1] == ["f"]
