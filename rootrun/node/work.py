"""A node's work: its latest snapshot, and the worktree that shows it."""

from dataclasses import dataclass

import anyio

from rootrun.base.masking import mask_own
from rootrun.base.text import excerpt, quoted
from rootrun.git.merging import Merger
from rootrun.git.repo import Repo
from rootrun.roles.prompting import DIFF_CHARACTERS
from rootrun.workspace import Workspace


@dataclass(frozen=True)
class NodeWork:
    ref: str
    workspace: Workspace
    repo: Repo
    merger: Merger

    @property
    def snapshot(self) -> str:
        return str(self.repo.ref(self.ref))

    @property
    def parent(self) -> str:
        return self.repo.parent(self.snapshot)

    def changed(self) -> list[str]:
        return self.repo.changed(self.snapshot)

    async def save(self) -> None:
        if self.workspace.work:
            with anyio.CancelScope(shield=True):
                await self.workspace.snapshot()

    async def restore(self) -> None:
        """Check the snapshot out again, if a hook or a reviewer may have changed the worktree."""
        if not self.workspace.work and self.repo.ref(self.ref):
            await self.workspace.move(self.snapshot)

    def comparable(self, earlier: str) -> str:
        """An earlier snapshot on the work's present parent, so that a diff shows only this node's edits."""
        return self.merger.move(earlier, self.parent)[0]

    async def for_prompt(self, name: str, diff: str) -> str:
        """Quote a diff. One that is too long is cut, and the whole of it is stored under `name`."""
        if len(diff := mask_own(diff)) <= DIFF_CHARACTERS:
            return quoted(diff) if diff else "Nothing."
        path = await self.workspace.write_scratch(name, diff)
        lead = f"The diff is too long for this prompt. Read all of it in {path}"
        return f"{lead}\n\n{quoted(excerpt(diff, DIFF_CHARACTERS))}"
