"""Recognising a commit's work by its content, after someone has rebased, squashed or reverted it."""

import os
import re
from collections.abc import Mapping, Sequence

import pygit2
from pygit2.enums import FileMode

from rootrun.base.writeset import WriteSet
from rootrun.config import Merge
from rootrun.git.branch import Branch
from rootrun.git.changes import Entry, entry_at, is_folder
from rootrun.git.merging import Merger
from rootrun.git.program import git

MAX_MERGES = 10  # for one path of one commit


class Copies:
    def __init__(self, branch: Branch, rules: Mapping[str, Merge]) -> None:
        self._branch, self._repo, self._merger = branch, branch.repo, Merger(branch.repo, rules)
        self._generated = WriteSet(path for path, rule in rules.items() if rule.regenerate)

    def find(self, commits: Sequence[str], tip: str) -> dict[str, str]:
        """For those commits (oldest first) whose work `tip` has taken in, the commit that brought it."""
        if not (others := self.others(tip, commits) if commits else {}):
            return {}
        there = self._repo.own_commits(tip, *commits)
        claimed, found, undecided = self._branch.claimed_copies(commits, there), {}, set()
        oldest = self._repo.objects[next(iter(others))].peel(pygit2.Commit).parent_ids
        fork, work = str(oldest[0]) if oldest else self._repo.nothing(), self._with_later_edits(commits)
        for commit, paths in work.items():
            if commit in claimed and self._holds(claimed[commit], commit, paths, or_conflicts=True):
                found[commit] = claimed[commit]
            elif self._holds(fork, commit, paths):
                undecided.add(commit)
            else:
                touching = (other for other, changed in others.items() if not changed.isdisjoint(paths))
                if holder := next((other for other in touching if self._holds(other, commit, paths)), None):
                    found[commit] = holder
        # Content says nothing about a commit that is empty or was undone, so it goes with its neighbours.
        decided = [commit for commit in commits if commit not in undecided]
        neighbour = decided[-1] if decided else None
        for commit in reversed(commits):
            if commit not in undecided:
                neighbour = commit
            elif neighbour in found and self._holds(tip, commit, work[commit]):
                found[commit] = found[neighbour]
        return found

    def others(self, tip: str, commits: Sequence[str]) -> dict[str, set[str]]:
        """The commits that a branch has gained apart from these, oldest first, each with its paths."""
        flags = ("--first-parent", "--reverse", "--name-only", "--no-renames", "--no-show-signature", "-z")
        revisions = "".join([f"{tip}\n", *(f"^{commit}\n" for commit in commits)])
        # A slash can start no path, so it marks a commit.
        log = git(
            self._repo.root, "log", *flags, "--root", "--format=tformat:/%H", "--stdin", stdin=revisions
        )
        entries = f"\0{log}".split("\0/")[1:]
        return {entry[:40]: set(entry[42:].split("\0")) for entry in entries}

    def reverts(self, other: str, commit: str) -> bool:
        """Whether `other` undoes a commit."""
        repo, own = self._repo, self._with_later_edits([commit])[commit]
        if not own or not own.keys() <= set(repo.changed(other)):
            return False
        if all(self._entry(other, path) == self._entry(repo.parent(commit), path) for path in own):
            return True
        # If the files have changed since, a merge is needed. That writes objects, so there must be a reason.
        if not re.search(r"(?i)revert|undo|back ?out", repo.message(other)):
            return False
        inverse = repo.snapshot(repo.tree(repo.parent(commit)), commit)
        return self.holds(other, inverse) and not self.holds(repo.parent(other), inverse)

    def holds(self, other: str, commit: str) -> bool:
        return self._holds(other, commit, self._with_later_edits([commit])[commit])

    def _with_later_edits(self, commits: Sequence[str]) -> dict[str, dict[str, list[str]]]:
        """For each path of each commit: that commit and the later ones that change the path again."""
        editors: dict[str, list[str]] = {}
        found = {}
        for commit in reversed(commits):
            changed = self._repo.changed(commit)
            editors |= {path: [commit, *editors.get(path, ())] for path in changed}
            written = [path for path in changed if not self._generated.covers(path)] or changed
            found[commit] = {path: editors[path] for path in written}
        return dict(reversed(found.items()))

    def _holds(
        self, other: str, commit: str, paths: dict[str, list[str]], or_conflicts: bool = False
    ) -> bool:
        """`or_conflicts` counts a path that someone has evidently merged in another way."""
        parent, differing = self._repo.parent(commit), []
        for path in sorted(paths, key=lambda path: len(paths[path])):
            entry = self._entry(other, path)
            if not any(self._entry(editor, path) == entry for editor in paths[path]):
                if entry == self._entry(parent, path):
                    return False
                differing.append(path)
        if differing:
            self._repo.fetch_files(other, parent, commit)

        def changes_nothing(path: str, editor: str) -> bool:
            moved, conflicts = self._merger.move(self._merger.part(editor, parent, [path]), other)
            return or_conflicts and editor == commit if conflicts else not self._repo.changed(moved)

        # A squash holds the path as one of the later commits left it, most often the last.
        ends = {path: dict.fromkeys([*paths[path][:MAX_MERGES], paths[path][-1]]) for path in differing}
        return all(any(changes_nothing(path, editor) for editor in ends[path]) for path in differing)

    def _entry(self, commit: str, path: str) -> Entry:
        tree = self._repo.objects[commit].peel(pygit2.Commit).tree_id, FileMode.TREE
        return None if is_folder(found := entry_at(self._repo.objects, tree, os.fsencode(path))) else found
