"""A workspace on this machine: one pooled worktree."""

import errno
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rootrun import process
from rootrun.errors import NeedsPerson, RootrunError
from rootrun.git.gate import Gate
from rootrun.git.program import GIT, GitError, git_async, without_git_variables
from rootrun.git.worktrees import Worktree
from rootrun.workspace import Output, Verdict
from rootrun.workspace.environment import Environment

MAX_FILE_BYTES = 20_000_000


@dataclass(frozen=True)
class Fittings:
    """What every worktree of a drain gets."""

    gate: Gate
    included: dict[str, Path]
    setup: Sequence[str]
    environment: Environment
    deadline: float  # seconds, for one run of setup or the hook


class LocalWorkspace:
    def __init__(self, tree: Worktree, fittings: Fittings) -> None:
        self.tree = tree
        self._repo = tree.repo
        self._fittings = fittings
        self._env = fittings.environment.of(tree.path)
        self._set_up_for: str | None = None  # the tree that setup last passed on

    @property
    def path(self) -> str:
        return str(self.tree.path)

    async def run(self, command: str, timeout: float) -> Output:
        return await self._logged("shell", ["bash", "-c", command], self._env, timeout)

    async def run_agent(self, command: Sequence[str], env: Mapping[str, str], stdin: str) -> Output:
        env = {**without_git_variables(), "PWD": self.path, "ROOTRUN_SLOT": self.tree.path.name, **env}
        log = self._new_log("agent")
        with log.open("ab") as errors, tempfile.TemporaryFile() as out:
            status = await process.run(
                command, cwd=self.tree.path, env=env, stdin=stdin.encode(), stdout=out, stderr=errors
            )
            out.seek(max(0, out.seek(0, os.SEEK_END) - MAX_FILE_BYTES))
            printed = out.read()
            errors.write(printed)
        last_line = printed.rstrip().rpartition(b"\n")[2].decode(errors="replace")
        return Output(status, process.read_log(log, 2000), last_line)

    async def read(self, path: str) -> bytes:
        file = self._inside(path, self.tree.path, self.tree.scratch)
        if file.stat().st_size > MAX_FILE_BYTES:
            raise OSError(errno.EFBIG, f"it is over {MAX_FILE_BYTES:,} bytes")
        return file.read_bytes()

    async def write(self, path: str, content: bytes) -> None:
        file = self._inside(path, self.tree.path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)

    async def keep(self, name: str, text: str) -> str:
        (self.tree.scratch / name).write_text(text, "utf-8", "replace")
        return str(self.tree.scratch / name)

    async def snapshot(self) -> str:
        return await snapshot(self.tree)

    async def move(self, work: str) -> str | None:
        failure = await self._lay_out(work)
        self.tree.mark(work)
        return failure

    async def commit(self, work: str, message: str) -> Verdict:
        if failure := await self._lay_out(work):
            self.tree.mark(work)
            return Verdict(False, work, message, failure)
        proof = self._new_log("proof")
        hooks = ("-c", f"core.hooksPath={self._fittings.gate.shims}")
        commit = ("commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--cleanup=whitespace")
        command = [*GIT, *hooks, *commit, "--file", await self.keep("message", message)]
        env = self._env | {"ROOTRUN_PROOF": str(proof)}
        done = await self._logged("gate", command, env, self._fittings.deadline)
        ran = proof.read_text().split()
        if done.status is None:
            await self.move(work)
            return Verdict(False, work, message, f"{done.text}\nThe hook ran past limits.gate_minutes.")
        red = any(not result.endswith("=0") for result in ran)
        if not red and (done.status != 0 or "pre-commit=0" not in ran):
            cause = f"`git commit` did not get through the hook in {self.path}:\n{done.text}"
            raise RootrunError(cause, "Mend what git reports, then run the same command again.")
        parent = self._repo.parent(work)
        # New files that the hook leaves, such as caches, are not rewrites unless it stages them.
        after = await self.tree.write_tree(parent, new_files=False)
        rewrote = after != self._repo.tree(work)
        if not red and not rewrote:
            made = await git_async(self.tree.path, "rev-parse", "HEAD")
            return Verdict(True, work, self._repo.message(made), done.text)
        work = self._repo.snapshot(after, parent, work) if rewrote else work
        await self.move(work)
        if red and "pre-commit=0" in ran:
            return Verdict(False, work, message, f"The commit message was refused.\n{done.text}", True)
        return Verdict(False, work, message, done.text)

    async def _lay_out(self, work: str) -> str | None:
        parent = self._repo.parent(work)
        await self.tree.check_out(work, parent)
        self._copy_in()
        failure = None
        if self._set_up_for != self._repo.tree(work):
            failure = await self._set_up()
            self._set_up_for = None if failure else self._repo.tree(work)
            furnished = self._fittings.setup or self._fittings.included or self._fittings.gate.carried
            if furnished and await self.tree.adopt_furniture():
                await self.tree.check_out(work, parent)  # setup has no say in what is committed
        return failure

    def _copy_in(self) -> None:
        for path, source in (self._fittings.included | self._fittings.gate.carried).items():
            target = self.tree.path / path
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_file():
                target.unlink(missing_ok=True)
                shutil.copy2(source, target)
            elif source.is_dir() and not target.exists():
                shutil.copytree(source, target, symlinks=True)

    async def _set_up(self) -> str | None:
        for command in self._fittings.setup:
            done = await self._logged("setup", ["bash", "-ec", command], self._env, self._fittings.deadline)
            if done.status != 0:
                how = "ran past limits.gate_minutes" if done.status is None else f"exited {done.status}"
                return f"The setup command `{command}` {how}:\n{done.text}"
        return None

    async def _logged(self, name: str, command: list[str], env: dict[str, str], timeout: float) -> Output:
        log = self._new_log(name)
        with log.open("ab") as out:
            status = await process.run(
                command, cwd=self.tree.path, env=env, stdout=out, stderr=out, timeout=timeout
            )
        return Output(status, process.read_log(log))

    def _new_log(self, name: str) -> Path:
        handle, path = tempfile.mkstemp(".log", f"{name}-", self.tree.scratch)
        os.close(handle)
        return Path(path)

    def _inside(self, path: str, *folders: Path) -> Path:
        file = Path(os.path.realpath(self.tree.path / path))
        within = [file.relative_to(folder) for folder in folders if file.is_relative_to(folder)]
        if not within or ".git" in map(str.lower, within[0].parts):
            raise OSError(errno.EACCES, "it is outside the worktree, or in .git")
        if file.exists() and not file.is_file():
            raise OSError(errno.EISDIR, "it is not a regular file")
        return file


async def snapshot(tree: Worktree) -> str:
    """Save a worktree's files under its holder's ref. If that fails, the files stay as they are."""
    work = tree.label.work
    assert work, "the runner was rewriting these files"
    parent = tree.repo.parent(work)
    try:
        files = await tree.write_tree(parent, new_files=True)
    except (GitError, OSError) as error:
        raise NeedsPerson(f"The work could not be saved, so it is only in the worktree. {error}") from None
    tree.mark(work if files == tree.repo.tree(work) else tree.repo.snapshot(files, parent, work))
    return tree.label.work or work
