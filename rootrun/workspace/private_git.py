"""A private git folder, which is all that the hook, `setup` and a model's shell see of the repository.

Worktrees share their config, hooks, refs and stash with the user's checkout. The private folder borrows
the objects and copies the rest, so `git stash`, `git config` and `pre-commit install` work and harm nothing.
It also means that the runner's own git never reads an index or config that a model could have written.
"""

import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from rootrun.git.program import SETTINGS, fields, git
from rootrun.git.repo import Repo, packed, write_config
from rootrun.workspace.worktree import Worktree


def make_template(repo: Repo, folder: Path) -> Path:
    """Every private git folder of a drain starts as a copy of this one."""
    shutil.rmtree(folder, ignore_errors=True)
    for name in ("objects/info", "refs", "hooks", "info"):
        (folder / name).mkdir(parents=True)
    (folder / "objects/info/alternates").write_bytes(bytes(repo.git_dir / "objects"))
    for name in ("info/exclude", "info/attributes", "shallow"):
        if (repo.git_dir / name).exists():
            shutil.copyfile(repo.git_dir / name, folder / name)
    (folder / "packed-refs").write_bytes(packed(repo.public_refs()))

    config = SETTINGS | {"core.bare": "false", "commit.gpgsign": "false", "core.logAllRefUpdates": "false"}
    # An identity may come from a section that is included only for the checkout's own path.
    config |= {key: git(repo.root, "config", key, check=False) for key in ("user.name", "user.email")}
    if git(repo.root, "config", "--path", "core.hooksPath", hooks=True, check=False).startswith("/"):
        config["core.hooksPath"] = os.devnull  # or an installer would write to the user's folder
    write_config(folder / "overrides", {key: value for key, value in config.items() if value})
    for included in (repo.git_dir / "config", folder / "overrides"):
        git(repo.root, "config", "--file", str(folder / "config"), "--add", "include.path", str(included))
    return folder


class PrivateGit:
    def __init__(self, tree: Worktree, template: Path) -> None:
        self.path = tree.scratch / "git"
        self.tree = tree
        self._template = template

    def discard(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    @asynccontextmanager
    async def in_place(self) -> AsyncIterator[None]:
        """Point the worktree at this folder. It is kept until `discard`, so a model can stage or stash."""
        await anyio.to_thread.run_sync(self._put_in_place)
        try:
            yield
        finally:
            self.tree.point_at(self.tree.git_dir)

    def _put_in_place(self) -> None:
        if not (self.path / "HEAD").exists():
            self.discard()
            shutil.copytree(self._template, self.path, copy_function=shutil.copyfile)
            for name in ("index", "HEAD"):
                shutil.copy2(self.tree.git_dir / name, self.path / name)
        self.tree.point_at(self.path)

    async def staged_since(self, work: str) -> list[str]:
        """The new files that have been staged in the private index."""
        args = ("diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", work)
        return fields(await self.tree.git(*args, index=self.path / "index"))
