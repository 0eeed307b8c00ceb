"""The user's repository: its refs, commits and diffs. Nothing here touches a checkout."""

import hashlib
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path

import pygit2
from filelock import FileLock
from pygit2.enums import FileMode, Option, SortMode

from rootrun.errors import RootrunError
from rootrun.git.changes import Change, Entry, between
from rootrun.git.diffs import LARGE_BYTES, Diff, blocks
from rootrun.git.program import GitError, git

NOTES = "refs/notes/rootrun"
ObjectError = pygit2.GitError  # libgit2 reports a full disk with this error

# Keep the cache small: it uses six times this much memory, and a drain fills it with snapshots read once.
pygit2.settings.cache_max_size(500_000)
# libgit2 refuses an extension that it does not know. These change nothing that rootrun reads through it.
_EXTENSIONS = ["partialclone", "preciousobjects", "relativeworktrees"]
pygit2.option(Option.SET_EXTENSIONS, _EXTENSIONS, len(_EXTENSIONS))


class Repo:
    """A node's work is a *snapshot*: a commit whose first parent is the commit that the work is based on.

    Its second parent is the previous snapshot, so that one ref protects them all from `git gc`.
    """

    def __init__(self, cwd: Path) -> None:
        if not shutil.which("git"):
            raise RootrunError("git is not on PATH.", "Install git 2.31 or later.")
        try:
            folders = ("--show-toplevel", "--git-common-dir", "--git-dir")
            found = git(cwd, "rev-parse", "--path-format=absolute", *folders)
        except GitError as error:
            raise RootrunError(error.cause, "Run rootrun inside a git checkout.") from None
        # The last two differ if the user works in a linked worktree.
        self.root, self.git_dir, self.checkout_git_dir = map(Path, found.split("\n"))
        try:
            self.objects = pygit2.Repository(str(_readable_by_libgit2(self.git_dir)))
        except pygit2.GitError as error:
            hint = "Run rootrun in a fresh clone of it, which will have git's default format."
            if re.search("refstorage|objectformat|sha256", str(error), re.IGNORECASE):
                hint = "reftable and SHA-256 repositories do not work. Use a clone in the default format."
            raise RootrunError(f"pygit2 cannot open this repository: {error}", hint) from None
        self.folder = self.git_dir / "rootrun"
        # Each step of a node asks what it has changed.
        self._between = lru_cache(32)(lambda old, new: sorted(between(self.objects, old, new)))

    def lock(self) -> FileLock:
        """The lock for the notes ref, which all of a repository's drains share."""
        return FileLock(self.folder / "repository.lock")

    def resolve(self, revision: str) -> str | None:
        """The commit that a name means in the user's checkout."""
        args = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        return git(self.root, *args, check=False) or None

    def fetch_files(self, *commits: str) -> None:
        """Complete these commits' trees in a partial clone. Git fetches what it lacks, but libgit2 cannot."""
        if not any(self.git_dir.glob("objects/pack/*.promisor")):
            return
        for commit in dict.fromkeys(commits):
            if "\n?" in git(self.root, "rev-list", "--objects", "--no-walk", "--missing=print", commit):
                # Counting a diff's lines makes git fetch all of its files in one request.
                uncounted = ("-c", f"core.bigFileThreshold={LARGE_BYTES}")
                git(self.root, "diff-tree", "-r", "--shortstat", self.nothing(), commit, options=uncounted)

    # Refs

    def ref(self, name: str) -> str | None:
        found = self.objects.references.get(name)
        return str(found.resolve().target) if found else None

    def refs(self, prefix: str) -> list[str]:
        return [name for name in self.objects.references if name.startswith(prefix)]

    def public_refs(self) -> dict[str, str]:
        """The refs that a cluster's workers are given."""
        shown = ("refs/heads", "refs/tags", "refs/remotes")
        lines = git(self.root, "for-each-ref", "--format=%(refname) %(objectname)", *shown).split("\n")
        return dict(line.split(" ") for line in lines if line)

    def set_ref(self, name: str, commit: str) -> None:
        if self.ref(name) != commit:
            self.objects.references.create(name, commit, force=True)

    def delete_ref(self, name: str) -> None:
        # pygit2 would take packed-refs.lock, which would be left behind if this process were killed.
        (self.git_dir / name).unlink(missing_ok=True)
        if self.ref(name):
            git(self.root, "update-ref", "-d", name)

    def remove_stale_locks(self, branch: str, folder: str) -> None:
        """Delete git's lock files for the notes and one run's refs. The caller holds that run's lock."""
        with self.lock():
            ours = [self.git_dir / f"{ref}.lock" for ref in (branch, NOTES)]
            for lock in [*ours, *(self.git_dir / folder).rglob("*.lock")]:
                lock.unlink(missing_ok=True)

    def checked_out(self, branch: str) -> bool:
        # Asking libgit2 would open every worktree as a repository, on every landing.
        heads = list(self.git_dir.glob("worktrees/*/HEAD"))
        if not self.objects.is_bare:
            heads.append(self.git_dir / "HEAD")
        for head in heads:
            with suppress(FileNotFoundError):
                if head.read_bytes().strip() == f"ref: refs/heads/{branch}".encode():
                    return True
        return False

    def add_note(self, commit: str, text: str, ref: str = NOTES) -> None:
        with self.lock():
            self.objects.create_note(text, _signature(), _signature(), commit, ref, True)

    def note(self, commit: str, ref: str = NOTES) -> str:
        with suppress(KeyError):
            return self.objects.lookup_note(commit, ref).message
        return ""

    # Commits

    def tree(self, commit: str) -> str:
        return str(self._commit(commit).tree_id)

    def parent(self, commit: str) -> str:
        return str(self._commit(commit).parent_ids[0])

    def message(self, commit: str) -> str:
        return self._commit(commit).raw_message.decode(errors="replace")

    def history(self, tip: str, since: str | None = None) -> Iterator[str]:
        """The commits that `tip` has and `since` lacks, newest first."""
        # Sorting reads every commit before it yields the first, so a walk of all history is left unsorted.
        walker = self.objects.walk(tip, SortMode.TOPOLOGICAL if since else SortMode.NONE)
        if since and since in self.objects:
            walker.hide(since)
        return (str(commit.id) for commit in walker)

    def own_commits(self, tip: str, *bases: str) -> list[str]:
        """What a rebase would replay: the non-merge commits that no base has, oldest first."""
        walker = self.objects.walk(tip, SortMode.TOPOLOGICAL | SortMode.REVERSE)
        for base in filter(self.objects.__contains__, bases):
            walker.hide(base)
        return [str(commit.id) for commit in walker if len(commit.parent_ids) == 1]

    def contains(self, tip: str, commit: str) -> bool:
        return tip == commit or self.objects.descendant_of(tip, commit)

    def is_cut_short(self, tip: str, base: str) -> bool:
        """Whether a shallow clone lacks some of the history between two commits."""
        shallow = self.objects.is_shallow
        return shallow and any(not self._commit(commit).parent_ids for commit in self.history(tip, base))

    def has(self, commit: str, path: str) -> bool:
        return path in self._commit(commit).tree

    def read(self, commit: str, path: str) -> bytes | None:
        blob = self._blob(commit, path)
        return None if blob is None else blob.data

    def search(self, commit: str, path: str, pattern: str) -> bool:
        """Whether the file exists and has a match. A large file is never held in memory."""
        blob = self._blob(commit, path)
        found = () if blob is None else blocks(self.objects, blob.id, path)
        return any(re.search(pattern, block.text) for block in found)

    def marked(self, commit: str, paths: Iterable[str]) -> list[str]:
        """Those conflicting paths that still hold markers, or a version that a merge has put aside."""
        aside, markers = r"~(mine|landed)(_\d+)?$", r"(?m)^(<{7}|>{7}) "
        present = (path for path in paths if self.has(commit, path))
        return [path for path in present if re.search(aside, path) or self.search(commit, path, markers)]

    def snapshot(self, tree: str, *parents: str) -> str:
        return self.commit(_signature(), _signature(), "rootrun snapshot", tree, *parents)

    def edited(self, work: str, tree: str) -> str:
        """A snapshot that follows `work`. It takes that one's time, so asking again writes nothing new."""
        same = self.objects[work].peel(pygit2.Commit).committer
        return self.commit(same, same, "rootrun snapshot", tree, self.parent(work), work)

    def commit(
        self, author: pygit2.Signature, committer: pygit2.Signature, message: str, tree: str, *parents: str
    ) -> str:
        commit = self.objects.create_commit(None, author, committer, message, tree, [*parents])
        if commit not in self.objects:  # libgit2 drops the error of this write
            raise ObjectError(f"A commit could not be written in {self.git_dir}. Is its disk full?")
        return str(commit)

    def all_staged(self, commit: str) -> str:
        """A commit's tree as a snapshot that adds every file. With none staged, many hooks check nothing."""
        return self.snapshot(self.tree(commit), self.nothing())

    def holding(self, files: Mapping[str, bytes], message: str) -> str:
        """A commit with only these files, and no parent."""
        tree = self.objects.TreeBuilder()
        for name, content in files.items():
            tree.insert(name, self.objects.create_blob(content), FileMode.BLOB)
        return self.commit(_signature(), _signature(), message, str(tree.write()))

    def nothing(self) -> str:
        """A commit with no files and no parent."""
        return self.snapshot(str(self.objects.TreeBuilder().write()))

    # Diffs. With no `since`, each describes what a commit or snapshot changes in its first parent.

    def changes(self, commit: str, since: str | None = None) -> list[Change]:
        old, new = (self._commit(side).tree_id for side in (since or self.parent(commit), commit))
        return list(self._between((old, FileMode.TREE), (new, FileMode.TREE)))

    def changed(self, commit: str, since: str | None = None) -> list[str]:
        return [os.fsdecode(change.path) for change in self.changes(commit, since)]

    def versions(self, commit: str, since: str | None = None) -> list[tuple[str, str, str]]:
        """Each changed path, with its version before and after."""
        return [(os.fsdecode(path), _id(old), _id(new)) for path, old, new in self.changes(commit, since)]

    def version(self, commit: str, path: str) -> str:
        tree = self._commit(commit).tree
        return str(tree[path].id) if path in tree else _id(None)

    def fingerprint(self, commit: str) -> str:
        """A hash of each changed file's path, mode and content, before and after the commit."""
        changes = self.changes(commit)
        files = [(c.path, _id(side), side and side[1]) for c in changes for side in (c.old, c.new)]
        return hashlib.sha256(repr(files).encode()).hexdigest()[:32]

    def shrunk(self, commit: str, since: str) -> list[str]:
        """The paths that lost a line."""
        return list(self.compare(commit, since).shrunk())

    def added_lines(self, commit: str) -> Iterator[tuple[str, int, str]]:
        """Each added line's path, number and text. Moved files add none, and a large file adds them all."""
        diff = self.compare(commit)
        for block in chain(diff.added(), diff.large_files()[1]):
            yield from ((block.path, *line) for line in enumerate(block.lines(), block.number))

    def diff(self, commit: str, since: str | None = None, only: Collection[str] | None = None) -> str:
        """A large file gets a line with its size, in place of its hunks."""
        return self.compare(commit, since).text(only)

    def compare(self, commit: str, since: str | None = None) -> Diff:
        return Diff(self.objects, self._commit(since or self.parent(commit)).tree, self._commit(commit).tree)

    def _blob(self, commit: str, path: str) -> pygit2.Blob | None:
        tree = self._commit(commit).tree
        entry = tree[path] if path in tree else None  # noqa: SIM401 - a Tree has no get()
        return entry if isinstance(entry, pygit2.Blob) else None

    def _commit(self, commit: str) -> pygit2.Commit:
        return self.objects[commit].peel(pygit2.Commit)


