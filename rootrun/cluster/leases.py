"""Records which worker's worktree holds each node's latest files. A lease is one node's use of one worktree.

A worker may still have files that a node left there before it moved to another worker. Files therefore count
only under the node's latest lease, and only while a snapshot is recorded for that lease.
"""

import json
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

from rootrun.base.files import replace_file

FILE = "stays.json"


def discard(folder: Path) -> None:
    """Forget all leases. A drain without a cluster makes the workers' files out of date."""
    (folder / FILE).unlink(missing_ok=True)


class Leases:
    def __init__(self, folder: Path, valid: Callable[[str], bool]) -> None:
        self.inbox = folder / "inbox"  # collects the git objects that workers send back
        shutil.rmtree(self.inbox, ignore_errors=True)
        self._file = folder / FILE
        stored = json.loads(self._file.read_text() or "{}") if self._file.exists() else {}
        # By the node's ref: the lease, and the snapshot that its files are based on.
        self._leases: dict[str, tuple[str, str | None]] = {r: tuple(s) for r, s in stored.items() if valid(r)}

    @property
    def live(self) -> set[str]:
        return {lease for lease, _ in self._leases.values()}

    def get(self, ref: str) -> tuple[str, str | None]:
        return self._leases.get(ref, ("", None))

    def begin(self, ref: str) -> None:
        self._leases[ref] = f"refs/rootrun/stays/{uuid.uuid4().hex}", None
        self._save()

    def set_work(self, ref: str, work: str | None) -> None:
        if ref in self._leases and self._leases[ref][1] != work:
            self._leases[ref] = self._leases[ref][0], work
            self._save()

    def end(self, ref: str) -> None:
        if self._leases.pop(ref, None):
            self._save()

    def _save(self) -> None:
        replace_file(self._file, json.dumps(self._leases).encode())
