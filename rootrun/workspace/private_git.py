"""A private git folder, which is all that the hook, `setup` and a model's shell see of the repository.

Worktrees share their config, hooks, refs and stash with the user's checkout. The private folder borrows
the objects and copies the rest, so `git stash`, `git config` and `pre-commit install` work and harm nothing.
It also means that the runner's own git never reads an index or config that a model could have written.

It is laid out as a repository with one linked worktree, which is on the run's branch.
"""

import os
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from rootrun.git.config import Setting, hook_names, last_values, read_config, write_config
from rootrun.git.program import SETTINGS, fields
from rootrun.git.repo import Repo
from rootrun.workspace.git_state import (
    config_on_branch,
    copy_refs,
    copy_tool_files,
    inheritable,
    link_tool_folders,
)
from rootrun.workspace.worktree import Worktree


@dataclass(frozen=True)
class Template:
    """Every private git folder of a drain starts as a copy of this one."""

    common_dir: Path
    branch: str
    hook_names: list[str]  # of the hooks in git's config
    untracked: dict[str, Path]  # what lies beside the user's git folder, by name

    @property
    def git_dir(self) -> Path:
        return self.common_dir / "worktrees" / "template"


def make_template(repo: Repo, folder: Path, branch: str) -> Template:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(0o700, parents=True)  # the config may hold credentials
    own = read_config(repo.root)
    conditional = any(setting.key.startswith("includeif.") for setting in own)
    settings = config_on_branch(repo, branch) if conditional else own
    head, beside = repo.resolve("HEAD"), set(repo.git_dir.parent.iterdir()) - {repo.git_dir}
    untracked = {path.name: path for path in beside if not (head and repo.has(head, path.name))}
    # Codex's sandbox would take these characters for a pattern.
    common = folder.joinpath(*(re.sub(r"[][*?/]", "_", name) for name in repo.git_dir.parts[-2:]))
    template = Template(common, branch, hook_names([*own, *settings]), untracked)
    for made in (common / "objects/info", common / "refs", common / "hooks", template.git_dir):
        made.mkdir(parents=True)
    (common / "objects/info/alternates").write_bytes(bytes(repo.git_dir / "objects"))
    shutil.copyfile(repo.git_dir / "HEAD", common / "HEAD")
    copy_tool_files(repo.git_dir, common)
    copy_refs(repo, common)
    (template.git_dir / "HEAD").write_bytes(os.fsencode(f"ref: refs/heads/{branch}\n"))
    (template.git_dir / "commondir").write_text("../..\n")
    link_tool_folders(template.git_dir)
    (template.git_dir / "hooks").symlink_to("../../hooks")  # as a hook finds it in the main checkout

    overrides = _overrides(last_values(own)).items()
    write_config(common / "config", local := [*inheritable(settings, "local"), *overrides])
    if of_worktree := inheritable(settings, "worktree"):
        write_config(template.git_dir / "config.worktree", [*of_worktree, *overrides])
    if conditional:
        unseen = _unseen(settings, read_config(repo.root, template.git_dir))
        write_config(common / "config", [*unseen, *local])
    return template


def _overrides(own: dict[str, str]) -> dict[str, str]:
    # The hook is shown the identity that the commit will land with.
    values: dict[str, str] = {key: own[key] for key in ("user.name", "user.email") if key in own}
    if own.get("core.hookspath", "").startswith(("/", "~")):
        values["core.hooksPath"] = os.devnull  # or an installer would write to the user's folder
    return values | SETTINGS | {"core.bare": "false", "commit.gpgsign": "false"}


def _unseen(real: list[Setting], private: list[Setting]) -> list[tuple[str, str]]:
    """The global settings that `includeIf "gitdir:..."` applies only where the real repository is."""
    wanted, seen = (inheritable(settings, "system", "global") for settings in (real, private))

    def values(key: str, pairs: list[tuple[str, str]]) -> list[str]:
        return [value for name, value in pairs if name == key]

    return [(key, value) for key, value in wanted if values(key, wanted) != values(key, seen)]


