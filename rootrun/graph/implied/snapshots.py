"""Snapshot tests and the folders that hold their snapshots."""

import re
from collections.abc import Iterator

from rootrun.graph.implied.tree import Tree, folder_of, name_of

_SNAPSHOT = re.compile(r"((?:.*?/)??)(__snapshots__|snapshots|[^/]+-snapshots)/([^/]+)")
_TEST = re.compile(r"\.(?:test|spec)\.\w+$|^test_.*\.py$|_test\.(?:py|go)$")


class Snapshots:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._folders: dict[str, str] = {}  # by test
        for path in tree.paths:
            if "snapshots" in path and (match := _SNAPSHOT.match(path)):
                home, kind, entry = match.groups()
                for test in _tests(kind, entry):
                    if home + test in tree:
                        self._folders[home + test] = f"{home}{kind}/"
        self.sources = list(self._folders)

    def implied_by(self, path: str) -> Iterator[tuple[str, str]]:
        if path in self._folders:
            yield self._folders[path], f"the snapshots of {path}"
        elif path not in self._tree and _TEST.search(name_of(path)):
            shared = folder_of(path) + "__snapshots__/"
            if shared in self._tree:
                yield shared, f"{path} is a new test beside snapshot tests"


def _tests(kind: str, entry: str) -> list[str]:
    """The possible names of the test file that an entry in a snapshot folder belongs to."""
    stem = entry.removesuffix(".snap")
    if kind == "__snapshots__":  # Jest, Vitest and Bun; syrupy; go-snaps
        return [stem, entry.removesuffix(".ambr") + ".py", stem + ".go"]
    if kind != "snapshots":  # Playwright
        return [kind.removesuffix("-snapshots")]
    if stem != entry:  # AVA; insta, which names them crate__module__test
        modules = stem.split("__")[:-1]
        return [stem, "mod.rs", "lib.rs", "main.rs", *(module + ".rs" for module in modules)]
    test = entry.removeprefix("snap_").removesuffix(".py") + ".py"  # snapshottest, pytest-snapshot
    return [test] if _TEST.search(test) else []
