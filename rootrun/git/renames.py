"""The files and folders that one side of a merge renamed, as far as they matter to the other side."""

import os
from collections import Counter
from collections.abc import Mapping
from posixpath import basename, dirname
from typing import NamedTuple

from rootrun.git.changes import Change, Entry, edited, entry_at, folders_above, is_folder
from rootrun.git.program import fields, git
from rootrun.git.repo import Repo

# These are the settings of git's own merge.
_DETECT = ("diff-tree", "-r", "-z", "--name-status", "--diff-filter=R", "-M", "-l7000", "--no-rename-empty")


class Renames(NamedTuple):
    files: dict[bytes, bytes]
    folders: dict[bytes, list[bytes]]  # where most of each folder's files went, which may be a tie


def find_renames(
    repo: Repo, tree: Entry, own: Mapping[bytes, Change], other: Mapping[bytes, Change]
) -> Renames:
    """`own` are the changes that led to `tree`, and `other` are those of the other side."""
    deleted = {path: old for path, old, new in own.values() if not new}
    added = {path: new for path, old, new in own.values() if not old}
    if not deleted or not added:
        return Renames({}, {})
    # A folder's new name matters if this side removed the folder and the other put a new file right in it.
    grown = {dirname(path) for path, old, _ in other.values() if not old}
    shrunk = {folder for path in deleted for folder in folders_above(path)}
    gone = {folder for folder in grown & shrunk if not is_folder(entry_at(repo.objects, tree, folder))}
    wanted = {path for path in deleted if path in other or not gone.isdisjoint(folders_above(path))}
    if not wanted:
        return Renames({}, {})
    # Git pairs all identical files first. Only then does it forget the sources that do not matter.
    ids = {entry[0] for entry in added.values() if entry}
    sources = {path: old for path, old in deleted.items() if path in wanted or (old and old[0] in ids)}
    trees = (str(edited(repo.objects, None, files)) for files in (sources, added))
    found = [os.fsencode(field) for field in fields(git(repo.root, *_DETECT, *trees))]
    files = dict(zip(found[1::3], found[2::3], strict=True))
    return Renames(files, _renamed_folders(files, gone))


def _renamed_folders(files: Mapping[bytes, bytes], gone: set[bytes]) -> dict[bytes, list[bytes]]:
    votes: dict[bytes, Counter[bytes]] = {}
    for old, new in files.items():
        # A move from a/x/f to b/x/f counts for a/x, and also for a because x kept its name.
        for folder in folders_above(old):
            new = dirname(new)
            if folder in gone:
                votes.setdefault(folder, Counter())[new] += 1
            if basename(folder) != basename(new):
                break
    return {
        folder: [place for place, count in counts.items() if count == max(counts.values())]
        for folder, counts in votes.items()
    }
