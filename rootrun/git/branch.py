"""A run's branch: what has landed on it, and how a gated commit is added to it."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from rootrun.errors import RootrunError
from rootrun.git.program import git
from rootrun.git.repo import NOTES, ObjectError, Repo
from rootrun.git.trailers import parse

# How a commit says that it stands for another. A person writes the last form to leave one out of a replay.
_STANDS_FOR = re.compile(r"(?m)^(?:Rootrun-Carried: |\(cherry picked from commit |Drop )([0-9a-f]{40})\)?$")
# While git runs these commands, HEAD is detached, and these files name the branch that it will come back to.
_IN_PROGRESS = {
    "rebase-merge/head-name": "rebase",
    "rebase-merge/update-refs": "rebase",
    "rebase-apply/head-name": "rebase",
    "BISECT_START": "bisect",
}
_ENDINGS = {"rebase": "`git rebase --continue` or `git rebase --abort`", "bisect": "`git bisect reset`"}


@dataclass(frozen=True)
class Landing:
    commit: str  # the node's newest
    spec: str
    reads: str = ""
    age: int = 0  # how far from the tip the node last landed. A follow-up for a revision does not count
    first: str = ""  # the node's oldest commit
    follows: str = ""  # for a follow-up that answers a revision, the commit that was revised
    inside: bool = False  # as in the event `Landed`
    count: int = 0  # how many times the trailers name the node
    unnamed: Mapping[str, bool] = field(default_factory=dict)  # earlier commits with no trailers: `inside`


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

    def remote_refs(self) -> list[str]:
        return [ref for ref in self.repo.refs("refs/remotes/") if ref.split("/", 3)[-1] == self.name]

    def fetched_tip(self) -> str | None:
        """The tip of a remote's copy of the branch, which is all that a fresh clone has."""
        return next(map(self.repo.ref, self.remote_refs()), None)

    def earlier_tips(self) -> list[str]:
        """Where the branch has been, newest first, for as long as git's reflog remembers."""
        ref = self.repo.objects.references.get(self.ref)
        return [str(e.oid_new) for e in (ref.log() if ref else ()) if e.oid_new in self.repo.objects]

    def was_rewritten_since(self, tip: str) -> bool:
        """Whether a person has done more than add commits since the branch was last at `tip`."""
        for entry in self.repo.objects.references[self.ref].log():
            old, new = str(entry.oid_old), str(entry.oid_new)
            if new == tip or old not in self.repo.objects:
                break
            if not (entry.message or "").startswith("rootrun: ") and not self.repo.contains(new, old):
                return True
        return False

    def recorded_base(self, tip: str) -> str | None:
        """The base that this graph's newest commit names."""
        return next((found["Base"] for _, _, found in self._node_commits(tip, None)), None)

    def landed(self, tip: str, base: str) -> dict[str, Landing]:
        """Each node's newest commit, newest first. An earlier run of the same name has another base."""
        landed: dict[str, Landing] = {}
        dated: set[str] = set()
        for age, commit, found in self._node_commits(tip, base):
            if found["Base"] != base:
                continue
            id, follows = found["Node"], found.get("Follows", "")
            if newer := landed.get(id):
                since = newer.age if id in dated else age
                landed[id] = replace(newer, age=since, first=commit, count=newer.count + 1)
            else:
                landed[id] = Landing(
                    commit, found["Spec"], found.get("Reads", ""), age, commit, follows, count=1
                )
            if not follows:
                dated.add(id)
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
        """As git does, this counts a branch as checked out while it is being rebased or bisected."""
        if self.repo.checked_out(self.name):
            cause = f"The branch {self.name} is checked out, and moving it would disturb that checkout."
            hint = f"Switch that checkout to another branch, or use `git switch --detach {self.name}`."
            raise RootrunError(cause, hint)
        linked = (d for d in self.repo.git_dir.glob("worktrees/*") if not d.name.startswith("rootrun-"))
        for folder in (self.repo.git_dir, *linked):
            for file, command in _IN_PROGRESS.items():
                with suppress(OSError):
                    if {self.ref, self.name} & set((folder / file).read_text("utf-8", "replace").split()):
                        hint = f"End it with {_ENDINGS[command]}, and switch to another branch."
                        raise RootrunError(f"A {command} of {self.name} is in progress.", hint)

    def publish(self, commit: str, note: str, replaces: str | None = None) -> bool:
        """Put a commit on the branch. Returns False if the branch is no longer at the commit's parent."""
        self.refuse_if_checked_out()
        if replaces:
            self._copy_notes(replaces, commit, but=NOTES if note else "")
        if note:
            self.repo.add_note(commit, note)
        return self.move(self.repo.parent(commit), commit, "land")

    def move(self, old: str, new: str, why: str) -> bool:
        """Returns False if the branch is no longer at `old`."""
        try:
            # libgit2 moves the ref only if it is still what was read here.
            if str((ref := self.repo.objects.references[self.ref]).target) == old:
                ref.set_target(new, f"rootrun: {why}")
                return True
        except (KeyError, ObjectError):
            if self.tip() == old:
                raise
        return False

    def foreign_changes(self, tip: str, base: str, ours: Collection[str] = ()) -> list[tuple[str, str]]:
        """The paths, with their versions, that would differ from the base without this graph's commits.

        `ours` are those of its commits that have lost their trailers.
        """
        net = self.repo.versions(tip, base)
        first, last = {path: old for path, old, _ in net}, {path: new for path, _, new in net}
        for commit in (
            c for c in reversed(self.repo.own_commits(tip, base)) if c in ours or self.trailers(c)
        ):
            for path, old, new in self.repo.versions(commit):
                if path not in last:
                    first[path] = last[path] = self.repo.version(base, path)
                last[path] = old if last[path] == new else last[path]
        return sorted((path, version) for path, version in last.items() if version != first[path])

    def absent(self, commits: Sequence[str], there: Sequence[str]) -> list[str]:
        """The commits that nothing in `there` claims to be."""
        claimed = self.claimed_copies(commits, there)
        return [commit for commit in commits if commit not in claimed]

    def claimed_copies(self, commits: Sequence[str], there: Sequence[str]) -> dict[str, str]:
        """For each commit, the one in `there` that is the same, that names it, or that has its trailers."""
        wanted, messages = set(commits), set(map(self.repo.message, commits))
        found: dict[str, str] = {}
        holders: dict[tuple[object, ...], list[str]] = {}
        for other in there:
            message = self.repo.message(other)
            if named := wanted.intersection([other, *_STANDS_FOR.findall(message)]):
                found |= dict.fromkeys(named, other)
            # Reading a commit's changes is slow, and a new base may bring thousands of commits.
            if len(self.trailers(other)) > len(named) or (not named and message in messages):
                for key in self._keys(other):
                    holders.setdefault(key, []).append(other)
        for commit in (commit for commit in commits if commit not in found):
            keys = set(self._keys(commit))
            if all(holders.get(key) for key in keys):
                found[commit] = [holders[key].pop(0) for key in keys][-1]
        return found

    def trailers(self, commit: str) -> list[dict[str, str]]:
        """The trailers of each of this graph's nodes that the commit contains."""
        return [found for found in parse(self.repo.message(commit)) if found["Graph"] == self.graph]

    def _keys(self, commit: str) -> list[tuple[object, ...]]:
        """Keys that still identify a commit after a rebase or squash has changed its id."""
        if nodes := self.trailers(commit):
            return [tuple(map(found.get, ("Base", "Node", "Spec", "Revised", "Follows"))) for found in nodes]
        return [(self.repo.message(commit), *((path, new) for path, _, new in self.repo.versions(commit)))]

    def _node_commits(self, tip: str, since: str | None) -> Iterator[tuple[int, str, dict[str, str]]]:
        for age, commit in enumerate(self.repo.history(tip, since)):
            yield from ((age, commit, found) for found in reversed(self.trailers(commit)))

    def _copy_notes(self, old: str, new: str, but: str) -> None:
        for ref in (ref for ref in self.repo.refs("refs/notes/") if ref != but):
            with suppress(KeyError), self.repo.lock():
                self.repo.objects.lookup_note(old, ref)
                git(self.repo.root, "notes", f"--ref={ref}", "copy", "--force", old, new)
