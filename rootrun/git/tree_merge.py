"""A three-way merge of trees, by the rules of git's own. `git merge-tree` cannot do this before git 2.38."""

import posixpath
import stat
from collections.abc import Callable

import pygit2

from rootrun.git.changes import Entry, between, differing, edited, entry_at, folders_above, is_folder
from rootrun.git.renames import Renames, find_renames
from rootrun.git.repo import Repo

# Given a path and its base, landed and own versions, it returns the result and whether that is clean.
MergeFile = Callable[[bytes, Entry, Entry, Entry], tuple[Entry, bool]]

_BASE, _LANDED, _MINE = range(3)
_OTHER = {_LANDED: _MINE, _MINE: _LANDED}
_SUFFIX = {_LANDED: b"~landed", _MINE: b"~mine"}


def are_apart(objects: pygit2.Repository, base: Entry, landed: Entry, mine: Entry) -> bool:
    """Whether the two sides' changes meet only in folders that both still have. No rename matters then."""
    if not (is_folder(landed) and is_folder(mine)) or (base and not is_folder(base)):
        return False
    theirs, ours = differing(objects, base, landed), differing(objects, base, mine)
    return all(are_apart(objects, *theirs[name], ours[name][1]) for name in theirs.keys() & ours.keys())


class TreeMerge:
    """One merge. It looks only at the paths that a side has changed."""

    def __init__(self, repo: Repo, base: Entry, landed: Entry, mine: Entry, merge_file: MergeFile) -> None:
        self._repo, self._merge_file = repo, merge_file
        self._trees = {_LANDED: landed, _MINE: mine}
        self._changes = {
            side: {change.path: change for change in between(repo.objects, base, tree)}
            for side, tree in self._trees.items()
        }
        self._versions: dict[bytes, list[Entry]] = {}
        for side, changes in self._changes.items():
            for path, old, new in changes.values():
                self._versions.setdefault(path, [old] * 3)[side] = new
        self._files: dict[bytes, Entry] = {}
        self._conflicts: set[bytes] = set()

    def run(self) -> tuple[pygit2.Oid, list[bytes]]:
        """The merged tree, and the paths that conflict in it."""
        renames = {
            side: find_renames(self._repo, self._trees[side], self._changes[side], self._changes[other])
            for side, other in _OTHER.items()
        }
        for side, other in _OTHER.items():
            for old, new in renames[side].files.items():
                if renames[other].files.get(old) == new:
                    self._versions[new][_BASE] = self._versions[old][_BASE]
                elif old in self._changes[other]:
                    self._follow_file(old, new, side)
        for path in sorted(self._versions):
            self._resolve(path)
        for side, other in _OTHER.items():
            self._follow_folders(side, renames[other], renames[side])
        self._make_way_for_folders()
        landed = self._changes[_LANDED]
        edits = {
            path: entry
            for path, entry in self._files.items()
            if path not in landed or entry != landed[path].new
        }
        return edited(self._repo.objects, self._trees[_LANDED], edits), sorted(self._conflicts)

    def _follow_file(self, old: bytes, new: bytes, side: int) -> None:
        """One side renamed a file that the other changed, so the change moves to the new path."""
        source, target, other = self._versions[old], self._versions[new], _OTHER[side]
        if _kind(source[other]) == _kind(target[side]):
            moved = [*source]
            moved[side] = target[side]
            if not target[other]:
                target[:], source[other] = moved, None
            elif joined := self._join(new, moved, side):
                target[:], source[other] = [None, joined, joined], None
        elif source[other] and _kind(target[other]) == _kind(target[side]):
            # Both sides moved it, and the other left a link in its place.
            target[_BASE], source[_BASE] = source[_BASE], None
        else:  # The other side deleted it, gave it another name, or changed its type.
            self._conflicts.add(new)

    def _join(self, path: bytes, moved: list[Entry], side: int) -> Entry:
        """A renamed file merged with the one that the other side added at its new path, if that is clean.

        Otherwise the other side's change stays at the old path, and conflicts with the deletion there.
        """
        added = [*self._versions[path]]
        # If both added the same file, the old path holds a new one. Git drops one of the two without a word.
        if added[_LANDED] == added[_MINE]:
            return None
        added[side], moved_cleanly = self._merge(path, *moved)
        joined, clean = self._merge(path, *added)
        return joined if moved_cleanly and clean else None

    def _resolve(self, path: bytes) -> None:
        base, landed, mine = versions = self._versions[path]
        self._files[path], clean = self._merge(path, base, landed, mine)
        if clean:
            return
        self._conflicts.add(path)
        if landed and mine and _kind(landed) != _kind(mine):
            aside = _LANDED if _kind(landed) == stat.S_IFREG else _MINE
            self._files[path] = versions[_OTHER[aside]]
            self._put_beside(path, versions[aside], aside)

    def _merge(self, path: bytes, base: Entry, landed: Entry, mine: Entry) -> tuple[Entry, bool]:
        if mine in (base, landed):
            return landed, True
        return (mine, True) if landed == base else self._merge_file(path, base, landed, mine)

    def _follow_folders(self, side: int, theirs: Renames, own: Renames) -> None:
        """A new file in a folder that the other side renamed is a conflict. It moves too, if it can."""
        for path, old, _ in sorted(self._changes[side].values()):
            folder = next((above for above in folders_above(path) if above in theirs.folders), None)
            if old or not folder:
                continue
            place, *tied = theirs.folders[folder]
            if not tied and place in own.folders:  # Each side moved the other's folder, so git lets it be.
                continue
            new = posixpath.join(place, path[len(folder) + 1 :])
            if not tied and self._is_free(new):
                self._files[new], self._files[path] = self._files[path], None
                self._conflicts.discard(path)
                path = new
            self._conflicts.add(path)

    def _make_way_for_folders(self) -> None:
        folders = {above for path, entry in self._files.items() if entry for above in folders_above(path)}
        for path in sorted(folders):
            if entry := self._files.get(path):
                is_mine = is_folder(entry_at(self._repo.objects, self._trees[_LANDED], path))
                self._files[path] = None
                self._conflicts.add(path)
                self._put_beside(path, entry, _MINE if is_mine else _LANDED)

    def _put_beside(self, path: bytes, entry: Entry, side: int) -> None:
        name, number = path + _SUFFIX[side], 0
        while not self._is_free(name):
            name, number = b"%s%s_%d" % (path, _SUFFIX[side], number), number + 1
        self._files[name] = entry
        self._conflicts.add(name)

    def _is_free(self, path: bytes) -> bool:
        """Whether a new file can go here without replacing a file or a folder."""
        objects, trees = self._repo.objects, self._trees.values()
        if path in self._files or any(entry_at(objects, tree, path) for tree in trees):
            return False
        above = (entry_at(objects, tree, folder) for tree in trees for folder in folders_above(path))
        return all(not entry or is_folder(entry) for entry in above)


def _kind(entry: Entry) -> int | None:
    return stat.S_IFMT(entry[1]) if entry else None
