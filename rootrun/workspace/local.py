"""A workspace on this machine: one pooled worktree."""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path

import anyio

from rootrun.base.masking import without_forge_tokens
from rootrun.errors import NeedsPerson
from rootrun.git.program import without_git_variables
from rootrun.git.submodules import submodule_commands
from rootrun.system import process, sandbox
from rootrun.workspace import CliHost, Output, Report, T, paths
from rootrun.workspace.caches import Caches
from rootrun.workspace.clis import Shell, make_shell, run_watched
from rootrun.workspace.hook_output import fails_alike, opens_dot_git
from rootrun.workspace.hooks import describe, run_hooks
from rootrun.workspace.jobs import Jobs
from rootrun.workspace.logs import finish_log
from rootrun.workspace.private_git import PrivateGit
from rootrun.workspace.results import GateResult, Green, Red, SetupFailed
from rootrun.workspace.settings import WorkspaceSettings
from rootrun.workspace.setup import Setup
from rootrun.workspace.worktree import Worktree


class LocalWorkspace:
    def __init__(self, tree: Worktree, settings: WorkspaceSettings) -> None:
        self.tree = tree
        self.path = str(tree.path)
        self.confined = settings.rules is not None
        self._repo = tree.repo
        self._settings = settings
        self._gate_timeout = settings.config.limits.gate_minutes * 60
        self._private_git = PrivateGit(tree, settings.template)
        self._jobs: dict[str, Jobs] = {}  # by group
        self._files_to_copy = settings.included | settings.hooks.ignored_files
        run_setup = partial(self._run_all, "setup", settings.config.setup)
        self._setup = Setup(self._private_git, settings.config.setup, run_setup, settings.stores)
        tree.cleaner.caches = Caches(settings.config.caches)
        tree.hook_opens_dot_git |= settings.hooks.names_dot_git

    @property
    def work(self) -> str | None:
        return self.tree.label.work

    def invalidate(self) -> None:
        self.tree.mark(None)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.tree.path).free

    async def run(self, command: str, timeout: float, *, read_only: bool = False, group: str = "") -> Output:
        jobs = self._jobs.get(group)
        done = await self._run_untrusted("shell", ["bash", "-c", command], timeout, read_only, jobs)
        return Output(done.status, done.text + await jobs.news(done.status)) if jobs else done

    async def start_job(self, command: str, wait: float, *, read_only: bool, group: str) -> Output:
        jobs = self._jobs.setdefault(group, Jobs(self._private_git))
        policy = self._policy(read_only, self._settings.config.confine.network) if self.confined else None
        env = await self._environment() | _cache_variables(policy, read_only)
        return await jobs.start(command, env, policy, self._new_log("background"), wait)

    async def end_jobs(self, group: str | None = None) -> None:
        """With no group, every job ends, and its group is told at its next command."""
        for name, jobs in list(self._jobs.items()):
            if group in (name, None):
                await jobs.end()
        if group is not None:
            self._jobs.pop(group, None)

    async def run_agent(self, command: list[str], env: Mapping[str, str], stdin: str, keep: bool) -> Output:
        command = [self.program(command[0]), *command[1:]]
        if not keep:
            self.invalidate()
        users = without_forge_tokens(without_git_variables())
        env = {**users, "PWD": self.path, "ROOTRUN_SLOT": str(self.tree.slot), **env}
        log = self._new_log("agent")
        with log.open("ab") as errors, tempfile.TemporaryFile() as out:
            try:
                status = await process.run(
                    command, cwd=self.tree.path, env=env, stdin=stdin.encode(), stdout=out, stderr=errors
                )
            finally:  # the program's own git may have been ended along with it
                (self.tree.git_dir / "index.lock").unlink(missing_ok=True)
            out.seek(max(0, out.seek(0, os.SEEK_END) - paths.MAX_FILE_BYTES))
            printed = out.read()
            errors.write(printed)
        last_line = printed.rstrip().rpartition(b"\n")[2].decode(errors="replace")
        return Output(status, await finish_log(log, 2000), last_line)

    async def run_on_host(self, task: Callable[[CliHost, Report], Awaitable[T]], *, report: Report) -> T:
        return await task(self, report)

    async def shell(self, read_only: bool) -> Shell:
        """Prepare the shell for an agent CLI that `run_cli` is about to start."""
        policy = self._policy(read_only, self._settings.config.confine.network and not read_only)
        if read_only:
            del policy.rules[self._private_git.common_dir]
        env = await self._environment()
        return make_shell(env, policy if self.confined else None, policy.tmp, self._shared_folder())

    async def run_cli(
        self, command: list[str], env: Mapping[str, str], stdin: str, read_only: bool, on_line: Report
    ) -> Output:
        """The CLI runs unconfined, but with no keys beyond `env`. `on_line` gets each line that it prints."""
        async with self.hold_for_cli(read_only) as log:
            with log.open("ab") as errors:
                status = await run_watched(command, self.tree.path, env, stdin, errors, on_line)
        return Output(status, await finish_log(log, 2000))

    @asynccontextmanager
    async def hold_for_cli(self, read_only: bool) -> AsyncIterator[Path]:
        """Keep the worktree ready for an agent CLI while it runs. Yields the log for its errors."""
        if read_only:
            self.invalidate()
        # Read-only roles need no private git folder, so several can share a worktree.
        async with nullcontext() if read_only else self._private_git.in_place():
            yield self._new_log("cli")

    def program(self, name: str) -> str:
        """Where this machine has an agent's program, which may be a file of the user's checkout."""
        return self._settings.programs.get(name, name)

    async def prepare_read_only(self) -> None:
        self._private_git.discard()
        self.tree.set_head(self._repo.parent(str(self.tree.label.work)))

    async def read(self, path: str, reach: paths.Reach = "worktree") -> bytes:
        file = paths.resolved(path, self.tree.path)
        if self._is_own(file):
            return paths.read(file)
        file = Path(await self.locate(path, reach))
        if not self.confined:
            return paths.read(file)
        return await paths.read_confined(file, self._policy(True, False), await self._environment())

    async def locate(self, path: str, reach: paths.Reach) -> str:
        file = paths.resolved(path, self.tree.path)
        if self._is_own(file):
            return str(file)
        if reach == "shell" and self.confined:  # the sandbox decides, and its /tmp is not ours
            return str(paths.absolute(path, self.tree.path))
        if reach == "worktree":
            raise paths.outside(self.tree.path)
        paths.check_library(file, self._repo.root, self._settings.config.confine.hidden)
        return str(file)

    async def write(self, path: str, content: bytes) -> None:
        paths.write(paths.in_worktree(path, self.tree.path), content, self.tree.scratch / "draft")

    def delete(self, path: str) -> None:
        paths.in_worktree(path, self.tree.path).unlink(missing_ok=True)

    async def write_scratch(self, name: str, text: str) -> str:
        file = self._shared_folder() / name
        file.write_text(text, "utf-8", "replace")
        return str(file)

    async def snapshot(self) -> str:
        await self.end_jobs()
        return await self.tree.snapshot()

    async def left_out(self, paths: Sequence[str]) -> list[str]:
        return self.tree.left_out(paths)

    async def move(self, work: str) -> str | None:
        failure = await self._check_out(work)
        self.tree.mark(work)
        return failure

    async def run_hooks(self, work: str, message: str, pre_commit: bool = True) -> GateResult:
        """Two kinds of failure are rootrun's doing, and no specialist could fix them. Each gets one retry."""
        attempt = partial(self._try_hooks, work, message, pre_commit)
        tree, result = self.tree, await attempt()
        if not isinstance(result, Green) and not tree.hook_opens_dot_git and opens_dot_git(result.output):
            tree.hook_opens_dot_git = True
            result = await attempt()
        if isinstance(result, Red) and not tree.tried_cold and tree.cleaner.misses_output(result.output):
            tree.cleaner.keeps_caches = False
            warm, result = result, await attempt()
            tree.tried_cold, tree.cleaner.keeps_caches = True, fails_alike(warm.output, result.output)
        return result

    async def _try_hooks(self, work: str, message: str, pre_commit: bool) -> GateResult:
        if failure := await self._check_out(work):
            return SetupFailed(work, failure)
        run = partial(self._run_untrusted, "gate", timeout=self._gate_timeout)
        message_file = await self.write_scratch("message", message)
        return await run_hooks(self._settings.hooks, self._private_git, work, message_file, run, pre_commit)

    async def run_tests(self, work: str, command: str) -> GateResult:
        if failure := await self._check_out(work):
            return SetupFailed(work, failure)
        failure = await self._run_all("tests_first", [command])
        return Red(work, failure) if failure else Green(work, "")

    async def regenerate(self, work: str, commands: Sequence[str]) -> GateResult:
        await self._check_out(work)  # `setup` may well fail until the lock file has been regenerated
        if failure := await self._run_all("regenerate", commands):
            return Red(work, failure)
        return Green(self._repo.snapshot(await self.tree.write_tree(), work), "")

    async def _check_out(self, work: str) -> str | None:
        await self.end_jobs()  # a hook must not pass because of a server that the commit does not start
        await anyio.to_thread.run_sync(self._clear_scratch)
        await self.tree.check_out(work)
        if self._files_to_copy:
            await anyio.to_thread.run_sync(self._copy_files)
        copied = [path for path in self._files_to_copy if not self._repo.has(work, path)]
        failure = await self._fill_submodules(work) or await self._setup.update(work, copied)
        self._private_git.discard()
        return failure

    def _clear_scratch(self) -> None:
        self.tree.clear_stale_scratch()
        self._private_git.discard()

    def _copy_files(self) -> None:
        for path, source in self._files_to_copy.items():
            target = self.tree.path / path
            if not target.parent.resolve().is_relative_to(self.tree.path):
                raise NeedsPerson(f"{path} cannot be copied: a symlink in its path leaves the worktree.")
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
        done = await self._run_untrusted("submodules", ["bash", "-ec", script], self._gate_timeout)
        hint = "A submodule could not be filled. Run `git submodule update --recursive` in your checkout."
        return f"{hint}\n{done.text}" if done.status else None

    async def _run_all(self, name: str, commands: Sequence[str]) -> str | None:
        for command in commands:
            done = await self._run_untrusted(name, ["bash", "-ec", command], self._gate_timeout)
            if done.status != 0:
                return f"The {name} command `{command}` {describe(done.status)}:\n{done.text}"
        return None

    async def _run_untrusted(
        self,
        name: str,
        command: list[str],
        timeout: float,
        read_only: bool = False,
        jobs: Jobs | None = None,
        **variables: str,
    ) -> Output:
        """Run a model's command or code: in the sandbox, without keys, and on the private git folder."""
        env = await self._environment() | variables
        log, as_link = self._new_log(name), name == "gate" and self.tree.hook_opens_dot_git
        via = jobs.entrance() if jobs else None
        if self.confined:
            network = name in ("setup", "regenerate") or self._settings.config.confine.network
            policy = self._policy(read_only, network)
            if as_link:  # the rule would follow the link
                del policy.rules[self.tree.path / ".git"]
            command = command if via else sandbox.confined(command, policy)
            env |= _cache_variables(policy, read_only) | (sandbox.VARIABLES if via else {})
        async with self._private_git.in_place(as_link):
            with log.open("ab") as out:
                status = await process.run(
                    command, cwd=self.tree.path, env=env, stdout=out, stderr=out, timeout=timeout, via=via
                )
        text = await finish_log(log)
        if self.confined and status != 0 and not read_only and (cause := sandbox.explain(text, policy)):
            text = f"{text}\n{cause}"
        return Output(status, text)

    def _policy(self, read_only: bool, network: bool) -> sandbox.Policy:
        tmp = self.tree.scratch / "tmp"
        tmp.mkdir(exist_ok=True)
        rules = dict(self._settings.rules or {})
        rules[self.tree.path], rules[self.tree.path / ".git"] = "write", "read"
        if read_only:
            rules = {path: "read" if access == "write" else access for path, access in rules.items()}
        rules[self._private_git.common_dir] = rules[tmp] = "write"
        return sandbox.Policy(rules, tmp, network, self.tree.trust if self.confined and not read_only else {})

    async def _environment(self) -> dict[str, str]:
        env = await self._settings.environment.for_worktree(self.tree.path, self.tree.slot)
        return env | self._settings.stores.variables

    def _shared_folder(self) -> Path:
        """The part of the scratch folder that a CLI's file tools may read."""
        (folder := self.tree.scratch / "kept").mkdir(exist_ok=True)
        return folder

    def _new_log(self, name: str) -> Path:
        handle, path = tempfile.mkstemp(".log", f"{name}-", self.tree.scratch)
        os.close(handle)
        return Path(path)

    def _is_own(self, file: Path) -> bool:
        """Whether it is in the worktree, or is a log or a text that an agent may have been told of."""
        return paths.is_inside(file, self.tree.path) or file.parent in (
            self.tree.scratch,
            self._shared_folder(),
        )


def _cache_variables(policy: sandbox.Policy | None, read_only: bool) -> dict[str, str]:
    return {"XDG_CACHE_HOME": str(policy.tmp / "cache")} if policy and read_only else {}
