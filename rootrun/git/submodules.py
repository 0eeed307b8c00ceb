"""Fills a worktree's submodules from the user's checkout, without changing it or using the network."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from rootrun.git.program import fields, git


def submodule_commands(source: Path, commit: str, under: str = ".") -> Iterator[str]:
    """Shell commands that check out a commit's submodules. Any that the user lacks stay empty."""
    for entry in fields(git(source, "ls-tree", "-r", "-d", "-z", commit, check=False)):
        _, kind, rest = entry.split(" ", 2)
        pinned, path = rest.split("\t", 1)
        if kind == "commit" and (source / path / ".git").exists():
            there, here = shlex.quote(str(source / path)), shlex.quote(f"{under}/{path}")
            yield f"test -e {here}/.git || git clone --quiet --shared --no-checkout {there} {here}"
            yield f"git -C {here} checkout --quiet --force --detach {pinned}"
            yield f"git -C {here} clean -fdq"
            yield from submodule_commands(source / path, pinned, f"{under}/{path}")
