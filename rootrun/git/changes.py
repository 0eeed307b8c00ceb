"""The files that differ between two trees. libgit2's own diff reads every folder, changed or not."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import pygit2
from pygit2.enums import FileMode

Entry = tuple[pygit2.Oid, int] | None  # an object and its mode, or None if there is no such file

_ENTRY = re.compile(rb"(\d+) ([^\0]+)\0(.{20})", re.DOTALL)


class Change(NamedTuple):
    path: bytes
    old: Entry
    new: Entry


def between(objects: pygit2.Repository, old: Entry, new: Entry, folder: bytes = b"") -> Iterator[Change]:
    """The changes from the folder `old` to the folder `new`, in no particular order."""
    sides = [set(_ENTRY.findall(objects[side[0]].read_raw())) if side else set() for side in (old, new)]
    before, after = (
        {name: (pygit2.Oid(raw=id), int(mode, 8)) for mode, name, id in own - other}
        for own, other in (sides, sides[::-1])
    )
    for name in before.keys() | after.keys():
        both = before.get(name), after.get(name)
        was, now = (entry if entry and entry[1] != FileMode.TREE else None for entry in both)
        if was != now:
            yield Change(folder + name, was, now)
        if both != (was, now):
            old_folder, new_folder = None if was else both[0], None if now else both[1]
            yield from between(objects, old_folder, new_folder, folder + name + b"/")
