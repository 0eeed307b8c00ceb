"""Write sets: which paths a list of patterns covers, and whether two lists can share a path.

Both answers come from the patterns alone, so they hold for files that do not exist yet.
"""

import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from itertools import takewhile
from typing import Annotated

from pydantic import AfterValidator

from rootrun.base.yamlfile import Text, invalid

MAX_PATTERN = 1000


def _checked(path: str) -> str:
    if len(path) > MAX_PATTERN:
        raise invalid(f"A path is over {MAX_PATTERN:,} characters.", "Name a folder above it.")
    parts = _split(path)
    if path.startswith(("/", "~/")) or ".." in parts:
        raise invalid(f"'{path}' is outside the repository.", "Start at its root, with no leading / or '..'.")
    if ".git" in map(str.lower, parts):
        raise invalid(f"'{path}' is in .git.", "Remove it. A node can write only tracked files.")
    if "\\" in path:
        raise invalid(f"'{path}' has a backslash.", "Separate folders with /.")
    if ", " in path or "\n" in path:
        raise invalid(f"{path!r} looks like several paths.", "Write a list: [a.py, b.py].")
    if path.startswith("!"):
        hint = "List only the paths that are written. If the name really starts with '!', put ./ before it."
        raise invalid(f"'{path}' looks like an exclusion, which is not supported.", hint)
    return "/".join(parts) + ("/" if path.endswith("/") else "") if parts else "."


Pattern = Annotated[Text, AfterValidator(_checked)]


class WriteSet:
    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.patterns = tuple(dict.fromkeys(patterns))
        self._parts = {pattern: _split(pattern) for pattern in self.patterns}
        # Paths without wildcards go in a set for quick lookup, since a node may name hundreds.
        self._wild = {pattern: parts for pattern, parts in self._parts.items() if _wild(pattern)}
        self._literal = {parts for pattern, parts in self._parts.items() if pattern not in self._wild}
        self._above = {parts[:end] for parts in self._literal for end in range(len(parts))}

    def __or__(self, patterns: Iterable[str]) -> "WriteSet":
        return WriteSet([*self.patterns, *patterns])

    def covers(self, path: str) -> bool:
        names = _split(path)
        return self._literally_covers(names) or any(_covers(parts, names) for parts in self._wild.values())

    def meeting(self, other: "WriteSet") -> tuple[str, str] | None:
        """One pattern from each set, such that some path is covered by both."""
        for mine, parts in self._parts.items():
            near = mine in self._wild or parts in other._above or other._literally_covers(parts)
            for theirs, their_parts in (other._parts if near else other._wild).items():
                if _overlap(parts, their_parts):
                    return mine, theirs
        return None

    def without(self, other: "WriteSet") -> "WriteSet":
        """This set without the patterns that the other set covers completely."""
        inside = {p for p in self.patterns if p in other._parts or (not _wild(p) and other.covers(p))}
        return WriteSet(p for p in self.patterns if p not in inside) if inside else self

    def without_wildcards(self) -> "WriteSet":
        return WriteSet(p for p in self.patterns if p != "." and not _wild(p))

    def _literally_covers(self, names: tuple[str, ...]) -> bool:
        return any(names[:end] in self._literal for end in range(len(names) + 1))


def fixed_start(pattern: str) -> tuple[str, ...]:
    """The names before any wildcard. Two patterns overlap only if one's fixed start begins the other's."""
    return tuple(takewhile(lambda part: not _wild(part), _split(pattern)))


def reach(pattern: str) -> str:
    """The pattern up to its first `**`. What follows makes no difference to what it overlaps."""
    head, found, _ = f"/{pattern}/".partition("/**/")
    return f"{head}/**"[1:] if found else pattern


def _split(path: str) -> tuple[str, ...]:
    # macOS and editors disagree on how to store accents.
    return tuple(part for part in unicodedata.normalize("NFC", path).split("/") if part not in ("", "."))


def _wild(part: str) -> bool:
    return "*" in part or "?" in part


def _matches(part: str, name: str) -> bool:
    return fnmatchcase(name, part.replace("[", "[[]")) if _wild(part) else part == name


def _covers(parts: tuple[str, ...], names: tuple[str, ...]) -> bool:
    used = {0}  # how many names the pattern so far can have consumed
    for part in parts:
        if part == "**":
            used = set(range(min(used), len(names) + 1))
        else:
            used = {n + 1 for n in used if n < len(names) and _matches(part, names[n])}
        if not used:
            return False
    return True


def _overlap(left: tuple[str, ...], right: tuple[str, ...]) -> bool:
    for a, b in zip(left, right, strict=False):
        # A pattern covers everything below it, so `**` can match all of the other pattern and then continue.
        if a == "**" or b == "**":
            return True
        if a != b and not _names_overlap(a, b):
            return False
    return True


def _names_overlap(a: str, b: str) -> bool:
    if not _wild(a):
        return _matches(b, a)
    return _wildcards_overlap(a, b) if _wild(b) else _matches(a, b)


@cache
def _wildcards_overlap(a: str, b: str) -> bool:
    """Walk both patterns at once, looking for a name that matches both."""
    seen, todo = set(), [(0, 0)]
    while todo:
        i, j = position = todo.pop()
        if position in seen or i > len(a) or j > len(b):
            continue
        seen.add(position)
        x, y = a[i : i + 1], b[j : j + 1]
        if "*" in (x, y):
            todo += [(i + 1, j), (i, j + 1)]
        elif x and y and (x == y or "?" in (x, y)):
            todo.append((i + 1, j + 1))
    return (len(a), len(b)) in seen
