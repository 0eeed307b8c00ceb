"""Giving installed packages back their hard links to pnpm's and uv's stores.

The sandbox mounts a worktree and a store separately, and Linux refuses a hard link between two mounts. The
package manager therefore copies each file, and the runner replaces the copies with links afterwards.
"""

import filecmp
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_NO_LINKS = {"pnpm": "package.?import.?method", "uv": "link.mode"}  # the settings that turn hard links off


@dataclass(frozen=True)
class Stores:
    pnpm: Path | None = None
    uv: Path | None = None

    @property
    def folders(self) -> list[Path]:
        return [folder for folder in (self.pnpm and self.pnpm.parent, self.uv) if folder]

    @property
    def variables(self) -> dict[str, str]:
        """Left to itself, pnpm would start a new store inside each worktree, and uv would warn."""
        names = ("npm_config_store_dir", "pnpm_config_store_dir")
        values = dict.fromkeys(names, str(self.pnpm.parent)) if self.pnpm else {}
        return values | ({"UV_LINK_MODE": "copy"} if self.uv else {})

    def relink(self, installed: Iterable[Path], draft: Path) -> None:
        for folder in installed:
            for copy, original in (*self._from_pnpm(folder), *self._from_uv(folder)):
                with suppress(OSError):  # the store is on another disk, or lacks the file
                    draft.unlink(missing_ok=True)
                    os.link(original, draft, follow_symlinks=False)
                    # The link is compared, and not the original, which a sandboxed command could replace.
                    same_mode = draft.lstat().st_mode & 0o170100 == copy.lstat().st_mode & 0o170100
                    if same_mode and filecmp.cmp(draft, copy, shallow=False):
                        draft.replace(copy)
        draft.unlink(missing_ok=True)

    def _from_pnpm(self, folder: Path) -> Iterator[tuple[Path, Path]]:
        if self.pnpm:
            for file in _copies(folder / ".pnpm"):
                digest = hashlib.sha512(file.read_bytes()).hexdigest()
                suffix = "-exec" if file.stat().st_mode & 0o100 else ""
                yield file, self.pnpm / "files" / digest[:2] / f"{digest[2:]}{suffix}"

    def _from_uv(self, folder: Path) -> Iterator[tuple[Path, Path]]:
        """uv keeps each unpacked wheel in a folder of its own, which the wheel's .dist-info identifies."""
        for site in folder.glob("lib/*/site-packages") if self.uv else ():
            copies = {*_copies(site), *_copies(folder / "bin")}
            new = {file.parent.name for file in copies if file.name == "METADATA"}
            for found in self.uv.glob("archive-*/*/*.dist-info") if self.uv and new else ():
                for original in found.parent.rglob("*") if found.name in new else ():
                    path = str(original.relative_to(found.parent))
                    script = re.fullmatch(r"[^/]+\.data/scripts/(.+)", path)
                    if (copy := folder / "bin" / script[1] if script else site / path) in copies:
                        yield copy, original


def find_stores(checkout: Path, setup: Iterable[str]) -> Stores:
    """Ask each package manager that the repository or its `setup` uses where its store is."""

    files = (checkout / name for name in (".npmrc", "pnpm-workspace.yaml", "pyproject.toml", "uv.toml"))
    settings = [f"{name}={value}" for name, value in os.environ.items()]
    settings += [file.read_text("utf-8", "replace") for file in files if file.is_file()]

    def ask(program: str, lockfile: str, *args: str) -> Path | None:
        chosen = re.search(rf"(?i){_NO_LINKS[program]}\W+(copy|clone|symlink)", "\n".join(settings))
        is_used = (checkout / lockfile).exists() or f"{program} " in str(setup)
        if chosen or not is_used or not shutil.which(program):
            return None
        done = subprocess.run([program, *args], cwd=checkout, input="", capture_output=True, text=True)
        if done.returncode or not (store := Path(done.stdout.strip())).is_absolute():
            return None
        if store.resolve().is_relative_to(checkout):  # each worktree then has its own
            return None
        with suppress(OSError):
            store.mkdir(parents=True, exist_ok=True)  # the sandbox can mount only what exists
        return store.resolve()

    return Stores(ask("pnpm", "pnpm-lock.yaml", "store", "path"), ask("uv", "uv.lock", "cache", "dir"))


def _copies(folder: Path) -> Iterator[Path]:
    """The regular files in a folder that have no other link. No symlink is followed."""
    for parent, _, names in os.walk(folder) if folder.resolve() == folder else ():
        for file in (Path(parent, name) for name in names):
            if not file.is_symlink() and file.is_file() and file.stat().st_nlink == 1:
                yield file
