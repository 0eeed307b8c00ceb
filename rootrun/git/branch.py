"""A run's branch: what has landed on it, and how a gated tree joins it."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from rootrun.errors import RootrunError
from rootrun.git.program import GitError, git, git_async
from rootrun.git.repo import Repo

SIGNING_SECONDS = 120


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
        sign = git(self.repo.root, "config", "--type=bool", "commit.gpgsign", check=False) == "true"
        args = ("commit-tree", *(["-S"] if sign else []), "-p", parent, tree)
        try:
            commit = await git_async(self.repo.root, *args, stdin=message, timeout=SIGNING_SECONDS)
        except subprocess.TimeoutExpired:
            cause = f"Commit signing did not finish in {SIGNING_SECONDS} s."
            raise RootrunError(cause, "Unlock your key in its agent, then run the same command.") from None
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
