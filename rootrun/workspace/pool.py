"""The pool of worktrees that a graph's nodes take turns to use. They are kept outside the user's checkout."""

import hashlib
import itertools
import os
import shutil
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

import platformdirs

from rootrun.base.files import replace_file
from rootrun.base.text import slug
from rootrun.errors import Fault, RootrunError
from rootrun.git.repo import Repo
from rootrun.workspace import slots
from rootrun.workspace.git_state import copy_worktree_config, link_tool_folders
from rootrun.workspace.worktree import Label, Worktree

_OWNER = "owner"  # names the real git folder, even while `.git` points at the private one


class Pool:
    """One graph's worktrees. Only the holder of that graph's drain lock may use it."""

    def __init__(self, repo: Repo, graph: str, folder: Path | None = None) -> None:
        self.repo = repo
        self.graph = graph
        self.home = home()
        self.slots = slots.folder_of(repo)
        digest = hashlib.sha256(bytes(repo.git_dir)).hexdigest()[:8]
        self.folder = folder or self.home / f"{slug(repo.root.name.lower())}-{digest}" / slug(graph)
        self.worktrees = [tree for tree in registered(repo) if tree.label.graph == graph]
        self._free = [t for t in self.worktrees if not t.label.holder and t.path.parent == self.folder]

    def remove_stale_locks(self) -> None:
        """Git leaves lock files when it is killed. Call this only when rootrun has no git running."""
        for tree in self.worktrees:
            for lock in tree.git_dir.glob("*.lock"):
                lock.unlink(missing_ok=True)

    def given_to(self, holder: str) -> list[Worktree]:
        """Includes a worktree that has vanished. Its path stays reserved, since a person may have read it."""
        return [tree for tree in self.worktrees if tree.label.holder == holder]

    def held_by(self, holder: str) -> Worktree | None:
        return next(filter(Worktree.exists, self.given_to(holder)), None)

    def take(self, holder: str, commit: str) -> Worktree:
        """The holder's own worktree if it has had one, or else a free one, with leftover files."""
        tree = self.held_by(holder) or self._add_again(holder, commit)
        while not tree or not tree.exists():
            tree = self._free.pop() if self._free else self._add(self._unused_path(), commit)
        if tree.label.holder != holder:
            tree.label.holder = holder
            tree.mark(None)
            tree.scratch_is_stale = True
        (tree.git_dir / "locked").touch()  # or `git worktree prune` would forget it, if its folder vanished
        tree.slot = tree.slot or slots.claim(self.slots, tree)
        tree.scratch.mkdir(exist_ok=True)
        tree.private.mkdir(0o700, exist_ok=True)  # the config may hold credentials
        if _owner(tree.private / _OWNER) != tree.git_dir:
            replace_file(tree.private / _OWNER, bytes(tree.git_dir))
        link_tool_folders(tree.git_dir)
        tree.point_at(tree.git_dir)  # a killed drain may have left it on the private git folder
        return tree

    def release(self, tree: Worktree) -> None:
        if not tree.exists():
            return self.remove(tree)
        tree.label.holder = None
        tree.mark(None)
        (tree.git_dir / "locked").unlink(missing_ok=True)
        self._free.append(tree)

    async def save(self, holder: str) -> None:
        """Save any edits in the holder's worktree, such as a person's, under its ref."""
        if (tree := self.held_by(holder)) and tree.label.work:
            try:
                await tree.snapshot()
            except Fault as fault:
                raise RootrunError(f"{tree.path}: {fault}") from None

    async def save_and_release(self, holders: Container[str] | None = None) -> None:
        """Return the worktrees of these holders to the pool, or by default all worktrees."""
        for tree in list(self.worktrees):
            if (holder := tree.label.holder) and (holders is None or holder in holders):
                await self.save(holder)
                self.release(tree)

    def remove(self, tree: Worktree) -> None:
        tree.label.holder = None
        with suppress(FileNotFoundError):  # git may have pruned it
            tree.mark(None)  # first, so that half-deleted files are never taken for work
        files = [] if _belongs_to_another_repository(tree) else [tree.path, tree.scratch, tree.private]
        for folder in (*files, tree.git_dir):
            shutil.rmtree(folder, ignore_errors=True)
        self.worktrees.remove(tree)
        self._free = [other for other in self._free if other is not tree]

    def remove_all(self) -> None:
        for tree in list(self.worktrees):
            self.remove(tree)
        for entry in list(self.folder.glob("*")):
            if not _is_a_worktree(self.folder / entry.stem):
                shutil.rmtree(entry, ignore_errors=True)
        with suppress(OSError):
            self.folder.rmdir()

    def _add_again(self, holder: str, commit: str) -> Worktree | None:
        """Replace the holder's vanished worktree at the same path, if that is still this pool's to use."""
        for lost in self.given_to(holder):
            self.remove(lost)
            if lost.path.parent == self.folder and not _is_a_worktree(lost.path):
                return self._add(lost.path, commit)
        return None

    def _unused_path(self) -> Path:
        for lost in [tree for tree in self.worktrees if not tree.exists() and not tree.label.holder]:
            self.remove(lost)
        used = {tree.path for tree in self.worktrees}
        paths = (self.folder / str(number) for number in itertools.count(1))
        return next(path for path in paths if path not in used and not _is_a_worktree(path))

    def _add(self, path: Path, commit: str) -> Worktree:
        shutil.rmtree(path, ignore_errors=True)
        # This writes the files of gitrepository-layout(5) directly. `git worktree add` is slower, races with
        # itself, and could be killed before the label is written.
        name = f"rootrun-{hashlib.sha256(bytes(path)).hexdigest()[:10]}"
        git_dir, draft = self.repo.git_dir / "worktrees" / name, self.repo.folder / name
        for folder in (git_dir, draft):
            shutil.rmtree(folder, ignore_errors=True)
        for folder in (path, draft, git_dir.parent):
            folder.mkdir(parents=True, exist_ok=True)
        (draft / "gitdir").write_bytes(bytes(path / ".git") + b"\n")
        (draft / "HEAD").write_text(f"{commit}\n")
        (draft / "commondir").write_text("../..\n")
        copy_worktree_config(self.repo, draft)
        (draft / "rootrun.json").write_text(f"{Label(self.graph).to_json()}\n")
        tree = Worktree(self.repo, path, draft.rename(git_dir), Label(self.graph))
        self.worktrees.append(tree)
        # This comes last, since a worktree that no repository lists is never removed.
        (path / ".git").write_bytes(b"gitdir: %s\n" % bytes(git_dir))
        return tree


