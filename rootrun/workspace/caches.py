"""Which untracked files of a worktree are build caches, and which are installed dependencies."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from rootrun.base.writeset import WriteSet

# Cargo writes its CACHEDIR.TAG only if the folder did not exist before.
_MARKERS = ("CACHEDIR.TAG", ".rustc_info.json")
# Caches that have no marker. A folder that also holds build output, such as Maven's `target`, is not one.
_KNOWN = (
    ".angular/cache .cache .ccache .eslintcache .gradle .next/cache .nx/cache .parcel-cache .stack-work "
    ".stylelintcache .turbo .zig-cache dist-newstyle"
)
_DEPENDENCIES = ".bundle .direnv .pixi .terraform .venv .yarn node_modules"
_BESIDE_A_MANIFEST = {
    "vendor": ["composer.json", "Gemfile", "go.mod"],
    "deps": ["mix.exs"],
    "Pods": ["Podfile"],
}


class Caches:
    def __init__(self, configured: Iterable[str] = ()) -> None:
        self._named = WriteSet([*(f"**/{name}" for name in _KNOWN.split()), *configured])

    def among(self, root: Path, untracked: Iterable[str]) -> Iterator[str]:
        """The caches that are among these paths or inside them. The paths' own folders are tracked."""
        for path in untracked:
            if os.path.basename(path) == "__pycache__" and not (root / path).is_symlink():
                _delete_stale_bytecode(root / path)
                yield path
            else:
                yield from self._within(root, path)

    def is_cache(self, root: Path, path: str) -> bool:
        marked = any((root / path / name).is_file() for name in _MARKERS)
        # uv marks a virtual environment too, but packages that `setup` did not install must not survive.
        return self._named.covers(path) or (marked and not holds_dependencies(root, path))

    def _within(self, root: Path, path: str) -> Iterator[str]:
        if (root / path).is_symlink():
            return
        if self.is_cache(root, path):
            yield path
        elif not holds_dependencies(root, path):
            with suppress(OSError):  # it is a file, or cannot be read
                for entry in list(os.scandir(root / path)):
                    if entry.is_dir():
                        yield from self._within(root, f"{path}/{entry.name}")


def holds_dependencies(root: Path, path: str) -> bool:
    """A package manager brings such a folder up to date itself, and removes what is no longer wanted."""
    for name in path.split("/"):
        manifests = (root / manifest for manifest in _BESIDE_A_MANIFEST.get(name, ()))
        if name in _DEPENDENCIES.split() or any(map(Path.exists, manifests)):
            return True
        root = root / name
    return (root / "pyvenv.cfg").exists()


def _delete_stale_bytecode(folder: Path) -> None:
    """Python compares only a source's size and the second in which it changed, which quick edits defeat."""
    for compiled in folder.glob("*.pyc"):
        source = folder.with_name(f"{compiled.name.partition('.')[0]}.py")
        if not source.exists() or source.stat().st_ctime_ns >= compiled.lstat().st_mtime_ns:
            compiled.unlink()
