"""`doctor`'s experiments on the gate. Each changes one thing, runs the hook, and sees if that mattered."""

import os
import time
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rootrun.base.text import around_failure, excerpt, one_line
from rootrun.config import Config
from rootrun.git.program import git
from rootrun.git.repo import Repo
from rootrun.landing.gate import Gate
from rootrun.workspace.imports import NOT_THE_NODES_CODE, OWN_ENVIRONMENT, imported_from_outside
from rootrun.workspace.local import LocalWorkspace
from rootrun.workspace.pool import Pool
from rootrun.workspace.results import GateResult, Green, MessageRefused, Red, Rewrote, SetupFailed
from rootrun.workspace.settings import prepare_workspaces

WORK = "refs/rootrun/(doctor)"
MOST_BROKEN = 200
LARGE_BYTES = 50_000_000

_SOURCES = ".c .cc .cpp .cs .ex .go .java .js .jsx .kt .php .py .rb .rs .sh .swift .ts .tsx .vue"
_NONSENSE = b"\n<<<<<<< rootrun doctor\n) ] } this is not code \n=======\n>>>>>>> rootrun doctor\n"
_CONFINE = "Add the path that it needs to `confine.writable` or `confine.readable` in the config."


@dataclass(frozen=True)
class Check:
    name: str
    result: Literal["ok", "warn", "fail"]
    detail: str
    remedy: str = ""