def home() -> Path:
    folder = os.environ.get("ROOTRUN_HOME") or platformdirs.user_cache_dir("rootrun")
    return Path(folder).expanduser().resolve()


def registered(repo: Repo) -> list[Worktree]:
    """Every worktree of rootrun's in this repository, wherever ROOTRUN_HOME pointed when it was made."""
    found = []
    for file in sorted(repo.git_dir.glob("worktrees/*/rootrun.json")):
        git_dir = file.parent
        dot_git = git_dir / (git_dir / "gitdir").read_text().removesuffix("\n")
        found.append(Worktree(repo, dot_git.parent.resolve(), git_dir, Label.from_json(file.read_text())))
    return [tree for tree in found if not _belongs_to_another_repository(tree)]


def _is_a_worktree(path: Path) -> bool:
    """One that the pool does not list may belong to a repository that has moved away from this one's path."""
    return os.path.lexists(path / ".git")


def _belongs_to_another_repository(tree: Worktree) -> bool:
    """A copied repository still lists the original's worktrees. A repository that was moved may keep them."""
    for owner in filter(None, map(_owner, (tree.path / ".git", tree.private / _OWNER))):
        with suppress(OSError):
            if (owner / "rootrun.json").exists():
                return not (tree.git_dir.exists() and owner.samefile(tree.git_dir))
    return False


def _owner(file: Path) -> Path | None:
    with suppress(OSError):
        return Path(os.fsdecode(file.read_bytes()).removeprefix("gitdir: ").removesuffix("\n"))
    return None
