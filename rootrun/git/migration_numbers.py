"""Migrations in a snapshot whose number another migration has taken."""

import os
from collections.abc import Iterable, Mapping

import pygit2

from rootrun.base.migrations import clash, migration_at
from rootrun.git.repo import Repo


def taken_numbers(repo: Repo, work: str, paths: Iterable[str], since: str | None = None) -> dict[str, str]:
    """For each of these paths that `work` adds, an older migration with its number that `since` lacks."""
    found, parent = {}, repo.parent(work)
    for path in paths:
        if not (own := migration_at(path)) or repo.has(parent, path) or not repo.has(work, path):
            continue
        folder = repo.objects[work].peel(pygit2.Tree)[own.folder[:-1]].peel(pygit2.Tree)
        for other in (own.folder + os.fsdecode(entry.raw_name or b"") for entry in folder):
            is_new = not (since and repo.has(since, other))
            if clash(own, migration_at(other)) and repo.has(parent, other) and is_new:
                found[path] = other
    return found


def numbers_text(clashes: Mapping[str, str]) -> str:
    return " ".join(f"{path} has the same number as {other}." for path, other in clashes.items())
