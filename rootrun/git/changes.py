"""The files that differ between two trees, and a tree with some files changed.

These work on raw tree objects. libgit2's own diff and index read every folder, changed or not.
"""

import re
import stat
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import pygit2
from pygit2.enums import FileMode, ObjectType

Entry = tuple[pygit2.Oid, int] | None  # an object and its mode, or None if there is no such file

_RECORD = re.compile(rb"(\d+) ([^\0]+)\0(.{20})", re.DOTALL)


class Change(NamedTuple):
    path: bytes
    old: Entry
    new: Entry


def between(objects: pygit2.Repository, old: Entry, new: Entry, folder: bytes = b"") -> Iterator[Change]:
    """The changes from the folder `old` to the folder `new`, in no particular order."""
    for name, both in differing(objects, old, new).items():
        was, now = (None if is_folder(entry) else entry for entry in both)
        if was != now:
            yield Change(folder + name, was, now)
        if both != (was, now):
            old_folder, new_folder = None if was else both[0], None if now else both[1]
            yield from between(objects, old_folder, new_folder, folder + name + b"/")


def differing(objects: pygit2.Repository, old: Entry, new: Entry) -> dict[bytes, tuple[Entry, Entry]]:
    """The files and folders that differ directly inside two folders, with both versions of each."""
    sides = [set(_records(objects, side)) for side in (old, new)]
    before, after = (
        {name: _entry(mode, id) for mode, name, id in own - other} for own, other in (sides, sides[::-1])
    )
    return {name: (before.get(name), after.get(name)) for name in before.keys() | after.keys()}


def entry_at(objects: pygit2.Repository, tree: Entry, path: bytes) -> Entry:
    """The file or folder at a path. A file's content is not read."""
    for part in path.split(b"/"):
        tree = next((_entry(mode, id) for mode, name, id in _records(objects, tree) if name == part), None)
    return tree


def edited(objects: pygit2.Repository, tree: Entry, files: Mapping[bytes, Entry]) -> pygit2.Oid:
    """The tree with these files written or deleted. A written file replaces whatever is in its way."""
    return objects.odb.write(ObjectType.TREE, _edited(objects, tree, files))


def is_folder(entry: Entry) -> bool:
    return entry is not None and entry[1] == FileMode.TREE


def folders_above(path: bytes) -> Iterator[bytes]:
    """From the innermost outwards, without the top folder."""
    while path := path.rpartition(b"/")[0]:
        yield path


def _edited(objects: pygit2.Repository, tree: Entry, files: Mapping[bytes, Entry]) -> bytes:
    # Git sorts a folder as if its name ended in a slash, so these keys give the right order.
    kept = {
        name + b"/" if _mode(mode) == stat.S_IFDIR else name: (_mode(mode), name, id)
        for mode, name, id in _records(objects, tree)
    }
    below: dict[bytes, dict[bytes, Entry]] = {}
    for path, entry in files.items():
        name, _, rest = path.partition(b"/")
        if rest:
            below.setdefault(name, {})[rest] = entry
        elif entry:
            kept[name] = entry[1], name, entry[0].raw
            kept.pop(name + b"/", None)
        else:
            kept.pop(name, None)
    for name, inside in below.items():
        old = kept.pop(name + b"/", None)
        if data := _edited(objects, (pygit2.Oid(raw=old[2]), old[0]) if old else None, inside):
            kept[name + b"/"] = FileMode.TREE, name, objects.odb.write(ObjectType.TREE, data).raw
            kept.pop(name, None)
    return b"".join(b"%o %s\0%s" % kept[key] for key in sorted(kept))


def _records(objects: pygit2.Repository, folder: Entry) -> list[tuple[bytes, bytes, bytes]]:
    """The mode, name and id of everything in a folder. Anything but a folder is empty."""
    return _RECORD.findall(objects[folder[0]].read_raw()) if folder and is_folder(folder) else []


def _entry(mode: bytes, id: bytes) -> Entry:
    return pygit2.Oid(raw=id), _mode(mode)


@cache
def _mode(text: bytes) -> int:
    """Old trees hold modes such as 100664, of which git heeds only the owner's execute bit."""
    if not stat.S_ISREG(mode := int(text, 8)):
        return mode
    return 0o100755 if mode & stat.S_IXUSR else 0o100644
