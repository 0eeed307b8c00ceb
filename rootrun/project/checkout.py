"""Facts about the user's checkout, for advice on a graph. Nothing here changes it."""

from contextlib import suppress

from rootrun.git.program import fields, git
from rootrun.git.repo import Repo
from rootrun.graph.implied import Layout

RECENT_COMMITS = 2000


def layout(repo: Repo) -> Layout:
    def read(path: str) -> bytes | None:
        with suppress(OSError):
            return (repo.root / path).read_bytes()
        return None

    return Layout(fields(git(repo.root, "ls-files", "-z")), read)


def recent_changes(repo: Repo) -> list[list[str]]:
    """The paths that each recent commit changed, oldest first."""
    if not repo.resolve("HEAD"):
        return []
    flags = ("--first-parent", "--reverse", "--name-only", "--no-renames", "--no-show-signature", "-z")
    # A slash can start no path, so it marks a commit.
    log = git(repo.root, "log", f"--max-count={RECENT_COMMITS}", *flags, "--format=tformat:/")
    return [commit.lstrip("\0\n").split("\0") for commit in f"\0{log}".rstrip("\0").split("\0/")[1:]]
