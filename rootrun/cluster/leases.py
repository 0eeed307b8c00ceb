"""Records which worker's worktree holds each node's latest files. A lease is one node's use of one worktree.

A worker may still have files that a node left there before it moved to another worker. Files therefore count
only under the node's latest lease, and only while the coordinator also trusts them.
"""

import json
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

from rootrun.base.files import replace_file

FILE = "stays.json"


def discard(folder: Path) -> None:
    """For a drain on this machine, after which the workers' files are out of date."""
    (folder / FILE).unlink(missing_ok=True)


class Leases:
    def __init__(self, folder: Path, valid: Callable[[str], bool]) -> None:
        self.inbox = folder / "inbox"  # for what comes home
        shutil.rmtree(self.inbox, ignore_errors=True)
        self._file = file = folder / FILE
        stored = json.loads(file.read_text() or "{}") if file.exists() else {}
        # By the node's ref: the lease, and the snapshot that its files grew from.
        self._leases: dict[str, tuple[str, str | None]] = {
            ref: (*s,) for ref, s in stored.items() if valid(ref)
        }

    @property
    def live(self) -> set[str]:
        return {lease for lease, _ in self._leases.values()}

    def of(self, ref: str) -> tuple[str, str | None]:
        return self._leases.get(ref, ("", None))

    def begin(self, ref: str) -> None:
        self._leases[ref] = f"refs/rootrun/stays/{uuid.uuid4().hex}", None
        self._save()

    def trust(self, ref: str, work: str | None) -> None:
        if ref in self._leases and self._leases[ref][1] != work:
            self._leases[ref] = self._leases[ref][0], work
            self._save()

    def end(self, ref: str) -> None:
        if self._leases.pop(ref, None):
            self._save()

    def _save(self) -> None:
        replace_file(self._file, json.dumps(self._leases).encode())
