"""A run's branch: what has landed on it, and how a gated tree joins it."""

import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

from rootrun import process
from rootrun.errors import RootrunError
from rootrun.git.program import GIT, GitError, git, without_git_variables
from rootrun.git.repo import Repo

SIGNING_SECONDS = 60


@dataclass(frozen=True)
class Landing:
    commit: str
    spec: str


class Branch:
    def __init__(self, repo: Repo, graph: str) -> None:
        self.repo = repo
        self.graph = graph
        self.name = f"rootrun/{graph}"
        self.ref = f"refs/heads/{self.name}"

    def tip(self) -> str:
        if not (tip := self.repo.ref(self.ref)):
            raise RootrunError(f"The branch {self.name} was deleted.", "Run the same command again.")
        return tip

    def fetched_tip(self) -> str | None:
        """The branch as a fresh clone has it: on a remote only."""
        copies = [ref for ref in self.repo.refs("refs/remotes/") if ref.split("/", 3)[-1] == self.name]
        return self.repo.ref(copies[0]) if copies else None

    def recorded_base(self, tip: str) -> str | None:
        """The base that this graph's newest commit names."""
        return next((found["Base"] for _, found in self._ours(tip, None)), None)

    def landed(self, tip: str, base: str) -> dict[str, Landing]:
        """Each node's newest commit. Those of an earlier run of the same name have another base."""
        landed: dict[str, Landing] = {}
        for commit, found in self._ours(tip, base):
            if found["Base"] == base:
                landed.setdefault(found["Node"], Landing(commit, found["Spec"]))
        return landed

    def refuse_if_checked_out(self) -> None:
        if self.repo.checked_out(self.name):
            raise RootrunError(
                f"The branch {self.name} is checked out, and moving it would disturb that checkout.",
                f"Switch that checkout to another branch, or use `git switch --detach {self.name}`.",
            )

    async def publish(self, tree: str, parent: str, message: str, note: str) -> str | None:
        """Put a gated tree on the branch. None if someone moved the branch off `parent` first."""
        commit = await commit_tree(self.repo, tree, parent, message)
        self.refuse_if_checked_out()
        self.repo.add_note(commit, note)
        try:
            git(self.repo.root, "update-ref", "-m", "rootrun: land", self.ref, commit, parent)
        except GitError:
            if self.tip() == parent:
                raise
            return None
        return commit

    def _ours(self, tip: str, since: str | None) -> Iterator[tuple[str, dict[str, str]]]:
        for commit in self.repo.history(tip, since):
            # A commit that a person squashed holds the trailers of several nodes.
            for block in re.split(r"(?m)^(?=Rootrun-Graph: )", self.repo.message(commit)):
                found = dict(re.findall(r"(?m)^Rootrun-(\w+): (.*)$", block))
                if found.get("Graph") == self.graph and {"Base", "Node", "Spec"} <= found.keys():
                    yield commit, found


def signs(repo: Repo) -> bool:
    return git(repo.root, "config", "--type=bool", "commit.gpgsign", check=False) == "true"


async def commit_tree(repo: Repo, tree: str, parent: str, message: str) -> str:
    """A commit by the user, signed if theirs are. It is never silently unsigned."""
    if not signs(repo):
        return git(repo.root, "commit-tree", "-p", parent, tree, stdin=message)
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        status = await process.run(
            [*GIT, "commit-tree", "-S", "-p", parent, tree],
            cwd=repo.root,
            env=without_git_variables(),
            stdin=os.fsencode(message),
            stdout=out,
            stderr=err,
            timeout=SIGNING_SECONDS,
        )
        out.seek(0)
        err.seek(0)
        if status != 0:
            raise RootrunError(
                f"Commit signing {process.describe(status)}. {err.read().decode(errors='replace')}".strip(),
                "Nothing can ask for a passphrase here. Unlock your key in its agent, and run again.",
            )
        return out.read().decode().strip()
