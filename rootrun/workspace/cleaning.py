"""Deleting a worktree's untracked files, apart from its caches and the files that are to be kept."""

import json
import re
from collections.abc import Callable, Collection
from pathlib import Path

from rootrun.base.files import replace_file
from rootrun.git.program import fields
from rootrun.workspace.caches import Caches

MAX_REMEMBERED = 2000


class Cleaner:
    def __init__(self, root: Path, git_dir: Path, git: Callable[..., str]) -> None:
        self.caches = Caches()
        self.keeps_caches = True
        self.has_caches = False
        self.deleted: list[str] = []  # by the last cleaning
        self._root, self._git = root, git
        self._history = git_dir / "rootrun-deleted.json"  # what has been deleted while a cache was kept

    def clean(self, keep: Collection[str], listed: list[str] | None = None, caches: bool = True) -> None:
        """`listed` has the untracked paths, if git has been asked for them already."""
        listed = fields(self._git("ls-files", "-z", "--others", "--directory")) if listed is None else listed
        untracked = [path.rstrip("/") for path in listed if not is_within(path.rstrip("/"), keep)]
        found = self.caches.among(self._root, untracked) if caches and self.keeps_caches else ()
        kept = self._ignored(list(found))
        self.has_caches, self.deleted = bool(kept), sorted(set(untracked).difference(kept))
        if kept and not set(self.deleted) <= (known := set(self._deleted_before())):
            paths = [*self.deleted, *known.difference(self.deleted)][:MAX_REMEMBERED]
            replace_file(self._history, json.dumps(paths).encode())
        if self.deleted:
            escaped = (re.sub(r"([][*? \\])", r"\\\1", path) for path in (*keep, *kept))
            self._git("clean", "-ffdxq", *(f"--exclude=/{path}" for path in escaped))

    def misses_output(self, failure: str) -> bool:
        """Whether a failure names a file that was deleted, while a cache that may count on it was kept."""
        return self.has_caches and any(path in failure for path in self._deleted_before())

    def _deleted_before(self) -> list[str]:
        return list(json.loads(self._history.read_bytes())) if self._history.exists() else []

    def _ignored(self, paths: list[str]) -> list[str]:
        """A cache that git does not ignore would end up in the next node's commit."""
        # Many tools put a .gitignore inside their folder, so the question is about a file in it.
        inside = {f"{path}/{'a.pyc' if '__pycache__' in path else 'a'}": path for path in paths}
        stdin = "".join(f"{path}\0" for path in inside)
        ignored = stdin and self._git("check-ignore", "--no-index", "-z", "--stdin", stdin=stdin, check=False)
        return [inside[path] for path in fields(ignored)]


def is_within(path: str, paths: Collection[str]) -> bool:
    """Whether it is one of these paths, or lies in one of them."""
    return path in paths or any(path[:end] in paths for end, letter in enumerate(path) if letter == "/")
