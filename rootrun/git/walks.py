"""What a replay needs to know about commits. Each list is oldest first."""

from collections.abc import Iterable, Iterator

import pygit2
from pygit2.enums import SortMode

from rootrun.git.program import git
from rootrun.git.repo import Repo


def with_parents(repo: Repo, tip: str, *bases: str) -> list[str]:
    """The commits that no base has, merges included. A root commit is left out, as it has no change."""
    walker = repo.objects.walk(tip, SortMode.TOPOLOGICAL | SortMode.REVERSE)
    for base in filter(repo.objects.__contains__, bases):
        walker.hide(base)
    return [str(commit.id) for commit in walker if commit.parent_ids]


def first_parents(repo: Repo, tip: str, *bases: str) -> list[str]:
    """The line of first parents, back to a commit that a base has or that a merge on the line brought in."""
    own, line, merged = set(with_parents(repo, tip, *bases)), [], list[str]()
    while tip in own and not any(repo.contains(other, tip) for other in merged):
        line.append(tip)
        merged += merged_by(repo, tip)
        tip = repo.parent(tip)
    return line[::-1]


def parents(repo: Repo, commit: str) -> list[str]:
    return [str(parent) for parent in repo.objects[commit].peel(pygit2.Commit).parent_ids]


def merged_by(repo: Repo, commit: str) -> list[str]:
    return parents(repo, commit)[1:]


def merge_base(repo: Repo, one: str, other: str) -> str:
    """For unrelated commits, it is one with no files."""
    return str(repo.objects.merge_base(one, other) or repo.nothing())


def authorship(repo: Repo, commit: str) -> tuple[bytes, int]:
    """Who wrote a commit and when. A rebase and an amendment both keep this."""
    author = repo.objects[commit].peel(pygit2.Commit).author
    return author.raw_email, author.time


def blame(repo: Repo, commit: str, path: str, line: int) -> tuple[str, str] | None:
    """The commit that wrote a line, and the line's text, if there is such a line."""
    args = ("blame", "--porcelain", "--ignore-revs-file=", f"-L{line},{line}", commit, "--", path)
    said = git(repo.root, *args, check=False) if commit in repo.objects else ""
    return (said[:40], said.partition("\n\t")[2]) if said else None


def message(repo: Repo, commit: str) -> str:
    """The message in the encoding that git gives new commits, whichever one it was written in."""
    return git(repo.root, "log", "-1", "--no-show-signature", "--format=%B", commit)


def tips(repo: Repo, refs: Iterable[str], but: str) -> Iterator[str]:
    """The commits of those refs that exist, and are not the branch `but` or a remote's copy of it."""
    for name in filter(pygit2.reference_is_valid_name, refs):
        ref = repo.objects.references.get(name)
        if ref and isinstance(ref.target, str):
            ref = repo.objects.references.get(ref.target)
        if ref and not ref.name.endswith(f"/{but}"):
            yield str(ref.target)
