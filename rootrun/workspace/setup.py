"""Running the config's `setup` in a worktree, but only when its result could differ from the last one.

Before it runs again, its earlier output is deleted, so that stale generated code cannot pass the gate.
Installed dependencies stay, because their package manager updates them itself.
"""

import os
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial
from pathlib import Path

import anyio
from pydantic import BaseModel

from rootrun.base.files import replace_file
from rootrun.git.program import fields
from rootrun.workspace.caches import holds_dependencies
from rootrun.workspace.file_reads import Reads, watching
from rootrun.workspace.package_stores import Stores
from rootrun.workspace.private_git import PrivateGit


class Record(BaseModel, defer_build=True):
    """What these commands have been seen to do in one worktree, ever since it was empty."""

    commands: list[str]
    reads: Reads
    lasting: set[str] = set()  # output that the commands do not make again while their caches exist


class Setup:
    def __init__(
        self,
        private_git: PrivateGit,
        commands: Sequence[str],
        run: Callable[[], Awaitable[str | None]],
        stores: Stores,
    ) -> None:
        """`run` runs the commands, and returns their output if one fails."""
        self._private_git, self._commands, self._run = private_git, list(commands), run
        self._tree, self._stores = private_git.tree, stores
        self._file = self._tree.git_dir / "rootrun-setup.json"

    async def update(self, work: str, copied: Collection[str]) -> str | None:
        """`work` is checked out, and `copied` are the files that came from the user's checkout."""
        tree = self._tree
        if not self._commands:
            left, tree.label.setup_files = set(tree.label.setup_files), list(copied)
            if left.difference(copied):
                await tree.delete_setup_files(copied)
            return None
        record = self._stored() or await self._start_cold(copied)
        if await anyio.to_thread.run_sync(self._is_current, work, record, copied):
            return None
        packages = self._packages() if tree.set_up else None
        tree.set_up, before = None, set(tree.label.setup_files)
        kept = {path for path in before if path in record.lasting or holds_dependencies(tree.path, path)}
        failure = await self._run_afresh(work, record, {*kept, *copied})
        lost = before.difference(tree.label.setup_files, copied)
        if not failure and lost:
            # Either it is stale, or a tool makes it only once, as with a compiled extension.
            await tree.delete_setup_files(copied, caches=False)
            failure = await self._run_afresh(work, record, copied)
            record.lasting |= lost.intersection(tree.label.setup_files)
        record.lasting |= set(filter(self._is_made_empty, tree.label.setup_files))
        replace_file(self._file, record.model_dump_json().encode())
        if not failure:
            if lost or self._packages() != packages:
                await anyio.to_thread.run_sync(self._stores.relink, self._installed(), tree.scratch / "link")
            tree.set_up = work, await anyio.to_thread.run_sync(self._output_stamp, record, copied)
        return failure

    def _is_current(self, work: str, record: Record, copied: Collection[str]) -> bool:
        if not self._tree.set_up:  # it runs once in each drain, since tools and variables may have changed
            return False
        since, stamp = self._tree.set_up
        affected = record.reads.affected_by(self._tree.repo, work, since, " ".join(self._commands))
        return not affected and stamp == self._output_stamp(record, copied)

    def _stored(self) -> Record | None:
        record = Record.model_validate_json(self._file.read_bytes()) if self._file.exists() else None
        return record if record and record.commands == self._commands else None

    async def _start_cold(self, copied: Collection[str]) -> Record:
        """With a cache in place, the commands might not open the files that they depend on."""
        self._tree.set_up = None
        await self._tree.delete_setup_files(copied, caches=False)
        return Record(commands=self._commands, reads=Reads())

    async def _run_afresh(self, work: str, record: Record, keep: Collection[str]) -> str | None:
        tree = self._tree
        await tree.delete_setup_files(keep)
        folders = fields(await tree.git("ls-tree", "-r", "-d", "-z", "--name-only", work))
        record.reads.everything |= tree.repo.has(work, ".gitmodules")  # submodules are cleaned each time
        await anyio.to_thread.run_sync(self._private_git.start_as_main_checkout)
        index = self._private_git.git_dir / "index"
        with watching(record.reads, tree.path, folders, index, partial(tree.repo.has, work)):
            failure = await self._run()
        if await tree.record_setup_files():
            await tree.check_out(work)  # undo the changes that `setup` made to tracked files
        return failure

    def _installed(self) -> list[Path]:
        root, paths = self._tree.path, sorted(self._tree.label.setup_files)
        return [root / path for path in paths if holds_dependencies(root, path)]

    def _packages(self) -> list[object]:
        """The names in each folder of dependencies, apart from the caches that tools put there."""
        patterns, found = (".pnpm", "@*", "lib/*/site-packages"), list[object]()
        for top in filter(Path.is_dir, self._installed()):
            for folder in filter(Path.is_dir, (top, *(path for name in patterns for path in top.glob(name)))):
                found.append({name for name in os.listdir(folder) if name[0] not in "._"})
            # npm's folders do not name a version, and `npm ci` undoes edits, so it is worth looking for any.
            if top.name == "node_modules" and not top.is_symlink() and not (top / ".pnpm").exists():
                found.append(max((_newest(package) for package in top.glob("[!.]*")), default=0))
        return found

    def _is_made_empty(self, path: str) -> bool:
        """`setup: mkdir -p build` is a way to ask that the hook's output in that folder be kept."""
        folder, named = self._tree.path / path, any("mkdir" in c and path in c for c in self._commands)
        return named and folder.is_dir() and not any(folder.iterdir())

    def _output_stamp(self, record: Record, copied: Collection[str]) -> list[object]:
        """A value that changes if an agent or the hook edits what `setup` made, or installs a package."""
        root, made = self._tree.path, sorted(set(self._tree.label.setup_files).difference(copied))
        generated = (p for p in made if p not in record.lasting and not holds_dependencies(root, p))
        lasting = [os.path.lexists(root / path) for path in sorted(record.lasting)]
        return [self._packages(), lasting, *(self._file_stamps(path, copied) for path in generated)]

    def _file_stamps(self, path: str, copied: Collection[str]) -> list[object]:
        file = self._tree.path / path
        if not file.is_dir() or file.is_symlink():
            return [(path, os.path.lexists(file) and file.lstat().st_ctime_ns)]
        if self._tree.cleaner.caches.is_cache(self._tree.path, path):
            return []
        inside = (f"{path}/{name}" for name in sorted(os.listdir(file)) if name != "__pycache__")
        return [self._file_stamps(entry, copied) for entry in inside if entry not in copied]


def _newest(folder: Path) -> int:
    files = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return 0 if folder.is_symlink() else max((os.lstat(file).st_mtime_ns for file in files), default=0)
