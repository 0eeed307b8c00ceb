"""Rules for the paths that a write set implies: lockfiles, migrations, generated clients and snapshots.

An implied path can keep nodes from running together, so each rule needs evidence in the repository.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache

from rootrun.base.writeset import WriteSet
from rootrun.graph.implied.packages import Packages
from rootrun.graph.implied.schemas import Schemas
from rootrun.graph.implied.snapshots import Snapshots
from rootrun.graph.implied.tree import Tree, folder_of, missing, name_of, plain

_WILDCARD = re.compile(r"[*?]")


class Layout:
    """The tracked files. `read` returns a file's bytes or None, and is called only when a rule needs it."""

    def __init__(self, files: Iterable[str], read: Callable[[str], bytes | None]) -> None:
        self.tree = Tree(files, read)
        self._packages = Packages(self.tree)
        self._rules = (self._packages, Schemas(self.tree), Snapshots(self.tree))
        self._sources = Tree(path for rule in self._rules for path in rule.sources)
        self._by_pattern = cache(self._expand)
        self.brought = cache(self._apply)

    def implied(self, writes: WriteSet) -> dict[str, str]:
        """The paths that `writes` implies and does not cover, each with a reason."""
        found: dict[str, str] = {}
        for pattern in reversed(writes.patterns):  # the first pattern's reason wins
            found |= self._by_pattern(pattern)
        return missing(found, writes)

    def _expand(self, written: str) -> dict[str, str]:
        pattern = plain(written)
        found: dict[str, str] = {}
        for path in reversed(self._sources.covered(pattern)):
            found |= self.brought(path)
        if not pattern or pattern in self.tree:
            return found
        head = _WILDCARD.split(pattern, 1)[0]
        if head == pattern:
            folder = pattern + "/" if written.endswith("/") or "." not in name_of(pattern) else ""
            found |= self.brought(pattern)
        else:
            folder = folder_of(head + "*")
            # `models/new_*.py` names new files, but a glob that matches a tracked file means that file.
            if folder == folder_of(pattern) and self.brought(pattern) and not self.tree.covered(pattern):
                found |= self.brought(pattern)
        if folder and folder not in self.tree:
            found |= self._packages.implied_by_new_folder(folder, pattern)
        return found

    def _apply(self, path: str) -> dict[str, str]:
        return {found: reason for rule in self._rules for found, reason in rule.implied_by(path)}