class PrivateGit:
    def __init__(self, tree: Worktree, template: Template) -> None:
        self.tree = tree
        self.template = template
        self.common_dir = tree.private.joinpath("git", *template.common_dir.parts[-2:])
        self.git_dir = self._linked_git_dir = self.common_dir / "worktrees" / tree.path.name
        self._users = 0

    def discard(self) -> None:
        shutil.rmtree(self.common_dir, ignore_errors=True)
        self.git_dir = self._linked_git_dir

    def start_as_main_checkout(self) -> None:
        """For `setup`, until the next `discard`: `prek install` refuses to run in a linked worktree."""
        self.discard()
        self._create()
        for file in (file for file in self.git_dir.iterdir() if file.is_file() and file.name != "commondir"):
            file.replace(self.common_dir / file.name)
        shutil.rmtree(self.git_dir.parent)
        self.git_dir = self.common_dir

    @asynccontextmanager
    async def in_place(self, as_link: bool = False) -> AsyncIterator[None]:
        """Point the worktree at this folder. It is kept until `discard`, so a model can stage or stash."""
        self._put_in_place(as_link)  # a thread would spend longer waiting for the interpreter than working
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            if not self._users:  # replacing `.git` would undo its read-only mount in a running sandbox
                self.tree.point_at(self.tree.git_dir)

    def _put_in_place(self, as_link: bool) -> None:
        if not (self.git_dir / "gitdir").exists():
            self.discard()
            self._create()
        self.tree.point_at(self.git_dir, as_link)

    def _create(self) -> None:
        _copy_folder(self.template.common_dir, self.common_dir)
        self._link_main_checkout()
        self.git_dir.with_name(self.template.git_dir.name).rename(self.git_dir)
        shutil.copy2(self.tree.git_dir / "index", self.git_dir / "index")
        (self.common_dir / "index").symlink_to(f"worktrees/{self.git_dir.name}/index")
        branch = self.common_dir / "refs/heads" / self.template.branch
        branch.parent.mkdir(parents=True, exist_ok=True)
        branch.write_text(f"{self.tree.head}\n")
        (self.git_dir / "gitdir").write_bytes(bytes(self.tree.path / ".git") + b"\n")

    def _link_main_checkout(self) -> None:
        """Hooks take the folder above the common one for the root, as in `.../.git/../.venv/bin/lint`.

        There they find the node's files, so that they check those, and the user's untracked ones.
        """
        folder, borrowed = self.common_dir.parent, self.template.untracked
        own = set(os.listdir(self.tree.path)) - {".git", self.common_dir.name}
        linked = {entry.name: entry for entry in os.scandir(folder) if entry.name != self.common_dir.name}
        worktree = os.path.relpath(self.tree.path, folder)  # a short link needs no block on disk

        def target(name: str) -> Path:
            return Path(worktree, name) if name in own else borrowed[name]

        wanted = own | borrowed.keys()
        # Without a sandbox, a formatter that is run there can replace a link with a file.
        files = {name for name, entry in linked.items() if not entry.is_symlink()}
        both = (linked.keys() - files) & borrowed.keys()
        moved = files | {name for name in both if (folder / name).readlink() != target(name)}
        for name in (linked.keys() - wanted) | moved:
            shutil.rmtree(folder / name, ignore_errors=True)
            (folder / name).unlink(missing_ok=True)
        for name in (wanted - linked.keys()) | (moved & wanted):
            (folder / name).symlink_to(target(name))

    async def staged_since(self, work: str) -> list[str]:
        """The new files that have been staged in the private index."""
        args = ("diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", work)
        return fields(await self.tree.git(*args, index=self.git_dir / "index"))


def _copy_folder(source: Path | str, target: Path | str) -> None:
    """This runs for every commit, and shutil.copytree spends most of its time on dates and attributes."""
    os.makedirs(target)
    for entry in list(os.scandir(source)):
        if entry.is_dir(follow_symlinks=False):
            _copy_folder(entry.path, f"{target}/{entry.name}")
        else:
            shutil.copy(entry.path, f"{target}/{entry.name}", follow_symlinks=False)
