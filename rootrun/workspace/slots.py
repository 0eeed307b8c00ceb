"""ROOTRUN_SLOT: a number that no other worktree of the repository has, whichever run it belongs to."""

import itertools
import os
from pathlib import Path

from rootrun.git.repo import Repo
from rootrun.system.locks import locked
from rootrun.workspace.worktree import Worktree


def folder_of(repo: Repo) -> Path:
    return repo.folder / "slots"


def claim(folder: Path, tree: Worktree) -> int:
    """The worktree's slot. It is a link in `folder` to its git folder, so it is free once that has gone."""
    # The lock is the folder's own, because a cluster's workers claim slots from other clones.
    with locked(folder / "lock"):
        # A relative link still holds after the repository has been moved.
        target = Path(os.path.relpath(tree.git_dir.resolve(), folder.resolve()))
        links = [link for link in folder.iterdir() if link.name.isdigit()]
        if own := next((link for link in links if link.readlink() == target), None):
            return int(own.name)
        # Earlier versions used the folder's number, which a worktree keeps if it can.
        wanted = itertools.chain([tree.path.name], map(str, itertools.count(1)))
        link = next(folder / name for name in wanted if name.isdigit() and not (folder / name).exists())
        link.unlink(missing_ok=True)
        link.symlink_to(target)
        return int(link.name)
