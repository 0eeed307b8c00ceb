"""The user's repository: its refs, commits and diffs. Nothing here touches a checkout."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pygit2
from filelock import FileLock
from pygit2.enums import DiffOption, FileMode, MergeFlag

from rootrun.errors import RootrunError
from rootrun.git.program import GitError, git

NOTES = "refs/notes/rootrun"
ObjectError = pygit2.GitError  # what a full disk looks like from inside libgit2

pygit2.settings.cache_max_size(16_000_000)  # the default, 256 MB, fills with trees that are never read again


class Repo:
    """A node's work is a *snapshot*: a commit whose first parent is the commit that the work sits on.

    Its second parent is the snapshot before it, so that one ref keeps them all from `git gc`.
    """

    def __init__(self, cwd: Path) -> None:
        if not shutil.which("git"):
            raise RootrunError("git is not on PATH.", "Install git 2.31 or later.")
        try:
            found = git(cwd, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
        except GitError as error:
            raise RootrunError(error.cause, "Run rootrun inside a git checkout.") from None
        self.root, self.git_dir = map(Path, found.split("\n"))
        try:
            self._git = pygit2.Repository(str(self.git_dir))
        except pygit2.GitError as error:
            hint = "reftable and SHA-256 repositories are not supported; use a clone in the default format."
            raise RootrunError(f"pygit2 cannot open this repository: {error}", hint) from None
        self.folder = self.git_dir / "rootrun"

    def lock(self) -> FileLock:
        """For what git cannot do from two processes at once: adding worktrees and notes."""
        return FileLock(self.folder / "repository.lock")

    def resolve(self, revision: str) -> str | None:
        """The commit that a name means in the user's checkout."""
        args = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        return git(self.root, *args, check=False) or None

    # Refs

    def ref(self, name: str) -> str | None:
        found = self._git.references.get(name)
        return str(found.resolve().target) if found else None

    def refs(self, prefix: str) -> list[str]:
        return [name for name in self._git.references if name.startswith(prefix)]

    def set_ref(self, name: str, commit: str) -> None:
        self._git.references.create(name, commit, force=True)

    def delete_ref(self, name: str) -> None:
        # This takes packed-refs.lock. Git gives that back even if we are killed; pygit2 would not.
        if self.ref(name):
            git(self.root, "update-ref", "-d", name)

    def remove_stale_locks(self, branch: str, folder: str) -> None:
        """Those of one run's refs, whose drain lock the caller holds, and that of the notes."""
        with self.lock():
            ours = [self.git_dir / f"{ref}.lock" for ref in (branch, NOTES)]
            for lock in [*ours, *(self.git_dir / folder).rglob("*.lock")]:
                lock.unlink(missing_ok=True)

    def checked_out(self, branch: str) -> bool:
        found = self._git.lookup_branch(branch)
        return bool(found and found.is_checked_out())

    def add_note(self, commit: str, text: str) -> None:
        with self.lock():
            self._git.create_note(text, _runner(), _runner(), commit, NOTES, True)

    # Commits

    def tree(self, commit: str) -> str:
        return str(self._commit(commit).tree_id)

    def parent(self, commit: str) -> str:
        return str(self._commit(commit).parent_ids[0])

    def message(self, commit: str) -> str:
        return self._commit(commit).raw_message.decode(errors="replace")

    def history(self, tip: str, since: str | None = None) -> Iterator[str]:
        """The commits that `tip` has and `since` lacks, newest first."""
        walker = self._git.walk(tip)
        if since and since in self._git:
            walker.hide(since)
        return (str(commit.id) for commit in walker)

    def has(self, commit: str, path: str) -> bool:
        return path in self._commit(commit).tree

    def read(self, commit: str, path: str) -> bytes | None:
        tree = self._commit(commit).tree
        entry = tree[path] if path in tree else None  # noqa: SIM401 - a Tree has no get()
        return entry.data if isinstance(entry, pygit2.Blob) else None

    def snapshot(self, tree: str, *parents: str) -> str:
        return str(self._git.create_commit(None, _runner(), _runner(), "rootrun snapshot", tree, [*parents]))

    def all_staged(self, commit: str) -> str:
        """A commit's tree as a snapshot that adds every file. With none staged, many hooks check nothing."""
        return self.snapshot(self.tree(commit), self.snapshot(str(self._git.TreeBuilder().write())))

    def move(self, work: str, onto: str) -> tuple[str, list[str]]:
        """A snapshot of the same change on another commit, and the paths that conflict there.

        Text conflicts get markers. Where one side deleted the file, or it is binary, a version is left
        in place for the specialist to judge.
        """
        if self.parent(work) == onto:
            return work, []
        old, new, mine = (self._commit(commit).tree for commit in (self.parent(work), onto, work))
        # Following renames could carry a change to a path outside the node's write set.
        index = self._git.merge_trees(old, new, mine, flags=MergeFlag(0))
        conflicts = []
        for ancestor, landed, ours in list(index.conflicts or ()):
            entry = ours or landed
            conflicts.append((entry or ancestor).path)
            del index.conflicts[conflicts[-1]]
            if landed and ours and all(map(self._is_text, (landed, ours))):
                merged = self._git.merge_file_from_index(ancestor, landed, ours)
                entry = pygit2.IndexEntry(
                    ours.path, self._git.create_blob(merged.contents.encode()), ours.mode
                )
            if entry:
                index.add(entry)
        return self.snapshot(str(index.write_tree(self._git)), onto, work), conflicts

    # Diffs. With no `since`, each describes what a commit or snapshot changes in its first parent.

    def changed(self, commit: str, since: str | None = None) -> list[str]:
        return sorted({os.fsdecode(delta.new_file.raw_path) for delta in self._diff(commit, since).deltas})

    def shrunk(self, commit: str, since: str) -> list[str]:
        """The paths that lost a line."""
        patches = [patch for patch in self._diff(commit, since) if patch and patch.line_stats[2]]
        return [os.fsdecode(patch.delta.new_file.raw_path) for patch in patches]

    def added_lines(self, commit: str) -> Iterator[tuple[str, int, str]]:
        """Path, number and text. A moved file adds none, and no attribute can pass a file off as binary."""
        old, new = self._commit(self.parent(commit)).tree, self._commit(commit).tree
        diff = old.diff_to_tree(new, DiffOption.FORCE_TEXT)
        diff.find_similar()
        for patch in filter(None, diff):
            for line in (line for hunk in patch.hunks for line in hunk.lines if line.origin == "+"):
                text = line.raw_content.decode(errors="replace").rstrip("\r\n")
                yield os.fsdecode(patch.delta.new_file.raw_path), line.new_lineno, text

    def diff(self, commit: str, since: str | None = None) -> str:
        diff = self._diff(commit, since)
        diff.find_similar()
        return b"".join(patch.data for patch in diff if patch).decode(errors="replace")

    def _diff(self, commit: str, since: str | None) -> pygit2.Diff:
        old = self._commit(since or self.parent(commit)).tree
        return old.diff_to_tree(self._commit(commit).tree)

    def _commit(self, commit: str) -> pygit2.Commit:
        return self._git[commit].peel(pygit2.Commit)

    def _is_text(self, entry: pygit2.IndexEntry) -> bool:
        if entry.mode not in (FileMode.BLOB, FileMode.BLOB_EXECUTABLE):
            return False
        data = self._git[entry.id].peel(pygit2.Blob).data
        return b"\0" not in data and data.decode(errors="replace").encode() == data


def _runner() -> pygit2.Signature:
    return pygit2.Signature("rootrun", "rootrun@localhost")
