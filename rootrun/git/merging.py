"""Moves a node's change from one commit onto another, in memory."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import pygit2
from pygit2.enums import FileMode, MergeFlag

from rootrun.base.writeset import WriteSet
from rootrun.config import Merge
from rootrun.git.changes import Entry
from rootrun.git.migration_numbers import taken_numbers
from rootrun.git.repo import Repo


class _BothChanged(Exception):
    """Both sides changed the same path, so a real merge is needed."""


class Merger:
    def __init__(self, repo: Repo, rules: Mapping[str, Merge]) -> None:
        self._repo = repo
        self._git = repo.objects
        self._union = WriteSet(path for path, rule in rules.items() if not rule.regenerate)
        self._generated = WriteSet(path for path, rule in rules.items() if rule.regenerate)

    def move(self, work: str, onto: str) -> tuple[str, list[str]]:
        """A snapshot of the same change on another commit, and the paths that conflict there.

        Text conflicts get markers. Where one side deleted the file, or it is binary, a version is left
        in place for the specialist to judge. A migration conflicts if `onto` has taken its number.
        """
        if (since := self._repo.parent(work)) == onto:
            return work, []
        moved, conflicts = self._merge(work, onto)
        taken = taken_numbers(self._repo, moved, self._repo.changed(work), since)
        return moved, [*conflicts, *(path for path in taken if path not in conflicts)]

    def _merge(self, work: str, onto: str) -> tuple[str, list[str]]:
        old, new, mine = map(self._tree, (self._repo.parent(work), onto, work))
        # Grafting takes time in proportion to the change, and merging in proportion to the repository.
        with suppress(_BothChanged, UnicodeError):
            changes = [(change.path.decode().split("/"), change.new) for change in self._repo.changes(work)]
            return self._repo.snapshot(str(self._graft(old, new, changes)), onto, work), []
        # Following renames could move a change to a path outside the node's write set.
        index = self._git.merge_trees(old, new, mine, flags=MergeFlag(0))
        # A change to generated files alone would be lost by generating them again.
        derived = not all(map(self._generated.covers, self._repo.changed(work)))
        conflicts = []
        for ancestor, landed, ours in list(index.conflicts or ()):
            entry = ours or landed
            path = (entry or ancestor).path
            del index.conflicts[path]
            joined = None
            if derived and landed and self._generated.covers(path):
                index.add(landed)
                continue
            if landed and ours and self._is_text(landed) and self._is_text(ours):
                if self._union.covers(path):
                    joined = union(*(self._data(side) for side in (ancestor, landed, ours)))
                text = joined or self._git.merge_file_from_index(ancestor, landed, ours).contents.encode()
                entry = pygit2.IndexEntry(path, self._git.create_blob(text), ours.mode)
            if not joined:
                conflicts.append(path)
            if entry:
                index.add(entry)
        return self._repo.snapshot(str(index.write_tree(self._git)), onto, work), conflicts

    def part(self, after: str, before: str, paths: Iterable[str]) -> str:
        """A snapshot on `before` that takes these paths from `after`, and nothing else."""
        index, source = pygit2.Index(), self._tree(after)
        index.read_tree(self._tree(before))
        for path in paths:
            if path in source and source[path].filemode != FileMode.TREE:
                index.add(pygit2.IndexEntry(path, source[path].id, source[path].filemode))
            elif path in index:
                index.remove(path)
        return self._repo.snapshot(str(index.write_tree(self._git)), before)

    def _graft(
        self, old: pygit2.Tree | None, new: pygit2.Tree | None, changes: list[tuple[list[str], Entry]]
    ) -> pygit2.Oid:
        """Apply the changes to `new`. Raises _BothChanged if one of their paths differs from `old`."""
        builder = self._git.TreeBuilder(new) if new is not None else self._git.TreeBuilder()
        below: dict[str, list[tuple[list[str], Entry]]] = {}
        for (name, *rest), entry in changes:
            below.setdefault(name, []).append((rest, entry))
        for name, inside in below.items():
            was, now = (tree[name] if tree is not None and name in tree else None for tree in (old, new))
            if all(rest for rest, _ in inside) and _is_folder(was) and _is_folder(now):
                folder = self._graft(was, now, inside)  # type: ignore[arg-type]
                entry = (folder, FileMode.TREE) if len(self._git[folder].peel(pygit2.Tree)) else None
            elif len(inside) == 1 and not inside[0][0] and _identity(was) == _identity(now):
                entry = inside[0][1]
            else:
                raise _BothChanged
            if entry:
                builder.insert(name, *entry)
            elif now is not None:
                builder.remove(name)
        return builder.write()

    def _tree(self, commit: str) -> pygit2.Tree:
        return self._git[commit].peel(pygit2.Tree)

    def _data(self, entry: pygit2.IndexEntry | None) -> bytes:
        return self._git[entry.id].peel(pygit2.Blob).data if entry else b""

    def _is_text(self, entry: pygit2.IndexEntry) -> bool:
        if entry.mode not in (FileMode.BLOB, FileMode.BLOB_EXECUTABLE):
            return False
        data = self._data(entry)
        return b"\0" not in data and data.decode(errors="replace").encode() == data


def union(base: bytes, landed: bytes, mine: bytes) -> bytes | None:
    """The base with both sides' new lines, the landed side's first. None unless both only added lines.

    Git's own union merge drops lines that two additions share, and keeps both versions of an edited one.
    """
    end = b"\r\n" if b"\r\n" in landed else b"\n"
    base, *sides = (t + end if t and not t.endswith(b"\n") else t for t in (base, landed, mine))
    added: dict[int, dict[bytes, None]] = {}
    for side in sides:
        patch = pygit2.Patch.create_from(base, side, context_lines=0)
        for hunk in patch.hunks:
            if hunk.old_lines:
                return None
            added.setdefault(hunk.old_start, {})[b"".join(line.raw_content for line in hunk.lines)] = None
    lines = [b"", *(line + b"\n" for line in base.split(b"\n")[:-1])]
    return b"".join(line + b"".join(added.get(number, ())) for number, line in enumerate(lines))


def _identity(found: pygit2.Object | None) -> Entry:
    return None if found is None else (found.id, found.filemode)


def _is_folder(found: pygit2.Object | None) -> bool:
    return found is None or isinstance(found, pygit2.Tree)
