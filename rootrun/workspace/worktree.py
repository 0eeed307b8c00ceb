"""One git worktree: checking a snapshot out into it, and saving its files as a new snapshot."""

import copy
import filecmp
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from pathlib import Path

import anyio

from rootrun.base.files import replace_file
from rootrun.errors import Fault, RootrunError
from rootrun.git.config import hook_names, hooks_off, read_config
from rootrun.git.program import GitError, fields, git
from rootrun.git.repo import Repo
from rootrun.system.sandbox import private_trust
from rootrun.workspace.cleaning import Cleaner, is_within

MAX_SETUP_FILES = 2000
SMALL_INDEX_BYTES = 100_000  # about 1,000 files
MAX_COMMITTED_BYTES = 500_000_000


@dataclass
class Label:
    """What a worktree is for. It is kept in the worktree's own git folder, so it survives the drain."""

    graph: str
    holder: str | None = None  # the ref that keeps the work of the node that is using it
    work: str | None = None  # the snapshot that the files are based on; None while the runner rewrites them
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
        self.private = path.with_suffix(".private")  # stand-ins for the user's git folder and lists of trust
        self.label = label
        self.slot = 0  # its ROOTRUN_SLOT, once the pool has given it out
        self.cleaner = Cleaner(path, git_dir, self._git)
        self.set_up: tuple[str, object] | None = None  # the snapshot that `setup` passed on, and its output
        self.hook_opens_dot_git = False  # the hook needs `.git` to be a folder
        self.tried_cold = False  # the hook has been run without its caches, to see if they made it fail
        self.git_dir = git_dir
        self.scratch_is_stale = False  # the scratch folder still has the previous holder's files
        self._checked_out = label.work or ""  # the snapshot that was last checked out
        self._index: Path | None = None  # set only in the copy that `preview` works with
        self._written = ""  # the label as it was last written to disk
        self._indexed: tuple[str, object] = "", None  # the tree in the index, and the index's stamp then
        self._is_clean = False  # the files matched the index, none was untracked, and nothing has run since

    def exists(self) -> bool:
        return (self.path / ".git").exists()

    def mark(self, work: str | None) -> None:
        """Record which snapshot the files are based on, and keep it under the holder's ref."""
        if work and self.label.holder:
            self.repo.set_ref(self.label.holder, work)
        self.label.work = work
        if (text := self.label.to_json()) != self._written:
            replace_file(self.git_dir / "rootrun.json", text.encode())
            self._written = text

    def clear_stale_scratch(self) -> None:
        if self.scratch_is_stale:
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir(exist_ok=True)
            self.scratch_is_stale = False

    @cached_property
    def trust(self) -> dict[Path, Path]:
        return private_trust(self.private / "trust")

    @property
    def head(self) -> str:
        """A commit, even if a person or a command agent has switched the worktree to a branch."""
        head = (self.git_dir / "HEAD").read_text().strip()
        return str(self.repo.ref(head[5:])) if head.startswith("ref: ") else head

    def set_head(self, commit: str) -> None:
        if (self.git_dir / "HEAD").read_bytes().strip() != commit.encode():
            replace_file(self.git_dir / "HEAD", f"{commit}\n".encode())

    def point_at(self, git_dir: Path, as_link: bool = False) -> None:
        """Choose the git folder that commands run in the worktree will find."""
        draft, text = self.scratch / "dot-git", b"gitdir: %s\n" % bytes(git_dir)
        with suppress(OSError):
            if (self.path / ".git").is_file() and (self.path / ".git").read_bytes() == text:
                return
        draft.unlink(missing_ok=True)
        if as_link:
            draft.symlink_to(git_dir)
        else:
            _write_by_link(draft, text, self.private / f"dot-git-{git_dir.name}")
        shutil.rmtree(self.path / ".git", ignore_errors=True)  # if an agent made it a repository of its own
        draft.replace(self.path / ".git")

    async def git(self, *args: str, stdin: str = "", index: Path | None = None) -> str:
        """Run git on the real git folder, wherever `.git` points. It finishes even if it is cancelled."""
        return await anyio.to_thread.run_sync(lambda: self._git(*args, stdin=stdin, index=index))

    def _git(self, *args: str, stdin: str = "", index: Path | None = None, check: bool = True) -> str:
        env = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.path)}
        env |= {"GIT_INDEX_FILE": str(index or self._index)} if index or self._index else {}
        return git(self.path, *args, stdin=stdin, env=env, check=check, options=self._hooks_off)

    @cached_property
    def _hooks_off(self) -> list[str]:
        return hooks_off(hook_names(read_config(self.path, self.git_dir)))

    async def check_out(self, work: str) -> None:
        """Check a snapshot out, with HEAD at its parent. Only `setup_files` and caches stay beside it."""
        setup_files, self._checked_out = self.label.setup_files, work
        self.label.setup_files = [path for path in setup_files if not self.repo.has(work, path)]
        self.mark(None)
        self.set_head(self.repo.parent(work))
        (old, stamp), new = self._indexed, self.repo.tree(work)
        known = stamp == self._index_stamp() and setup_files == self.label.setup_files
        done = known and old == new and (self._is_clean or await self.clean_and_compare())
        # The fast path is skipped with submodules, because a removed submodule leaves its files behind.
        if not done and known and self._is_clean and not (self.path / ".gitmodules").exists():
            with suppress(GitError):
                await self.git("read-tree", "-u", "-m", old, work)  # looks only at the files that differ
                if self.cleaner.has_caches:  # one may be all that is left of a deleted folder
                    await anyio.to_thread.run_sync(self._clean)
                done = True
        self._is_clean = False
        if not done:
            await self.git("read-tree", "-u", "--reset", work)
            await anyio.to_thread.run_sync(self._clean)
        self._indexed = new, self._index_stamp()

    async def clean_and_compare(self) -> bool:
        """Delete untracked files. Returns True if no tracked file was touched since it was indexed."""

        def scan() -> bool:
            if (self.git_dir / "index").stat().st_size < SMALL_INDEX_BYTES:
                entries = fields(self._git("ls-files", "-z", "-t", "--others", "--directory", "--modified"))
                self._clean([entry[2:] for entry in entries if entry[0] == "?"])
                return all(entry[0] == "?" for entry in entries)
            # Both searches take time in proportion to the repository's size, so here they run in parallel.
            with ThreadPoolExecutor(1) as background:
                cleaning = background.submit(self._clean)
                touched = self._git("diff-files", "--name-only", "--ignore-submodules=dirty")
                cleaning.result()
            return not touched

        self._is_clean = await anyio.to_thread.run_sync(scan)
        return self._is_clean

    def _clean(self, listed: list[str] | None = None, caches: bool = True) -> None:
        self.cleaner.clean(self.label.setup_files, listed, caches)

    async def delete_setup_files(self, keep: Iterable[str], caches: bool = True) -> None:
        """Delete every untracked file but those in `keep`, and by default the caches."""
        self.label.setup_files = list(keep)
        await anyio.to_thread.run_sync(self._clean, None, caches)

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

    def preview(self) -> str | None:
        """The snapshot that saving would make now. No file, index or ref is changed, so it needs no lock."""
        if not (work := self.label.work):
            return None
        with tempfile.TemporaryDirectory() as folder:
            twin = copy.copy(self)
            twin.scratch, twin._index = Path(folder), Path(folder, "index")
            try:
                shutil.copy2(self.git_dir / "index", twin._index)
                files = twin._write_tree(None, twin._look_inside)
            except (GitError, OSError) as error:
                raise RootrunError(f"The edits in {self.path} cannot be read. {error}") from None
        return work if files == self.repo.tree(work) else self.repo.edited(work, files)

    async def write_tree(self, new_files: list[str] | None = None) -> str:
        """Write the files as a tree, with these new files, or by default all that git does not ignore."""
        files = await anyio.to_thread.run_sync(self._write_tree, new_files, self._flatten)
        self._indexed = files, self._index_stamp()
        return files

    def _write_tree(self, new_files: list[str] | None, open_nested: Callable[[str], None]) -> str:
        """This avoids `git add`, which would run git in nested repositories, under a config from a model."""
        untracked = f"--untracked-files={'all' if new_files is None else 'no'}"
        entries = self._status(untracked, "--ignore-submodules=dirty")
        while new_files is None and (nested := self._nested_repositories(entries)):
            for path in nested:
                self._git("update-index", "--force-remove", "--", path)
                open_nested(path)
            entries = self._status(untracked, "--ignore-submodules=dirty")
        untouched = self._only_line_ends(entries)
        paths = [e[3:].rstrip("/") for e in entries if e[1] != " " and e not in untouched] + (new_files or [])
        for path in paths:
            if (file := self.path / path).is_file() and file.lstat().st_size > MAX_COMMITTED_BYTES:
                raise OSError(f"{path} is over {MAX_COMMITTED_BYTES:,} bytes; delete it or ignore it.")
        # Deletions go first, and by force: a file may have become a folder, or a folder a link.
        gone = [path for path in paths if self._is_gone(path)]
        kept = [path for path in paths if not self._is_gone(path) and not self._is_setup_file(path)]
        for flags, batch in ((["--force-remove"], gone), (["--add", "--remove", "--replace"], kept)):
            if batch:
                self._git("update-index", *flags, "-z", "--stdin", stdin="\0".join(batch) + "\0")
        if self.label.setup_files:  # a command agent may have staged them
            flags = ["-rfq", "--cached", "--ignore-unmatch", "--pathspec-from-file=-", "--pathspec-file-nul"]
            pathspecs = "\0".join(f":(literal){path}" for path in self.label.setup_files)
            self._git("rm", *flags, stdin=pathspecs)
        return self._git("write-tree")

    def _only_line_ends(self, entries: list[str]) -> set[str]:
        """A file that was committed with CRLF before it got an `eol` rule looks changed once checked out."""
        found = set()
        for entry in (entry for entry in entries if entry.startswith(" M")):
            had_crlf, file = self.repo.search(self._checked_out, entry[3:], "\r\n"), self.path / entry[3:]
            if had_crlf and file.is_file() and not file.is_symlink():
                fresh = self.scratch / "fresh"
                self._git("checkout-index", "--force", f"--prefix={fresh}/", "--", entry[3:])
                modes = {path.stat().st_mode & 0o100 for path in (file, fresh / entry[3:])}
                if len(modes) == 1 and filecmp.cmp(file, fresh / entry[3:], shallow=False):
                    found.add(entry)
                shutil.rmtree(fresh)
        return found

    def _nested_repositories(self, entries: list[str]) -> list[str]:
        """The new repositories that are not submodules. Git would store only their HEAD."""
        new = (entry[3:].rstrip("/") for entry in entries if entry[0] in "?A")
        nested = [p for p in new if os.path.lexists(self.path / p / ".git")]
        nested = [p for p in nested if not (self.path / p).is_symlink()]
        modules = self.path / ".gitmodules"
        declared = modules.read_text("utf-8", "replace") if nested and modules.is_file() else ""
        return [p for p in nested if f"path = {p}\n" not in declared and not self._is_setup_file(p)]

    def _flatten(self, nested: str) -> None:
        (self.path / nested / ".git").rename(self.scratch / f"nested-{uuid.uuid4().hex[:8]}.git")

    def _look_inside(self, nested: str) -> None:
        """Git lists the files of any folder that the index has an entry in. This entry counts as deleted."""
        empty = self._git("hash-object", "--stdin")
        self._git("update-index", "--add", "--cacheinfo", "100644", empty, f"{nested}/{uuid.uuid4().hex}")

    def left_out(self, paths: Iterable[str]) -> list[str]:
        there = (path for path in paths if os.path.isfile(self.path / path) and not self._is_setup_file(path))
        direct = (path for path in there if (self.path / path).parent.resolve() == (self.path / path).parent)
        return [path for path in direct if not self.repo.has(str(self.label.work), path)]

    async def unsaved(self) -> list[str]:
        """The paths that differ from the snapshot. This uses its own index, in case the real one is bad."""
        index = self.scratch / "unsaved"
        await self.git("read-tree", str(self.label.work), index=index)
        listed = await self.git("ls-files", "-z", "--modified", "--others", "--exclude-standard", index=index)
        return [path for path in fields(listed) if not self._is_setup_file(path)]

    async def record_setup_files(self) -> bool:
        """Record all untracked files as setup files. Returns whether tracked files were changed as well."""
        flags = "--untracked-files=all", "--ignored=matching", "--ignore-submodules=all"
        entries = await anyio.to_thread.run_sync(self._status, *flags)
        # A leftover __pycache__ keeps a deleted package importable.
        found = [e[3:].rstrip("/") for e in entries if e[0] in "?!" and "__pycache__" not in e]
        # A folder that ignores itself, as a virtual environment does, is listed file by file.
        whole = {os.path.dirname(path) for path in found if path.endswith("/.gitignore")}
        whole = {folder for folder in whole if not self.repo.has(self._checked_out, folder)}
        found = [path for path in found if not is_within(path, whole)] + sorted(whole)
        if len(found) > MAX_SETUP_FILES:
            cause = f"`setup` leaves over {MAX_SETUP_FILES} untracked files, such as {found[0]}."
            raise RootrunError(cause, "List their folders in .gitignore.")
        self.label.setup_files = found
        return any(entry[1] not in " ?!" for entry in entries)

    def _status(self, *flags: str) -> list[str]:
        command = ("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames")
        return fields(self._git(*command, *flags))

    def _index_stamp(self) -> object:
        """A value that changes whenever the index does, since git replaces the file to change it."""
        with suppress(FileNotFoundError):
            found = (self.git_dir / "index").stat()
            return found.st_ino, found.st_mtime_ns, found.st_size
        return None

    def _is_gone(self, path: str) -> bool:
        file = self.path / path
        return not os.path.lexists(file) or file.parent.resolve() != file.parent

    def _is_setup_file(self, path: str) -> bool:
        return is_within(path, self.label.setup_files)


def _write_by_link(file: Path, text: bytes, original: Path) -> None:
    """ext4 flushes a new file when it replaces another, which a link to an old one avoids."""
    try:
        if not original.is_file() or original.read_bytes() != text:
            original.unlink(missing_ok=True)
            original.write_bytes(text)
        file.hardlink_to(original)
    except OSError:  # the file system has no hard links
        file.write_bytes(text)
