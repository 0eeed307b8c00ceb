"""The pool of worktrees that a graph's nodes take turns to use. They are kept outside the user's checkout."""

import hashlib
import itertools
import os
import shutil
from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path

import platformdirs

from rootrun.base.text import slug
from rootrun.errors import Fault, RootrunError
from rootrun.git.repo import Repo
from rootrun.workspace.git_state import copy_worktree_config, link_tool_folders
from rootrun.workspace.worktree import Label, Worktree


class Pool:
    """One graph's worktrees. Only the holder of that graph's drain lock may use it."""

    def __init__(
        self, repo: Repo, graph: str, folder: Path | None = None, claim: Callable[[int], bool] | None = None
    ) -> None:
        """`claim` says whether a worktree may have this number, which becomes its ROOTRUN_SLOT."""
        self._claim = claim or (lambda number: True)
        self.repo = repo
        self.graph = graph
        self.home = home()
        digest = hashlib.sha256(bytes(repo.git_dir)).hexdigest()[:8]
        self.folder = folder or self.home / f"{slug(repo.root.name.lower())}-{digest}" / slug(graph)
        self.worktrees = [tree for tree in registered(repo) if tree.label.graph == graph]
        self._free = [t for t in self.worktrees if not t.label.holder and t.path.parent == self.folder]

    def remove_stale_locks(self) -> None:
        """Git leaves lock files when it is killed. Call this only when rootrun has no git running."""
        for tree in self.worktrees:
            for lock in tree.git_dir.glob("*.lock"):
                lock.unlink(missing_ok=True)

    def held_by(self, holder: str) -> Worktree | None:
        return next((t for t in self.worktrees if t.label.holder == holder and t.exists()), None)

    def take(self, holder: str, commit: str) -> Worktree:
        """The holder's own worktree if it still has one, or else a free one, with leftover files."""
        tree = self.held_by(holder)
        while not tree or not tree.exists():
            tree = self._free.pop() if self._free else self._add(commit)
        if tree.label.holder != holder:
            tree.label.holder = holder
            tree.mark(None)
            tree.scratch_is_stale = True
        tree.scratch.mkdir(exist_ok=True)
        tree.private.mkdir(0o700, exist_ok=True)  # the config may hold credentials
        link_tool_folders(tree.git_dir)
        tree.point_at(tree.git_dir)  # a killed drain may have left it on the private git folder
        return tree

    def release(self, tree: Worktree) -> None:
        tree.label.holder = None
        if tree.exists():
            tree.mark(None)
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
        tree.mark(None)  # first, so that half-deleted files are never taken for work
        for folder in (tree.path, tree.scratch, tree.private, tree.git_dir):
            shutil.rmtree(folder, ignore_errors=True)
        self.worktrees.remove(tree)

    def remove_all(self) -> None:
        for tree in list(self.worktrees):
            self.remove(tree)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _add(self, commit: str) -> Worktree:
        for lost in [tree for tree in self.worktrees if not tree.exists()]:
            self.remove(lost)
        self._free = [tree for tree in self._free if tree in self.worktrees]
        used = {tree.path for tree in self.worktrees}
        number = next(n for n in itertools.count(1) if self.folder / str(n) not in used and self._claim(n))
        path = self.folder / str(number)
        shutil.rmtree(path, ignore_errors=True)
        # This writes the files of gitrepository-layout(5) directly. `git worktree add` is slower, races with
        # itself, and could be killed before the label is written.
        name = f"rootrun-{hashlib.sha256(bytes(path)).hexdigest()[:10]}"
        git_dir, draft = self.repo.git_dir / "worktrees" / name, self.repo.folder / name
        for folder in (git_dir, draft):
            shutil.rmtree(folder, ignore_errors=True)
        for folder in (path, draft, git_dir.parent):
            folder.mkdir(parents=True, exist_ok=True)
        (path / ".git").write_bytes(b"gitdir: %s\n" % bytes(git_dir))
        (draft / "gitdir").write_bytes(bytes(path / ".git") + b"\n")
        (draft / "HEAD").write_text(f"{commit}\n")
        (draft / "commondir").write_text("../..\n")
        copy_worktree_config(self.repo, draft)
        (draft / "rootrun.json").write_text(f"{Label(self.graph).to_json()}\n")
        tree = Worktree(self.repo, path, draft.rename(git_dir), Label(self.graph))
        self.worktrees.append(tree)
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
        if not _belongs_to_another_repository(dot_git, git_dir):
            found.append(Worktree(repo, dot_git.parent.resolve(), git_dir, Label.from_json(file.read_text())))
    return found


def _belongs_to_another_repository(dot_git: Path, git_dir: Path) -> bool:
    """A copied repository still lists the original's worktrees. A repository that was moved may keep them."""
    with suppress(OSError):
        owner = Path(os.fsdecode(dot_git.read_bytes()).removeprefix("gitdir: ").removesuffix("\n"))
        return (owner / "rootrun.json").exists() and not owner.samefile(git_dir)
    return False
