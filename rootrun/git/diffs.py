"""Diffs and scans whose memory does not grow with the size of a file.

A diff takes about a hundred bytes for each line, so a large file is never diffed. It is read in blocks.
"""

import os
import re
import tempfile
from collections.abc import Collection, Iterator
from functools import cache
from io import BufferedRandom
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import pygit2
from pygit2.enums import DeltaStatus, DiffFind, DiffOption, FileMode

from rootrun.git.program import git

LARGE_BYTES = 5_000_000
LONG_DIFF_BYTES = 10_000_000
LARGE_IN_LONG_DIFF_BYTES = 50_000  # many files can add up to as much as one large one
STUB = "Too large to show"

BLOCK_BYTES = 1_000_000
OVERLAP_BYTES = 10_000
_CUT = "…".encode()  # marks where a line was cut, so that `^` and `$` do not take that for its start or end


class Block(NamedTuple):
    """Some lines of a file. A line of over BLOCK_BYTES may be spread over blocks, which then overlap."""

    path: str
    number: int  # of the first line
    text: str

    def lines(self) -> list[str]:
        lines = self.text.removesuffix("\n").split("\n")
        return [line.rstrip("\r") for line in lines] if "\r" in self.text else lines


class Diff:
    def __init__(self, objects: pygit2.Repository, old: pygit2.Tree, new: pygit2.Tree) -> None:
        self._objects, self._old, self._new = objects, old, new

    def text(self, only: Collection[str] | None, all_text: bool = False) -> str:
        """With `all_text`, a text file is shown even if an attribute such as `-diff` would hide it."""
        diff, text = self._with_renames(), bytearray()
        forced = cache(lambda: self._with_renames(DiffOption.FORCE_TEXT))
        for place, delta in enumerate(diff.deltas):
            if only is not None and _path(delta.new_file) not in only:
                continue
            limit = LARGE_BYTES if len(text) < LONG_DIFF_BYTES else LARGE_IN_LONG_DIFF_BYTES
            if max(sizes := self._sizes(delta)) > limit:
                text += _stub(delta, *sizes).encode()
            elif patch := diff[place]:
                is_hidden = all_text and patch.delta.is_binary and self._is_text(delta)
                text += ((is_hidden and forced()[place]) or patch).data
        return text.decode(errors="replace")

    def shrunk(self) -> Iterator[str]:
        """A large file that was there before is assumed to have lost a line."""
        diff = self._old.diff_to_tree(self._new)
        for place, delta in enumerate(diff.deltas):
            if self._is_large(delta):
                if delta.status != DeltaStatus.ADDED and delta.old_file.id != delta.new_file.id:
                    yield _path(delta.new_file)
            elif (patch := diff[place]) and patch.line_stats[2]:
                yield _path(delta.new_file)

    def added(self) -> Iterator[Block]:
        """The lines that were added to the files that are not large. Binary files count as text."""
        diff = self._with_renames(DiffOption.FORCE_TEXT)
        for place, delta in enumerate(diff.deltas):
            if delta.status == DeltaStatus.DELETED or self._is_large(delta):
                continue
            if delta.status == DeltaStatus.ADDED:
                yield from self._blocks(delta.new_file)
            elif patch := diff[place]:
                yield from _added_runs(patch, _path(delta.new_file))

    def large_files(self) -> tuple[Iterator[Block], Iterator[Block]]:
        """All of the text, before and after, of the large files whose content changed."""
        deltas = self._with_renames().deltas
        large = [d for d in deltas if d.old_file.id != d.new_file.id and self._is_large(d)]
        before = chain.from_iterable(self._blocks(delta.old_file) for delta in large)
        return before, chain.from_iterable(self._blocks(delta.new_file) for delta in large)

    def _with_renames(self, flags: DiffOption = DiffOption.NORMAL) -> pygit2.Diff:
        diff = self._old.diff_to_tree(self._new, flags)
        # Looking for a file that was both moved and edited would load the large ones.
        if any(d.status != DeltaStatus.MODIFIED and self._is_large(d) for d in diff.deltas):
            diff.find_similar(DiffFind.FIND_RENAMES | DiffFind.FIND_EXACT_MATCH_ONLY)
        else:
            diff.find_similar()
        return diff

    def _is_text(self, delta: pygit2.DiffDelta) -> bool:
        files = filter(_is_blob, (delta.old_file, delta.new_file))
        return not any(b"\0" in self._objects[file.id].read_raw() for file in files)

    def _is_large(self, delta: pygit2.DiffDelta) -> bool:
        return max(self._sizes(delta)) > LARGE_BYTES

    def _sizes(self, delta: pygit2.DiffDelta) -> list[int]:
        files = delta.old_file, delta.new_file
        return [_size(self._objects, file.id) if _is_blob(file) else 0 for file in files]

    def _blocks(self, file: pygit2.DiffFile) -> Iterator[Block]:
        return blocks(self._objects, file.id, _path(file)) if _is_blob(file) else iter(())


