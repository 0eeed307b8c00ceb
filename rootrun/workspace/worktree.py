"""One git worktree: checking a snapshot out into it, and saving its files as a new snapshot."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

import anyio

from rootrun.base.files import replace_file
from rootrun.errors import Fault, RootrunError
from rootrun.git.program import GitError, fields, git
from rootrun.git.repo import Repo

MAX_SETUP_FILES = 2000
MAX_COMMITTED_BYTES = 500_000_000


@dataclass
class Label:
    """What a worktree is for. It is kept in the worktree's own git folder, so it outlives a drain."""

    graph: str
    holder: str | None = None  # the ref that keeps the work of the node that is using it
    work: str | None = None  # the snapshot that the files grew from; None while the runner rewrites them
    setup_files: list[str] = field(default_factory=list)  # from `setup` or .worktreeinclude; never committed

    def to_json(self) -> str:
        stored = {"graph": self.graph, "holder": self.holder, "work": self.work}
        return json.dumps(stored | {"furniture": self.setup_files})

    @staticmethod
    def from_json(text: str) -> "Label":
        return Label(*itemgetter("graph", "holder", "work", "furniture")(json.loads(text)))


class Worktree:
    def __init__(self, repo: Repo, path: Path, git_dir: Path, label: Label) -> None:
        self.repo = repo
        self.path = path
        self.scratch = path.with_suffix(".tmp")  # logs and other files that belong to no commit
        self.label = label
        self.git_dir = git_dir
        self.inherited = False  # taken by a new holder, and not yet swept
        self._written = ""
        self._indexed: tuple[str, object] = "", None  # the tree in the index, and how that file looked then
        self._tidy = False  # the files matched the index, with no strays, and nothing has run here since

    def mark(self, work: str | None) -> None:
        """Say which snapshot the files stand for, and keep it under the holder's ref."""
        if work and self.label.holder:
            self.repo.set_ref(self.label.holder, work)
        self.label.work = work
        if (text := self.label.to_json()) != self._written:
            replace_file(self.git_dir / "rootrun.json", text.encode())
            self._written = text

    def sweep(self) -> None:
        """Empty the scratch, if it is still its last holder's."""
        if self.inherited:
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir(exist_ok=True)
            self.inherited = False

    def set_head(self, commit: str) -> None:
        if (self.git_dir / "HEAD").read_bytes().strip() != commit.encode():
            replace_file(self.git_dir / "HEAD", f"{commit}\n".encode())

    def point_at(self, git_dir: Path) -> None:
        """Choose the git folder that commands run in the worktree will find."""
        draft, text = self.scratch / "dot-git", b"gitdir: %s\n" % bytes(git_dir)
        with suppress(OSError):
            if (self.path / ".git").is_file() and (self.path / ".git").read_bytes() == text:
                return
        draft.write_bytes(text)
        shutil.rmtree(self.path / ".git", ignore_errors=True)  # if an agent made it a repository of its own
        draft.replace(self.path / ".git")

    async def git(self, *args: str, stdin: str = "", index: Path | None = None) -> str:
        """Git on the real folder, wherever `.git` points. Once started it finishes, even if cancelled."""
        return await anyio.to_thread.run_sync(lambda: self._git(*args, stdin=stdin, index=index))

    def _git(self, *args: str, stdin: str = "", index: Path | None = None) -> str:
        env = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.path)}
        env |= {"GIT_INDEX_FILE": str(index)} if index else {}
        return git(self.path, *args, stdin=stdin, env=env)

    async def check_out(self, work: str) -> None:
        """Check a snapshot out, with HEAD at its parent. Of untracked files, only `setup_files` stay."""
        setup_files = self.label.setup_files
        self.label.setup_files = [path for path in setup_files if not self.repo.has(work, path)]
        self.mark(None)
        self.set_head(self.repo.parent(work))
        (old, looked), new = self._indexed, self.repo.tree(work)
        known = looked == self._index_looks() and setup_files == self.label.setup_files
        done = known and old == new and (self._tidy or await self.tidy())
        # A submodule that is dropped leaves its files behind.
        if not done and known and self._tidy and not (self.path / ".gitmodules").exists():
            with suppress(GitError):
                await self.git("read-tree", "-u", "-m", old, work)  # looks only at the files that differ
                done = True
        self._tidy = False
        if not done:
            await self.git("read-tree", "-u", "--reset", work)
            await anyio.to_thread.run_sync(self._clean)
        self._indexed = new, self._index_looks()

    async def tidy(self) -> bool:
        """Delete what is untracked. True if no tracked file was touched since it was put in the index."""

        def scan() -> bool:
            # Each of the two takes as long as the repository is large.
            with ThreadPoolExecutor(1) as meanwhile:
                cleaning = meanwhile.submit(self._clean)
                touched = self._git("diff-files", "--name-only", "--ignore-submodules=dirty")
                cleaning.result()
            return not touched

        self._tidy = await anyio.to_thread.run_sync(scan)
        return self._tidy

    def _clean(self) -> None:
        keep = ["--exclude=/" + re.sub(r"([][*? \\])", r"\\\1", path) for path in self.label.setup_files]
        self._git("clean", "-ffdxq", *keep)

    async def snapshot(self) -> str:
        """Save the files under the holder's ref. If that fails, the files stay as they are."""
        work = self.label.work
        assert work, "the runner was rewriting these files"
        try:
            files = await self.write_tree()
        except (GitError, OSError) as error:
            raise Fault(f"The work could not be saved, so it is only in the worktree. {error}") from None
        if files != self.repo.tree(work):
            work = self.repo.snapshot(files, self.repo.parent(work), work)
        self.mark(work)
        return work

    async def write_tree(self, new_files: list[str] | None = None) -> str:
        """The tree that the files now make: with these new ones, or else all that git does not ignore.

        `git add` would run git inside nested repositories, under whatever config a model left there.
        """
        untracked = f"--untracked-files={'all' if new_files is None else 'no'}"
        entries = await self._status(untracked, "--ignore-submodules=dirty")
        while new_files is None and await self._unnest(entries):
            entries = await self._status(untracked, "--ignore-submodules=dirty")
        paths = [entry[3:].rstrip("/") for entry in entries if entry[1] != " "] + (new_files or [])
        for path in paths:
            if (file := self.path / path).is_file() and file.lstat().st_size > MAX_COMMITTED_BYTES:
                raise OSError(f"{path} is over {MAX_COMMITTED_BYTES:,} bytes; delete it or ignore it.")
        # Deletions go first, and by force: a file may have become a folder, or a folder a link.
        gone = [path for path in paths if self._is_gone(path)]
        kept = [path for path in paths if not self._is_gone(path) and not self._is_setup_file(path)]
        for flags, batch in ((["--force-remove"], gone), (["--add", "--remove", "--replace"], kept)):
            if batch:
                await self.git("update-index", *flags, "-z", "--stdin", stdin="\0".join(batch) + "\0")
        if self.label.setup_files:  # a command agent may have staged it
            flags = ["-rfq", "--cached", "--ignore-unmatch", "--pathspec-from-file=-", "--pathspec-file-nul"]
            await self.git(
                "rm", *flags, stdin="\0".join(f":(literal){path}" for path in self.label.setup_files)
            )
        self._indexed = await self.git("write-tree"), self._index_looks()
        return self._indexed[0]

    async def _unnest(self, entries: list[str]) -> bool:
        """Make plain files of a new repository that is no submodule. Git would record only its HEAD."""
        new = (entry[3:].rstrip("/") for entry in entries if entry[0] in "?A")
        nested = [
            p for p in new if os.path.lexists(self.path / p / ".git") and not (self.path / p).is_symlink()
        ]
        modules = self.path / ".gitmodules"
        declared = modules.read_text("utf-8", "replace") if nested and modules.is_file() else ""
        nested = [p for p in nested if f"path = {p}\n" not in declared and not self._is_setup_file(p)]
        for path in nested:
            (self.path / path / ".git").rename(self.scratch / f"nested-{uuid.uuid4().hex[:8]}.git")
            await self.git("update-index", "--force-remove", "--", path)
        return bool(nested)

    def left_out(self, paths: Iterable[str]) -> list[str]:
        there = (path for path in paths if os.path.isfile(self.path / path) and not self._is_setup_file(path))
        direct = (path for path in there if (self.path / path).parent.resolve() == (self.path / path).parent)
        return [path for path in direct if not self.repo.has(str(self.label.work), path)]

    async def unsaved(self) -> list[str]:
        """Where the files differ from their snapshot. It works whatever has become of the index."""
        index = self.scratch / "unsaved"
        await self.git("read-tree", str(self.label.work), index=index)
        listed = await self.git("ls-files", "-z", "--modified", "--others", "--exclude-standard", index=index)
        return [path for path in fields(listed) if not self._is_setup_file(path)]

    async def record_setup_files(self) -> bool:
        """Keep all that is untracked now. Returns whether tracked files were changed as well."""
        entries = await self._status("--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")
        # A leftover __pycache__ keeps a deleted package importable.
        found = [e[3:].rstrip("/") for e in entries if e[0] in "?!" and "__pycache__" not in e]
        if len(found) > MAX_SETUP_FILES:
            cause = f"Setup leaves over {MAX_SETUP_FILES} loose files, such as {found[0]}."
            raise RootrunError(cause, "List their folders in .gitignore.")
        self.label.setup_files = found
        return any(entry[1] not in " ?!" for entry in entries)

    async def _status(self, *flags: str) -> list[str]:
        return fields(
            await self.git("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", *flags)
        )

    def _index_looks(self) -> object:
        """Git replaces the file to change it."""
        with suppress(FileNotFoundError):
            found = (self.git_dir / "index").stat()
            return found.st_ino, found.st_mtime_ns, found.st_size
        return None

    def _is_gone(self, path: str) -> bool:
        file = self.path / path
        return not os.path.lexists(file) or file.parent.resolve() != file.parent

    def _is_setup_file(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{kept}/") for kept in self.label.setup_files)