def _readable_by_libgit2(git_dir: Path) -> Path:
    """libgit2 fails on a split or sparse index. It then gets a linked git folder that has no index."""
    if not any(git_dir.glob("sharedindex.*")) and not (git_dir / "info/sparse-checkout").exists():
        return git_dir
    (linked := git_dir / "rootrun/no-index").mkdir(parents=True, exist_ok=True)
    files = {"HEAD": b"ref: refs/heads/none", "commondir": b"../..", "gitdir": bytes(git_dir)}
    for name, text in files.items():
        if not (linked / name).exists() or (linked / name).read_bytes() != text:
            (linked / name).write_bytes(text)
    return linked


def read_head(git_dir: Path) -> tuple[str, str]:
    """The tree and the message of another git folder's HEAD."""
    commit = pygit2.Repository(str(git_dir)).head.peel(pygit2.Commit)
    return str(commit.tree_id), commit.raw_message.decode(errors="replace")


def packed(refs: dict[str, str]) -> bytes:
    """The refs in the format of a packed-refs file."""
    return os.fsencode("".join(f"{id} {name}\n" for name, id in refs.items()))


def _id(entry: Entry) -> str:
    return str(entry[0]) if entry else "0" * 40


def _signature() -> pygit2.Signature:
    return pygit2.Signature("rootrun", "rootrun@localhost")