def blocks(objects: pygit2.Repository, blob: pygit2.Oid, path: str) -> Iterator[Block]:
    if (size := _size(objects, blob)) > LARGE_BYTES:
        with tempfile.TemporaryFile(dir=objects.path) as file:  # /tmp may be held in memory
            git(Path(objects.path), "--git-dir=.", "cat-file", "blob", str(blob), target=file)
            file.seek(0)
            yield from _read_blocks(file, path)
    elif size:
        yield Block(path, 1, objects[blob].read_raw().decode(errors="replace"))


def _added_runs(patch: pygit2.Patch, path: str) -> Iterator[Block]:
    for hunk in patch.hunks:
        for origin, run in groupby(hunk.lines, lambda line: line.origin):
            if origin == "+":
                lines = list(run)
                text = b"".join(line.raw_content for line in lines).decode(errors="replace")
                yield Block(path, lines[0].new_lineno, text)


def _read_blocks(file: BufferedRandom, path: str) -> Iterator[Block]:
    number, overlap = 1, b""
    while data := file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES):
        cut = b"" if data.endswith(b"\n") or not file.peek(1) else _CUT
        yield Block(path, number, (overlap + data + cut).decode(errors="replace"))
        number, overlap = number + data.count(b"\n"), cut and cut + data[-OVERLAP_BYTES:]


def _stub(delta: pygit2.DiffDelta, before: int, after: int) -> str:
    """Git's header for the file, and a sentence in place of its hunks."""
    old, new = delta.old_file, delta.new_file
    lines = [f"diff --git {_quoted(b'a/' + old.raw_path)} {_quoted(b'b/' + new.raw_path)}"]
    if delta.status == DeltaStatus.ADDED:
        lines += [f"new file mode {new.mode:o}"]
    elif delta.status == DeltaStatus.DELETED:
        lines += [f"deleted file mode {old.mode:o}"]
    elif old.mode != new.mode:
        lines += [f"old mode {old.mode:o}", f"new mode {new.mode:o}"]
    if old.raw_path != new.raw_path:
        lines += [f"rename from {_quoted(old.raw_path)}", f"rename to {_quoted(new.raw_path)}"]
    if old.id != new.id:
        lines += [f"{STUB}: {before:,} bytes before, and {after:,} after"]
    return "\n".join(lines) + "\n"


def _quoted(path: bytes) -> str:
    escaped = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % ord(found[0]), path)
    return (path if escaped == path else b'"%s"' % escaped).decode()


def _size(objects: pygit2.Repository, blob: pygit2.Oid) -> int:
    return objects.odb.read_header(blob)[1]


def _is_blob(file: pygit2.DiffFile) -> bool:
    return file.mode not in (FileMode.UNREADABLE, FileMode.COMMIT)


def _path(file: pygit2.DiffFile) -> str:
    return os.fsdecode(file.raw_path)
