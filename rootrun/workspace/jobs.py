"""Commands that an agent leaves running during its turn, such as a development server.

Each bubblewrap sandbox has its own processes, and perhaps its own network. So the first job starts a sandbox
with a guard server in it, and the turn's later commands join that one, to reach the jobs or kill them.
"""

import os
import socket
import sys
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import anyio

from rootrun.base.masking import mask
from rootrun.base.text import excerpt, one_line
from rootrun.system import process, sandbox
from rootrun.workspace import Output
from rootrun.workspace.logs import finish_log
from rootrun.workspace.private_git import PrivateGit

MAX_JOBS = 16
SHOWN_CHARACTERS = 4000

# Nothing watches the log between calls, so `ulimit` bounds it. The pipe also keeps `server &` alive.
_WRAPPER = f"""
echo $$; set -o pipefail
bash -c "$0" 2>&1 | (ulimit -c 0 -f {process.MAX_OUTPUT_BYTES // 1024}; exec cat)
"""


@dataclass(frozen=True)
class Job:
    command: str
    log: Path
    child: process.Child


class Jobs:
    def __init__(self, private_git: PrivateGit) -> None:
        self._git, self._cwd = private_git, private_git.tree.path
        self._running: list[Job] = []
        self._news: list[str] = []
        self._held: AsyncExitStack | None = None
        self._sandbox: tuple[process.Child, socket.socket] | None = None

    def entrance(self) -> socket.socket | None:
        """How a command joins the jobs' sandbox, if they have one and no command has killed its server."""
        return self._sandbox[1] if self._sandbox and self._sandbox[0].poll() is None else None

    async def start(
        self, command: str, env: dict[str, str], policy: sandbox.Policy | None, log: Path, wait: float
    ) -> Output:
        news = await self.news()
        if len(self._running) >= MAX_JOBS:
            raise ValueError(f"{MAX_JOBS} commands are running in the background. Kill one first.")
        if self._sandbox and not self.entrance():
            await self.end()
        if not self._held:
            await self._open(env, policy)
        words = ["bash", "-c", _WRAPPER, command]
        if via := self._sandbox and self._sandbox[1]:
            env = env | sandbox.VARIABLES
        elif policy:
            words = sandbox.confined(words, policy)
        with log.open("ab") as out:
            child = process.Child(words, cwd=self._cwd, env=env, stdout=out, stderr=out, via=via)
            self._running.append(job := Job(command, log, child))
            status = await child.wait(wait)
        if status != "timeout":
            return Output(status, await self._finish(job, 30_000) + news)
        with log.open("rb") as file:
            leader, printed = file.readline().strip().decode(errors="replace"), file.read(1_000_000)
        shown = excerpt(mask(printed.decode(errors="replace")), SHOWN_CHARACTERS)
        stop = f" To stop it, run `kill -- -{leader}`." if leader.isdigit() else ""
        return Output(
            status, f"{shown}\n[It is still running. Its output goes to {log}.{stop}]{news}".lstrip("\n")
        )

    async def news(self, last: process.Status = 0) -> str:
        """A note on each job that has ended since the last call. `last` is how the latest command ended."""
        if last == process.KILLED and self._sandbox:  # the whole sandbox may be ending, so none must join it
            await self._sandbox[0].wait(process.LONGEST_POLL_SECONDS)
        for job in list(self._running):
            if (status := job.child.poll()) is not None:
                await self._note_end(job, f"exited {status}")
        news, self._news = self._news, []
        return "".join(news)

    async def end(self) -> None:
        held, self._held, self._sandbox = self._held, None, None
        with anyio.CancelScope(shield=True):
            async with held or AsyncExitStack():
                for job in list(self._running):
                    status = job.child.poll()
                    await self._note_end(
                        job, "was stopped for the gate" if status is None else f"exited {status}"
                    )

    async def _open(self, env: dict[str, str], policy: sandbox.Policy | None) -> None:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._git.in_place())
            if policy and sys.platform == "linux":
                ours, theirs = socket.socketpair()
                stack.enter_context(ours).settimeout(process.SANDBOXED_GUARD_SECONDS)
                server = sandbox.confined(process.GUARD_SERVER, policy)
                null = stack.enter_context(Path(os.devnull).open("wb"))  # noqa: SIM115 - the stack closes it
                with theirs, open(theirs.fileno(), "rb", closefd=False) as stdin:
                    child = process.Child(
                        server, cwd=self._cwd, env=env, stdin=stdin, stdout=null, stderr=null
                    )
                stack.push_async_callback(child.stop)
                self._sandbox = child, ours
            self._held = stack.pop_all()

    async def _note_end(self, job: Job, how: str) -> None:
        await self._finish(job, SHOWN_CHARACTERS)
        self._news.append(f"\n[The background command `{one_line(job.command, 80)}` {how}. See {job.log}.]")

    async def _finish(self, job: Job, limit: int) -> str:
        self._running.remove(job)
        await job.child.stop()
        return (await finish_log(job.log, limit)).partition("\n")[2]  # the first line is the wrapper's
