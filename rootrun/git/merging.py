"""Moves a node's change from one commit onto another, without a checkout."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

import pygit2
from pygit2.enums import DiffOption, FileMode

from rootrun.base.writeset import WriteSet
from rootrun.config import Merge
from rootrun.git.changes import Entry, edited
from rootrun.git.migration_numbers import taken_numbers
from rootrun.git.repo import Repo
from rootrun.git.text_merge import merge_text
from rootrun.git.tree_merge import TreeMerge, are_apart

LARGEST_TEXT = 100 * 2**20  # in bytes. A merge holds several copies of the file in memory.
MOST_LINES = 2_000_000  # It also holds about a hundred bytes for each line of each copy.
HOW_TO_RESOLVE = "Remove the conflict markers, and rename or delete any file that ends in ~mine or ~landed."
_SNIFFED = 8000  # Git takes a file to be binary if it has a NUL among this many first bytes.


class Merger:
    def __init__(self, repo: Repo, rules: Mapping[str, Merge]) -> None:
        self._repo = repo
        self._git = repo.objects
        self._union = WriteSet(path for path, rule in rules.items() if not rule.regenerate)
        self._generated = WriteSet(path for path, rule in rules.items() if rule.regenerate)

    def move(self, work: str, onto: str) -> tuple[str, list[str]]:
        """A snapshot of the same change on another commit, and the paths that conflict there.

        The change follows a file that was renamed. Text conflicts get markers. Where one side deleted the
        file, or it is binary, a version is left in place for the specialist to judge. A file that meets a
        folder or a link is put beside it. A migration conflicts if `onto` has taken its number.
        """
        if (since := self._repo.parent(work)) == onto:
            return work, []
        tree, conflicts = self._merge(work, onto)
        moved = self._repo.snapshot(str(tree), onto, work)
        taken = taken_numbers(self._repo, moved, self._repo.changed(work), since)
        return moved, [*conflicts, *(path for path in taken if path not in conflicts)]

    def part(self, after: str, before: str, paths: Iterable[str]) -> str:
        """A snapshot on `before` that takes these paths from `after`, and nothing else."""
        wanted = set(map(os.fsencode, paths))
        files = {path: new for path, _, new in self._repo.changes(after, before) if path in wanted}
        return self._repo.snapshot(str(edited(self._git, self._tree(before), files)), before)

    def _merge(self, work: str, onto: str) -> tuple[pygit2.Oid, list[str]]:
        base, landed, mine = map(self._tree, (self._repo.parent(work), onto, work))
        # This is the common case, and its cost does not grow with how much has landed.
        if are_apart(self._git, base, landed, mine):
            return edited(self._git, landed, {path: new for path, _, new in self._repo.changes(work)}), []
        merge_file = partial(self._merge_file, work, onto)
        tree, conflicts = TreeMerge(self._repo, base, landed, mine, merge_file).run()
        return tree, [os.fsdecode(path) for path in conflicts]

    def _merge_file(
        self, work: str, onto: str, path: bytes, base: Entry, landed: Entry, mine: Entry
    ) -> tuple[Entry, bool]:
        """The result for a file that the sides changed in different ways, and whether it is clean."""
        merged, clean, fallback = mine or landed, False, landed
        if landed and mine and stat.S_ISREG(landed[1]) and stat.S_ISREG(mine[1]):
            old_mode = base[1] if base else None
            mode = landed[1] if mine[1] == old_mode else mine[1]
            blob, clean = self._merge_content(onto, path, base, landed[0], mine[0])
            clean &= landed[1] == mine[1] or old_mode in (landed[1], mine[1])
            merged, fallback = (blob, mode), (landed[0], mode)
        if not clean and landed and self._is_made_again(work, path):
            return fallback, True
        return merged, clean

    def _merge_content(
        self, onto: str, path: bytes, base: Entry, landed: pygit2.Oid, mine: pygit2.Oid
    ) -> tuple[pygit2.Oid, bool]:
        # A link or a submodule that both sides replaced is no ancestor of their text.
        old = base[0] if base and stat.S_ISREG(base[1]) else None
        if mine in (old, landed):
            return landed, True
        if landed == old:
            return mine, True
        if any(id and self._git.odb.read_header(id)[1] > LARGEST_TEXT for id in (old, landed, mine)):
            return mine, False
        texts = [self._git[id].read_raw() if id else b"" for id in (old, landed, mine)]
        if any(b"\0" in text[:_SNIFFED] or text.count(b"\n") > MOST_LINES for text in texts):
            return mine, False
        if self._union.covers(os.fsdecode(path)) and (joined := union(*texts)) is not None:
            return self._git.create_blob(joined), True
        text, clean = merge_text(self._repo, self._tree(onto), path, texts)
        return self._git.create_blob(text), clean

    def _is_made_again(self, work: str, path: bytes) -> bool:
        # A change to generated files alone would be lost by generating them again.
        covers = self._generated.covers
        return covers(os.fsdecode(path)) and not all(map(covers, self._repo.changed(work)))

    def _tree(self, commit: str) -> Entry:
        return self._git[commit].peel(pygit2.Commit).tree_id, FileMode.TREE


def union(base: bytes, landed: bytes, mine: bytes) -> bytes | None:
    """The landed side with the lines that `mine` adds, which go last. None if `mine` does anything else.

    Git's own union merge drops lines that two additions share, and keeps both versions of an edited one.
    """
    end = b"\r\n" if b"\r\n" in landed else b"\n"
    base, *sides = (t + end if t and not t.endswith(b"\n") else t for t in (base, landed, mine))
    theirs, ours = (list(_hunks(base, side)) for side in sides)
    if any(first != last for first, last, _ in ours):
        return None
    lines = [b"", *(line + b"\n" for line in base.split(b"\n")[:-1])]
    added = {last: block for _, last, block in ours}
    for first, last, block in theirs:
        if block and any(place in added for place in range(first + 1, last)):
            return None  # the lines around the addition were rewritten, so it has no place
        lines[first + 1 : last + 1] = [b""] * (last - first)
        added[last] = _both(block, added.get(last, b""))
    joined = b"".join(line + added.get(number, b"") for number, line in enumerate(lines))
    return landed if joined == sides[0] else joined  # A final newline alone would count as a change.


def _hunks(base: bytes, side: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Each change puts its bytes in place of the base's lines after the first number, up to the second."""
    for hunk in pygit2.Patch.create_from(base, side, flag=DiffOption.FORCE_TEXT, context_lines=0).hunks:
        first = hunk.old_start - 1 if hunk.old_lines else hunk.old_start
        yield first, first + hunk.old_lines, b"".join(x.raw_content for x in hunk.lines if x.origin == "+")


def _both(first: bytes, second: bytes) -> bytes:
    """Two additions at one place. If one holds all of the other in a row, it already has that change."""
    if b"\n" + second in b"\n" + first:
        return first
    return second if b"\n" + first in b"\n" + second else first + second
