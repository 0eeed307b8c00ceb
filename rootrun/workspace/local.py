"""A workspace on this machine: one pooled worktree."""

import errno
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

import anyio

from rootrun.errors import Fault, NeedsPerson
from rootrun.git.program import GIT, GitError, without_git_variables
from rootrun.git.submodules import submodule_commands
from rootrun.system import process, sandbox
from rootrun.workspace import Hear, HostTask, Output, T, Verdict
from rootrun.workspace.clis import Shell, make_shell, run_watched
from rootrun.workspace.hooks import NOT_RUN
from rootrun.workspace.logs import finish_log
from rootrun.workspace.private_git import PrivateGit
from rootrun.workspace.settings import WorkspaceSettings
from rootrun.workspace.worktree import Worktree

MAX_FILE_BYTES = 20_000_000


class LocalWorkspace:
    def __init__(self, tree: Worktree, settings: WorkspaceSettings) -> None:
        self.tree = tree
        self.confined = settings.rules is not None
        self._repo = tree.repo
        self._settings = settings
        self._deadline = settings.config.limits.gate_minutes * 60
        self._private_git = PrivateGit(tree, settings.template)
        self._set_up_for: str | None = None  # the tree that setup last passed on

    @property
    def path(self) -> str:
        return str(self.tree.path)

    @property
    def work(self) -> str | None:
        return self.tree.label.work

    def invalidate(self) -> None:
        self.tree.mark(None)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.tree.path).free

    async def run(self, command: str, timeout: float, read_only: bool = False) -> Output:
        return await self._untrusted("shell", ["bash", "-c", command], timeout, read_only=read_only)

    async def run_agent(
        self, command: Sequence[str], env: Mapping[str, str], stdin: str, keep: bool
    ) -> Output:
        if not keep:
            self.invalidate()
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
        return Output(status, await finish_log(log, 2000), last_line)

    async def run_on_host(self, task: HostTask[T], hear: Hear) -> T:
        return await task(self, hear)

    async def shell(self, read_only: bool) -> Shell:
        """For an agent CLI that `run_cli` is about to start."""
        policy = self._policy(read_only, self._settings.config.confine.network and not read_only)
        if read_only:
            del policy.rules[self._private_git.path]
        env = await self._settings.environment.of(self.tree.path)
        return make_shell(env, policy if self.confined else None, policy.tmp, self._kept())

    async def run_cli(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        stdin: str,
        read_only: bool,
        watch: Callable[[bytes], None],
    ) -> Output:
        """Unconfined, but with no keys beyond `env`. `watch` gets each line of standard output."""
        if read_only:
            self.invalidate()
        log = self._new_log("cli")
        # Readers need no stand-in, so several can share a worktree.
        async with nullcontext() if read_only else self._private_git.in_place():
            with log.open("ab") as errors:
                status = await run_watched(command, self.tree.path, env, stdin, errors, watch)
        return Output(status, await finish_log(log, 2000))

    async def prepare_read_only(self) -> None:
        self._private_git.discard()
        self.tree.set_head(self._repo.parent(str(self.tree.label.work)))

    async def read(self, path: str) -> bytes:
        folder = Path(path).parent
        kept = folder in (self.tree.scratch, self._kept())
        file = self._inside(Path(path).name, folder) if kept else self._inside(path, self.tree.path)
        if file.stat().st_size > MAX_FILE_BYTES:
            raise OSError(errno.EFBIG, f"it is over {MAX_FILE_BYTES:,} bytes")
        return file.read_bytes()

    async def write(self, path: str, content: bytes) -> None:
        file = self._inside(path, self.tree.path)
        file.parent.mkdir(parents=True, exist_ok=True)
        # Written aside first: a kill or a full disk must not leave half a file, nor a hard link be followed.
        draft = self.tree.scratch / "draft"
        draft.unlink(missing_ok=True)
        draft.write_bytes(content)
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)

    def delete(self, path: str) -> None:
        self._inside(path, self.tree.path).unlink(missing_ok=True)

    async def write_scratch(self, name: str, text: str) -> str:
        file = self._kept() / name
        file.write_text(text, "utf-8", "replace")
        return str(file)

    async def snapshot(self) -> str:
        return await snapshot(self.tree)

    async def left_out(self, paths: Sequence[str]) -> list[str]:
        return self.tree.left_out(paths)

    async def move(self, work: str) -> str | None:
        failure = await self._lay_out(work)
        self.tree.mark(work)
        return failure

    async def commit(self, work: str, message: str) -> Verdict:
        if failure := await self._lay_out(work):
            return Verdict(False, work, message, failure)
        hooks = ("-c", f"core.hooksPath={self._settings.hooks.shims}")
        commit = ("commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--cleanup=whitespace")
        command = [
            process.program("git"),
            *GIT[1:],
            *hooks,
            *commit,
            "--file",
            await self.write_scratch("message", message),
        ]
        proof = self._private_git.path / "proof"
        done = await self._untrusted("gate", command, self._deadline, ROOTRUN_PROOF=str(proof))
        if isinstance(done.status, str):
            return Verdict(False, work, message, f"{done.text}\nThe hook {_how(done.status)}.")
        ran = proof.read_text().split() if proof.is_file() else []
        red = any(not result.endswith("=0") for result in ran)
        if not red and (done.status != 0 or "pre-commit=0" not in ran or NOT_RUN in done.text.split("\n")):
            raise GitError("commit", self.tree.path, done.text or "The hook did not run.")
        if not red:
            committed, message = self._private_git.head()
            if committed == self._repo.tree(work) and await self.tree.tidy():
                return Verdict(True, work, message, done.text)
        # New files that the hook leaves, such as caches, are not rewrites unless it stages them.
        after = await self.tree.write_tree(new_files=await self._private_git.staged_since(work))
        if not red and committed == after == self._repo.tree(work):  # files were only touched
            return Verdict(True, work, message, done.text)
        if after != self._repo.tree(work):
            work = self._repo.snapshot(after, self._repo.parent(work), work)
        if red and "pre-commit=0" in ran:
            return Verdict(False, work, message, f"The commit message was refused.\n{done.text}", True)
        return Verdict(False, work, message, done.text)

    async def attempt(self, work: str, command: str) -> str | None:
        return await self._lay_out(work) or await self._run_all("tests_first", [command])

    async def regenerate(self, work: str, commands: Sequence[str]) -> tuple[str, str | None]:
        await self._lay_out(work)  # setup may well fail until a lockfile is made afresh
        if failure := await self._run_all("regenerate", commands):
            return work, failure
        return self._repo.snapshot(await self.tree.write_tree(), work), None

    async def _lay_out(self, work: str) -> str | None:
        await anyio.to_thread.run_sync(self._clear_scratch)
        await self.tree.check_out(work)
        if self._settings.included or self._settings.hooks.carried:
            await anyio.to_thread.run_sync(self._copy_in)
        due, setup = self._set_up_for != self._repo.tree(work), self._settings.config.setup
        failure = await self._fill_submodules(work) or (await self._run_all("setup", setup) if due else None)
        if due:
            self._set_up_for = None if failure else self._repo.tree(work)
            adds_files = setup or self._settings.included or self._settings.hooks.carried
            if adds_files and await self.tree.record_setup_files():
                await self.tree.check_out(work)  # setup has no say in what is committed
        self._private_git.discard()
        return failure

    def _clear_scratch(self) -> None:
        self.tree.sweep()
        self._private_git.discard()

    def _copy_in(self) -> None:
        for path, source in (self._settings.included | self._settings.hooks.carried).items():
            target = self.tree.path / path
            if not target.parent.resolve().is_relative_to(self.tree.path):
                raise NeedsPerson(f"{path} cannot be copied in: a link above it leaves the worktree.")
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_file():
                target.unlink(missing_ok=True)
                shutil.copy2(source, target)
            elif source.is_dir() and not os.path.lexists(target):
                shutil.copytree(source, target, symlinks=True)

    async def _fill_submodules(self, work: str) -> str | None:
        if self._repo.read(work, ".gitmodules") is None:
            return None
        script = "\n".join(submodule_commands(self._repo.root, work))
        done = await self._untrusted("submodules", ["bash", "-ec", script], self._deadline)
        hint = "A submodule could not be filled. Run `git submodule update --recursive` in your checkout."
        return f"{hint}\n{done.text}" if done.status else None

    async def _run_all(self, name: str, commands: Sequence[str]) -> str | None:
        for command in commands:
            done = await self._untrusted(name, ["bash", "-ec", command], self._deadline)
            if done.status != 0:
                return f"The {name} command `{command}` {_how(done.status)}:\n{done.text}"
        return None

    async def _untrusted(
        self, name: str, command: list[str], timeout: float, read_only: bool = False, **variables: str
    ) -> Output:
        """Run what a model wrote, or what runs its code: confined, without keys, on the stand-in."""
        env, log = await self._settings.environment.of(self.tree.path) | variables, self._new_log(name)
        if self.confined:
            network = name in ("setup", "regenerate") or self._settings.config.confine.network
            policy = self._policy(read_only, network)
            command = sandbox.confined(command, policy)
            env |= {"XDG_CACHE_HOME": str(policy.tmp / "cache")} if read_only else {}
        async with self._private_git.in_place():
            with log.open("ab") as out:
                status = await process.run(
                    command, cwd=self.tree.path, env=env, stdout=out, stderr=out, timeout=timeout
                )
        return Output(status, await finish_log(log))

    def _policy(self, read_only: bool, network: bool) -> sandbox.Policy:
        tmp = self.tree.scratch / "tmp"
        tmp.mkdir(exist_ok=True)
        rules = dict(self._settings.rules or {})
        rules[self.tree.path], rules[self.tree.path / ".git"] = "write", "read"
        if read_only:
            rules = {path: "read" if access == "write" else access for path, access in rules.items()}
        rules[self._private_git.path] = rules[tmp] = "write"
        return sandbox.Policy(rules, tmp, network)

    def _kept(self) -> Path:
        """A folder of its own, so that a CLI's file tools can be given it without the rest of the scratch."""
        (folder := self.tree.scratch / "kept").mkdir(exist_ok=True)
        return folder

    def _new_log(self, name: str) -> Path:
        handle, path = tempfile.mkstemp(".log", f"{name}-", self.tree.scratch)
        os.close(handle)
        return Path(path)

    def _inside(self, path: str, folder: Path) -> Path:
        file = Path(os.path.realpath(folder / path))
        if not file.is_relative_to(folder) or ".git" in map(str.lower, file.relative_to(folder).parts):
            raise OSError(errno.EACCES, "it is outside the worktree, or in .git")
        if path.startswith("/") or ".." in Path(path).parts:
            raise OSError(errno.EINVAL, "give the path from the repository root, with no leading / or '..'")
        if file.exists() and not file.is_file():
            raise OSError(errno.EISDIR, "it is not a regular file")
        return file


async def snapshot(tree: Worktree) -> str:
    """Save a worktree's files under its holder's ref. If that fails, the files stay as they are."""
    work = tree.label.work
    assert work, "the runner was rewriting these files"
    try:
        files = await tree.write_tree()
    except (GitError, OSError) as error:
        raise Fault(f"The work could not be saved, so it is only in the worktree. {error}") from None
    if files != tree.repo.tree(work):
        work = tree.repo.snapshot(files, tree.repo.parent(work), work)
    tree.mark(work)
    return work


def _how(status: process.Status) -> str:
    return "ran past limits.gate_minutes" if status == "timeout" else process.describe(status)
