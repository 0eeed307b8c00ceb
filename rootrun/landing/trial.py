"""Running the gate on unfinished work, for a specialist or a person who asks for that."""

import os
import stat
from collections.abc import Awaitable, Callable
from contextlib import suppress

from rootrun.base.text import one_line
from rootrun.git.repo import Repo
from rootrun.workspace import Workspace
from rootrun.workspace.results import GateResult, Green, MessageRefused, Rewrote

MAX_REWRITES = 3


async def until_settled(run: Callable[[str], Awaitable[GateResult]], work: str) -> GateResult:
    """A formatter's first run says nothing about the other checks, so its result is run again."""
    for _ in range(MAX_REWRITES):
        if not isinstance(result := await run(work), Rewrote):
            break
        work = result.work
    return result


def has_passed(result: GateResult) -> bool:
    """The commit's message is not written yet, so a hook's objection to the stand-in does not count."""
    return isinstance(result, Green | MessageRefused)


async def copy_rewrites(repo: Repo, before: str, after: str, source: Workspace, target: Workspace) -> str:
    """Copy the hook's changes to the worktree that the work came from. Returns what to say about them."""
    if not (paths := repo.changed(after, before)):
        return ""
    now = await target.snapshot()
    for name, old, new in repo.changes(after, before):
        # Writing would follow a link. What is not copied, such as a deletion too, is reported below.
        is_file = new and all(stat.S_ISREG(entry[1]) for entry in (old, new) if entry)
        if is_file and repo.version(now, path := os.fsdecode(name)) == repo.version(before, path):
            with suppress(OSError):
                await target.write(path, await source.read(path))
    missed = set(paths).intersection(repo.changed(await target.snapshot(), after))
    said = f"The hook rewrote {one_line(', '.join(paths), 1000)}, and the worktree now has those changes."
    return f"{said} It lacks those to {one_line(', '.join(sorted(missed)), 1000)}." if missed else said


def verdict(result: GateResult, rewrites: str) -> str:
    if isinstance(result, MessageRefused):  # its output is about the stand-in message
        return f"The gate is green. {rewrites}".strip()
    failed = [name for name, passed in result.checks.items() if not passed]
    lead = "The gate is green." if has_passed(result) else "The gate is red."
    lead += f" What failed: {', '.join(failed)}." if failed else ""
    return f"{result.output.rstrip()}\n{lead} {rewrites}".strip()
