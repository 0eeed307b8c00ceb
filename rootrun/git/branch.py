"""A run's branch: what has landed on it, and how a gated commit is added to it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rootrun.errors import RootrunError
from rootrun.git.repo import ObjectError, Repo
from rootrun.git.trailers import parse


@dataclass(frozen=True)
class Landing:
    commit: str
    spec: str
    reads: str = ""


class Branch:
    def __init__(self, repo: Repo, graph: str, name: str | None = None) -> None:
        self.repo = repo
        self.graph = graph
        self.name = name or f"rootrun/{graph}"
        self.ref = f"refs/heads/{self.name}"

    def tip(self) -> str:
        if not (tip := self.repo.ref(self.ref)):
            raise RootrunError(f"The branch {self.name} was deleted.", "Run the same command again.")
        return tip

    def fetched_tip(self) -> str | None:
        """The tip of a remote's copy of the branch, which is all that a fresh clone has."""
        copies = [ref for ref in self.repo.refs("refs/remotes/") if ref.split("/", 3)[-1] == self.name]
        return self.repo.ref(copies[0]) if copies else None

    def recorded_base(self, tip: str) -> str | None:
        """The base that this graph's newest commit names."""
        return next((found["Base"] for _, found in self._node_commits(tip, None)), None)

    def landed(self, tip: str, base: str) -> dict[str, Landing]:
        """Each node's newest commit, newest first. An earlier run of the same name has another base."""
        landed: dict[str, Landing] = {}
        for commit, found in self._node_commits(tip, base):
            if found["Base"] == base:
                landed.setdefault(found["Node"], Landing(commit, found["Spec"], found.get("Reads", "")))
        return landed

    def refuse_if_in_the_way(self) -> None:
        """Git stores refs as files, so a branch `a` and a branch `a/b` cannot both exist."""
        parts = self.name.split("/")
        below = (ref.removeprefix("refs/heads/") for ref in self.repo.refs(f"{self.ref}/"))
        for other in (*("/".join(parts[:end]) for end in range(1, len(parts))), *below):
            if self.repo.ref(f"refs/heads/{other}"):
                hint = f"Rename it with `git branch -m {other} old-{other}`, or choose another `branch:`."
                raise RootrunError(f"The branch {other} is in the way of {self.name}.", hint)

    def refuse_if_checked_out(self) -> None:
        if self.repo.checked_out(self.name):
            cause = f"The branch {self.name} is checked out, and moving it would disturb that checkout."
            hint = f"Switch that checkout to another branch, or use `git switch --detach {self.name}`."
            raise RootrunError(cause, hint)

    def publish(self, commit: str, note: str) -> bool:
        """Put a commit on the branch. Returns False if the branch is no longer at the commit's parent."""
        parent = self.repo.parent(commit)
        self.refuse_if_checked_out()
        if note:
            self.repo.add_note(commit, note)
        try:
            # libgit2 moves the ref only if it is still what was read here.
            if str((ref := self.repo.objects.references[self.ref]).target) == parent:
                ref.set_target(commit, "rootrun: land")
                return True
        except (KeyError, ObjectError):
            if self.tip() == parent:
                raise
        return False

    def foreign_changes(self, tip: str, base: str) -> list[tuple[str, str]]:
        """The paths, with their versions, that would differ from the base without this graph's commits."""
        net = self.repo.versions(tip, base)
        first, last = {path: old for path, old, _ in net}, {path: new for path, _, new in net}
        for commit in filter(self.trailers, reversed(self.repo.own_commits(tip, base))):
            for path, old, new in self.repo.versions(commit):
                if path not in last:
                    first[path] = last[path] = self.repo.version(base, path)
                last[path] = old if last[path] == new else last[path]
        return sorted((path, version) for path, version in last.items() if version != first[path])

    def absent(self, commits: Sequence[str], there: Sequence[str]) -> list[str]:
        """The commits that `there` lacks. A rebased or squashed copy counts, as does an id in a message."""
        messages = set(map(self.repo.message, commits))
        # Reading a commit's changes is slow, and a new base may bring thousands of commits.
        candidates = (c for c in there if self.trailers(c) or self.repo.message(c) in messages)
        have = Counter(key for commit in candidates for key in self._keys(commit))
        named, found = "\n".join(map(self.repo.message, there)), []
        for commit in commits:
            if (keys := Counter(self._keys(commit))) <= have:
                have -= keys
            elif commit not in named:
                found.append(commit)
        return found

    def _keys(self, commit: str) -> list[tuple[object, ...]]:
        """Keys that still identify a commit after a rebase or squash has changed its id."""
        if nodes := self.trailers(commit):
            return [(found["Base"], found["Node"], found["Spec"]) for found in nodes]
        return [(self.repo.message(commit), *((path, new) for path, _, new in self.repo.versions(commit)))]

    def trailers(self, commit: str) -> list[dict[str, str]]:
        """The trailers of each of this graph's nodes that the commit contains."""
        return [found for found in parse(self.repo.message(commit)) if found["Graph"] == self.graph]

    def _node_commits(self, tip: str, since: str | None) -> Iterator[tuple[str, dict[str, str]]]:
        for commit in self.repo.history(tip, since):
            yield from ((commit, found) for found in reversed(self.trailers(commit)))
