"""A sorted set of paths that finds those that a pattern covers without testing every path."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from itertools import accumulate, chain
from unicodedata import normalize

from rootrun.base.writeset import WriteSet

_WILDCARDS = re.compile(r"[*?]+")
_UNWRITABLE = re.compile(r"[*?\\\n]|, |^!")


class Tree:
    """Here and in the rules, a folder's path ends with a slash, and the root is the empty string."""

    def __init__(self, paths: Iterable[str], read: Callable[[str], bytes | None] = lambda _: None) -> None:
        self._original = {normalize("NFC", path): path for path in paths}
        self._read = read
        self.paths = sorted(self._original)

    def __contains__(self, path: str) -> bool:
        if not path.endswith("/"):
            return path in self._original
        first = bisect_left(self.paths, path)
        return first < len(self.paths) and self.paths[first].startswith(path)

    def text(self, path: str, most_bytes: int | None = None) -> str | None:
        data = self._read(self._original[path]) if path in self._original else None
        return None if data is None else data[:most_bytes].decode("utf-8-sig", "replace")

    def starting(self, prefix: str) -> list[str]:
        return self.paths[slice(*self._span(prefix))]

    def covered(self, pattern: str) -> list[str]:
        """What `WriteSet.covers` would accept, for a pattern that went through `plain`."""
        head, *pieces = _WILDCARDS.split(pattern)
        if not pieces:
            return [pattern] if pattern in self._original else self.starting(pattern and pattern + "/")
        # `**` may stand for no name at all, so the slashes beside a wildcard need not be in the path.
        first, end = self._span(head.rstrip("/"))
        if first == end:
            return []
        inner = [piece.strip("/") for piece in pieces]
        found = [path for path in self._containing(max(inner, key=len), first, end) if inner[-1] in path]
        if not found:
            return []
        folder = head[: head.rfind("/") + 1]
        match = _regex(pattern[len(folder) :]).match
        return [path for path in found if (full := path + "/").startswith(head) and match(full, len(folder))]

    def _span(self, prefix: str) -> tuple[int, int]:
        return bisect_left(self.paths, prefix), bisect_left(self.paths, prefix + "\U0010ffff")

    def _containing(self, piece: str, first: int, end: int) -> list[str]:
        if end - first < 100 or not piece:
            return [path for path in self.paths[first:end] if piece in path]
        # One search through all the names is far quicker than a search in each.
        text, starts = self._joined
        found = []
        while (at := text.find(piece, starts[first], starts[end])) >= 0:
            first = bisect_left(starts, at + 1)
            found.append(self.paths[first - 1])
        return found

    @cached_property
    def _joined(self) -> tuple[str, list[int]]:
        return "\0".join(self.paths), [0, *accumulate(len(path) + 1 for path in self.paths)]


def plain(pattern: str) -> str:
    return "/".join([part for part in normalize("NFC", pattern).split("/") if part not in ("", ".")])


def folder_of(path: str) -> str:
    return path[: path.rfind("/", 0, -1) + 1]


def name_of(path: str) -> str:
    return path[len(folder_of(path)) :]


def above(path: str) -> Iterator[str]:
    """The folders that contain a file or folder, nearest first."""
    while path:
        yield (path := folder_of(path))


def missing(found: dict[str, str], writes: WriteSet) -> dict[str, str]:
    """Drop the paths that `writes` already covers, and those that a graph file cannot name literally."""
    # Test a folder with a dummy file name, since `snapshots/*` covers its files but not the folder itself.
    paths = {path + "\t\t" if path.endswith("/") else path: path for path in found}
    covers: Callable[[str], bool] = writes.covers
    if len(paths) > 5:  # enough to make an index worthwhile
        covers = set(chain.from_iterable(map(Tree(paths).covered, map(plain, writes.patterns)))).__contains__
    left = (path for probe, path in paths.items() if not covers(probe) and not _UNWRITABLE.search(path))
    return {path: found[path] for path in sorted(left)}


@cache
def _regex(pattern: str) -> re.Pattern[str]:
    """Matches names that each end in a slash. The earliest match is always right, so nothing backtracks."""
    runs = [""]
    for part in pattern.split("/"):
        if part == "**":
            runs.append("")
            continue
        first, *rest = (re.escape(piece).replace(r"\?", "[^/]") for piece in (part + "/").split("*"))
        runs[-1] += first + "".join(f"(?>[^/]*?{piece})" for piece in rest)
    return re.compile(runs[0] + "".join(f"(?>(?:[^/]+/)*?{run})" for run in runs[1:]))