class GateTrials:
    def __init__(self, repo: Repo, config: Config, pool: Pool, head: str, branch: str) -> None:
        self._repo, self._config, self._pool, self._head, self._branch = repo, config, pool, head, branch
        self._base = repo.all_staged(head)
        self._tracked = repo.changed(self._base)

    async def run(self) -> AsyncIterator[Check]:
        self._repo.fetch_files(self._head)
        workspace, began = self._workspace(), time.monotonic()
        if failure := await workspace.move(self._base):
            remedy = await self._remedy(workspace, "Correct `setup:` in the config.")
            yield Check("setup", "fail", excerpt(failure, 3000), remedy)
            return
        prepared = time.monotonic() - began
        yield Check("setup", "ok", "It ran." if self._config.setup else "There is none.")
        imports = await self._imports(workspace)
        began = time.monotonic()
        result = await self._gate(workspace, self._base)
        cost = _cost(workspace, prepared, time.monotonic() - began)
        passed = isinstance(result, Green | MessageRefused)
        if passed and workspace.confined and not imports:
            imports = await self._without_checkout()
        yield imports or Check("imports", "ok", "Tests in a worktree would not import your checkout's code.")
        yield await self._verdict(workspace, result)
        if passed and (check := await self._on_broken_files()):
            yield check
        yield cost

    def _workspace(self, branch: str = "", **changes: object) -> LocalWorkspace:
        lenient = {"sandbox": "off" if self._config.sandbox == "off" else "auto"}
        config = self._config.model_copy(update=lenient | changes)
        settings = prepare_workspaces(self._repo, config, self._pool, self._head, branch or self._branch)
        return LocalWorkspace(self._pool.take(WORK, self._head), settings)

    async def _gate(self, workspace: LocalWorkspace, work: str) -> GateResult:
        return await Gate(self._repo, self._config).run(workspace, work, "Try the gate")

    async def _verdict(self, workspace: LocalWorkspace, result: GateResult) -> Check:
        match result:
            case Green(doubt=doubt) if doubt:
                return Check("gate", "warn", doubt)
            case Green() | MessageRefused():
                return Check("gate", "ok", "The hook passes when it is run on every file of HEAD.")
            case Rewrote(work):
                paths = one_line(", ".join(self._repo.changed(work, self._base)), 300)
                return Check("gate", "warn", f"On HEAD the hook rewrites {paths}.", "Commit those edits.")
        detail = (
            f"The hook fails when it is run on every file of HEAD:\n{around_failure(result.output, 3000)}"
        )
        remedy = await self._remedy(workspace, f"Fix that, and commit the fix. {OWN_ENVIRONMENT}")
        return Check("gate", "fail", detail, remedy)

    async def _remedy(self, workspace: LocalWorkspace, usual: str) -> str:
        """HEAD is the user's own code, so it may run unconfined, unless they have ruled that out."""
        if not workspace.confined:
            return usual
        if self._config.sandbox == "required":
            return f"{usual} The sandbox could also be the cause. {_CONFINE}"
        if isinstance(await self._gate(self._workspace(sandbox="off"), self._base), Red | SetupFailed):
            return usual
        return f"It passes outside the sandbox. {_CONFINE}"

    async def _imports(self, workspace: LocalWorkspace) -> Check | None:
        for path in await imported_from_outside(self._repo, workspace):
            if (in_checkout := path.is_relative_to(self._repo.root)) or path.suffix == ".py":
                detail = f"In a worktree, code is imported from {path}."
                return Check("imports", "fail" if in_checkout else "warn", detail, NOT_THE_NODES_CODE)
        return None

    async def _without_checkout(self) -> Check | None:
        """Whatever the language or layout, a hook that needs the checkout's sources is testing them."""
        sources = {path.partition("/")[0] for path in self._sources()}
        confine = self._config.confine.anchored(self._repo.root, hidden=[f"./{name}" for name in sources])
        result = await self._gate(self._workspace(confine=confine), self._base) if sources else None
        if isinstance(result, Red):
            lead = "The hook fails once your checkout's source files are hidden, so it may be testing those"
            return Check(
                "imports", "warn", f"{lead}:\n{around_failure(result.output, 1500)}", OWN_ENVIRONMENT
            )
        return None

    async def _on_broken_files(self) -> Check | None:
        if not (sources := self._sources()):
            return None
        workspace = self._workspace()
        await workspace.move(self._repo.snapshot(self._repo.tree(self._head), self._head))
        for path in sources[:: len(sources) // MOST_BROKEN + 1]:
            await workspace.write(path, await workspace.read(path) + _NONSENSE)
        work = await workspace.snapshot()
        if isinstance(result := await self._gate(workspace, work), SetupFailed):
            return None
        if not isinstance(result, Green | MessageRefused):
            return Check("checks", "ok", "The hook fails when source files are broken on purpose.")
        detail = "The hook passes even when source files are broken on purpose"
        usual = git(self._repo.root, "branch", "--show-current")
        if usual and not isinstance(await self._gate(self._workspace(usual), work), Green | MessageRefused):
            remedy = "Give the graph a `branch:` on which the checks run, and try `rootrun doctor GRAPH`."
            return Check("checks", "fail", f"{detail} on {self._branch}, but not on {usual}.", remedy)
        return Check("checks", "warn", f"{detail}.", "Have it run your linter or your tests.")

    def _sources(self) -> list[str]:
        named = (path for path in self._tracked if os.path.splitext(path)[1] in _SOURCES.split())
        return [path for path in named if path[0] != "." and not (self._repo.root / path).is_symlink()]


def _cost(workspace: LocalWorkspace, prepared: float, gated: float) -> Check:
    tree = workspace.tree
    sizes = {path: unshared_bytes(tree.path / path) for path in tree.label.setup_files}
    detail = f"A worktree takes {unshared_bytes(tree.path) / 1e6:,.0f} MB of its own, and "
    detail += f"{prepared:.1f} s to prepare. The hook's first run in it took {gated:.1f} s."
    advice = []
    if large := [path for path, size in sizes.items() if size > LARGE_BYTES]:
        lead = f"Most of that is {one_line(', '.join(large))}."
        advice.append(f"{lead} pnpm and uv share packages among worktrees, if they are on one disk.")
    if tree.cleaner.deleted:
        lead = f"The hook makes {one_line(', '.join(tree.cleaner.deleted))} again for every node."
        advice.append(f"{lead} List a cache under `caches:` and ignore it, and install packages in `setup:`.")
    return Check("worktree", "ok", detail, " ".join(advice))


def unshared_bytes(folder: Path) -> int:
    """A file that is also linked from elsewhere, such as a package store, takes no more space."""
    files = [os.lstat(os.path.join(parent, name)) for parent, _, names in os.walk(folder) for name in names]
    links = Counter(file.st_ino for file in files)
    return sum(file.st_blocks * 512 // file.st_nlink for file in files if links[file.st_ino] == file.st_nlink)
