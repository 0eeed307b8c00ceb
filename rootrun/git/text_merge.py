"""Merges the lines of one file with `git merge-file`, as the file's `merge` attribute asks."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from rootrun.git.changes import Entry, edited, entry_at, folders_above
from rootrun.git.program import GitError, fields, git
from rootrun.git.repo import Repo

_NAMES = ("base", "landed", "mine")


def merge_text(repo: Repo, tree: Entry, path: bytes, texts: Sequence[bytes]) -> tuple[bytes, bool]:
    """The merge of the base, landed and own texts, and whether it is clean. `tree` has the attributes."""
    with TemporaryDirectory(prefix="rootrun-merge-") as name:
        scratch = Path(name)
        driver = _driver(repo, tree, path, scratch)
        # A custom driver is a command from the config, and is never run. Someone must judge in its place.
        is_custom = bool(git(repo.root, "config", "--get", f"merge.{driver}.driver", check=False))
        if driver == "binary":
            return texts[-1], False
        for side, text in zip(_NAMES, texts, strict=True):
            (scratch / side).write_bytes(text)
        flags = ["--union"] if driver == "union" else []
        try:
            merged, clean = _merge_file(repo, scratch, "--diff-algorithm=histogram", *flags)
        except GitError:  # `git merge` uses that algorithm, but `git merge-file` has it only from git 2.44.
            merged, clean = _merge_file(repo, scratch, *flags)
        return merged, clean and not is_custom


def _merge_file(repo: Repo, scratch: Path, *flags: str) -> tuple[bytes, bool]:
    base, landed, mine = (str(scratch / side) for side in _NAMES)
    args = ("merge-file", "--stdout", *flags, "-L", "landed", "-L", "base", "-L", "mine", landed, base, mine)
    output = scratch / "merged"
    try:
        with output.open("wb") as target:
            git(repo.root, *args, options=("-c", "merge.conflictStyle=merge"), target=target)
    except GitError:  # A conflict is reported as a failure too.
        if b"<<<<<<< landed" not in (merged := output.read_bytes()):
            raise
        return merged, False
    return output.read_bytes(), True


def _driver(repo: Repo, tree: Entry, path: bytes, scratch: Path) -> str:
    """Git reads attributes from a checkout or an index, so it gets an index of the files that apply."""
    names = [b".gitattributes", *(folder + b"/.gitattributes" for folder in folders_above(path))]
    found = {name: entry for name in names if (entry := entry_at(repo.objects, tree, name))}
    env = {"GIT_INDEX_FILE": str(scratch / "index")}
    if found:
        git(repo.root, "read-tree", str(edited(repo.objects, None, found)), env=env)
    ask = ("check-attr", "--cached", "-z", "--stdin", "merge")
    value = fields(git(repo.root, *ask, stdin=os.fsdecode(path) + "\0", env=env))[2]
    if value == "unspecified":
        return git(repo.root, "config", "--get", "merge.default", check=False) or "text"
    return {"set": "text", "unset": "binary"}.get(value, value)
