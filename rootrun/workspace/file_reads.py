"""Which tracked files a command reads, as the kernel reports it, and whether a change could affect it."""

import posixpath
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from rootrun.git.repo import Repo

_REGULAR = 0o100000


@dataclass
class Reads:
    """Only opening a file is reported, so the rules here are broader than what was seen.

    A build tool with a warm cache looks only at a file's date, and a failed search leaves no trace.
    """

    kinds: set[str] = field(default_factory=set)  # such as "src/*.rs": a folder, and the files' suffix
    folders: set[str] = field(default_factory=set)  # those that were listed
    everything: bool = False

    def affected_by(self, repo: Repo, work: str, since: str, command: str) -> bool:
        for change in repo.changes(work, since):
            path, modes = change.path.decode(errors="surrogateescape"), {s[1] for s in change[1:] if s}
            if self.everything or path in command or any(mode & ~0o777 != _REGULAR for mode in modes):
                return True
            above = _folders_above(path)
            if any(_kind(folder, path) in self.kinds for folder in above):
                return True
            if not (change.old and change.new) and self._would_be_found(above, repo, since):
                return True
        return False

    def _would_be_found(self, above: list[str], repo: Repo, since: str) -> bool:
        """Whether a command may look for a file in this folder, as it does for a config beside a manifest."""
        beside_opened = any(kind.startswith(f"{above[0]}/*") for kind in self.kinds)
        is_new_at_root = len(above) == 1 or not repo.has(since, above[-2])
        return beside_opened or is_new_at_root or not self.folders.isdisjoint(above)


@contextmanager
def watching(
    reads: Reads, root: Path, folders: Iterable[str], index: Path, is_tracked: Callable[[str], bool]
) -> Iterator[None]:
    """Add to `reads` what is opened in these folders. Whoever opens git's index can read any file."""
    if sys.platform != "linux":
        reads.everything = True
        yield
        return
    from inotify_simple import INotify, flags

    with ExitStack() as stack:
        try:
            kernel = stack.enter_context(INotify())
            wanted = flags.OPEN | flags.ACCESS
            watches = {kernel.add_watch(root / folder, wanted): folder for folder in ("", *folders)}
            kernel.add_watch(index, flags.OPEN)
        except OSError:  # the user has no watches left
            reads.everything = True
            yield
            return
        yield
        for event in set(kernel.read(timeout=0)):
            if (folder := watches.get(event.wd)) is None:  # the index, or the queue overflowed
                reads.everything = True
            elif event.mask & flags.ISDIR:
                if event.mask & flags.ACCESS:  # it was listed, and not only opened
                    reads.folders.add(posixpath.join(folder, event.name).rstrip("/"))
            elif event.name and is_tracked(posixpath.join(folder, event.name)):
                reads.kinds.add(_kind(folder, event.name))


def _kind(folder: str, name: str) -> str:
    return f"{folder}/*{posixpath.splitext(name)[1]}"


def _folders_above(path: str) -> list[str]:
    """Nearest first. The last is the root, as an empty string."""
    return [*(path[:end] for end in range(len(path) - 1, 0, -1) if path[end] == "/"), ""]
