"""The gate. Every run of the repository's hook starts here, so that `limits.gates` holds for all of them."""

import shutil
from dataclasses import replace

import anyio

from rootrun.base.writeset import WriteSet
from rootrun.config import Config
from rootrun.errors import NeedsPerson, RootrunError
from rootrun.git.merging import Merger
from rootrun.git.repo import Repo
from rootrun.landing.write_policy import WritePolicy
from rootrun.workspace import Checkout, Workspace
from rootrun.workspace.hook_output import fails_alike
from rootrun.workspace.imports import NOT_THE_NODES_CODE, imported_from_outside
from rootrun.workspace.results import GateResult, Green, Red, SetupFailed

FULL_DISK_BYTES = 1_000_000
_UNSTEADY = (
    "The hook failed and then passed on the very same files, so a check is flaky or was disturbed. "
    "If your tests share a port or a database, set `limits.gates` to 1."
)


class Gate:
    def __init__(self, repo: Repo, config: Config) -> None:
        self.base_failure: str | None = None  # its output on the untouched base: "" if green, None if untried
        self.failed_trees: set[str] = set()
        self._repo = repo
        # These are not logged, as the next drain's hook may differ.
        self._passes: dict[tuple[str, str], GateResult] = {}
        self._said: set[str] = set()
        # Only what is installed in a worktree can lead back to the checkout in ways that nothing redirects.
        self._imports_unchecked = bool(config.setup) or (repo.root / ".worktreeinclude").exists()
        self._generated = {path: rule.regenerate for path, rule in config.merge.items() if rule.regenerate}
        self._limit = anyio.Semaphore(config.limits.gates, fast_acquire=True)

    async def run(self, workspace: Checkout, work: str, message: str) -> GateResult:
        async with self._limit:
            return await workspace.run_hooks(work, message)

    def remember_pass(self, result: GateResult) -> None:
        self._passes[self._key(result.work)] = result

    async def run_to_land(self, workspace: Checkout, work: str, message: str) -> GateResult:
        """If the pre-commit hook has passed this very tree on this parent, only the message hooks run."""
        if not (passed := self._passes.pop(self._key(work), None)):
            return await self.run(workspace, work, message)
        async with self._limit:
            result = await workspace.run_hooks(work, message, pre_commit=False)
        if not isinstance(result, Green):
            return result
        checks = {name: True for name, green in passed.checks.items() if green}
        doubt = passed.doubt if isinstance(passed, Green) else ""
        return replace(result, output=passed.output, checks=checks, doubt=doubt, reused=True)

    def _key(self, work: str) -> tuple[str, str]:
        return self._repo.tree(work), self._repo.parent(work)

    async def run_tests(self, workspace: Checkout, work: str, command: str) -> GateResult:
        """Tests compete with the hook for the same ports and databases, so they share its limit."""
        async with self._limit:
            return await workspace.run_tests(work, command)

    async def try_base(self, workspace: Checkout, base: str, message: str) -> None:
        result = await self.run(workspace, self._repo.all_staged(base), message)
        self.base_failure = (result.output or "(no output)") if isinstance(result, Red | SetupFailed) else ""

    def fails_as_on_base(self, output: str) -> bool:
        return bool(self.base_failure) and fails_alike(output, self.base_failure or "")

    async def doubts(self, green: Green, workspace: Workspace) -> list[str]:
        """Why a green result may mean less than it seems to. A drain gives each reason once."""
        found = [green.doubt if self._repo.changed(green.work) else ""]
        if self._repo.tree(green.work) in self.failed_trees:
            found.append(_UNSTEADY)
        if self._imports_unchecked:
            self._imports_unchecked = False
            paths = await imported_from_outside(self._repo, workspace)
            if path := next((path for path in paths if path.is_relative_to(self._repo.root)), None):
                found.append(f"The hook passed, but code is imported from {path}. {NOT_THE_NODES_CODE}")
        new = [doubt for doubt in found if doubt and doubt not in self._said]
        self._said.update(new)
        return new

    async def regenerate(self, workspace: Checkout, work: str, policy: WritePolicy) -> tuple[str, str]:
        """The snapshot with its generated files made again, and the output of a command that failed."""
        if not self._generated:
            return work, ""
        result = await workspace.regenerate(work, list(dict.fromkeys(self._generated.values())))
        if not isinstance(result, Green):
            return work, result.output
        paths = list(filter(WriteSet(self._generated).covers, self._repo.changed(result.work, work)))
        if not paths:
            return work, ""
        if gate_files := policy.unnamed_gate_files(paths):
            raise NeedsPerson(f"`merge` would regenerate the gate's own files: {', '.join(gate_files)}.")
        tree = self._repo.tree(Merger(self._repo, {}).part(result.work, work, paths))
        return self._repo.snapshot(tree, self._repo.parent(work), work), ""


def refuse_full_disk(workspace: Workspace, repo: Repo) -> None:
    """Anything can fail on a full disk, and no node should be blamed for that."""
    free = {workspace.path: workspace.free_bytes(), repo.git_dir: shutil.disk_usage(repo.git_dir).free}
    for folder in (folder for folder in free if free[folder] < FULL_DISK_BYTES):
        hint = "Free some space, then run the same command. The worktrees are kept."
        raise RootrunError(f"The disk that holds {folder} is full.", hint)
