"""Where a node's files are and where its commands run: a git worktree, on this machine or on a worker."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from rootrun.system.process import Status
from rootrun.workspace.clis import Shell
from rootrun.workspace.paths import Reach
from rootrun.workspace.results import GateResult

T = TypeVar("T")
Report = Callable[[Any], None]


@dataclass(frozen=True)
class Output:
    status: Status
    text: str  # an excerpt of bounded length, which says where the whole log is
    last_line: str = ""  # the last line of standard output, which is a command agent's answer


class CliHost(Protocol):
    """What an agent CLI needs on the machine that has the worktree."""

    path: str

    async def shell(self, read_only: bool) -> Shell: ...

    async def write_scratch(self, name: str, text: str) -> str: ...

    async def locate(self, path: str, reach: Reach) -> str: ...

    def program(self, name: str) -> str: ...

    def hold_for_cli(self, read_only: bool) -> AbstractAsyncContextManager[Path]: ...

    async def run_cli(
        self, command: list[str], env: Mapping[str, str], stdin: str, read_only: bool, on_line: Report
    ) -> Output: ...


class AgentFiles(Protocol):
    """The part of a workspace that agents and their tools use."""

    path: str
    confined: bool  # whether a sandbox enforces `read_only`

    async def read(self, path: str, reach: Reach = "worktree") -> bytes:
        """Raises OSError for a path that is out of reach, as it does for a missing one."""

    async def locate(self, path: str, reach: Reach) -> str:
        """The absolute path of a file or folder. Raises OSError if it is out of reach."""

    async def write(self, path: str, content: bytes) -> None: ...

    async def write_scratch(self, name: str, text: str) -> str:
        """Store text where `read` can reach it but no commit will, and return the path."""

    async def run(self, command: str, timeout: float, *, read_only: bool = False, group: str = "") -> Output:
        """Run a model's shell command in the sandbox, without API keys. It can reach the group's jobs."""

    async def start_job(self, command: str, wait: float, *, read_only: bool, group: str) -> Output:
        """Like `run`, but after `wait` seconds the status is "timeout" and the command goes on.

        It ends at `end_jobs`, or when the runner takes a snapshot or checks one out.
        """

    async def end_jobs(self, group: str) -> None: ...

    async def run_agent(self, command: list[str], env: Mapping[str, str], stdin: str, keep: bool) -> Output:
        """Run one of the user's own programs, with the user's environment. `keep` keeps its edits."""

    async def run_on_host(self, task: Callable[[CliHost, Report], Awaitable[T]], *, report: Report) -> T:
        """Call a function on the machine that has the worktree, and pass on what it reports meanwhile."""

    async def snapshot(self) -> str:
        """Save the current files as a snapshot, and return it."""


class Checkout(Protocol):
    """The part of a workspace that the runner uses to check snapshots out and to test them."""

    @property
    def work(self) -> str | None:
        """The snapshot that the files are based on. If None, the files are ignored until the next `move`."""

    def invalidate(self) -> None:
        """Set `work` to None."""

    def free_bytes(self) -> int: ...

    async def move(self, work: str) -> str | None:
        """Replace the files with a snapshot and run `setup`. Returns its output if it failed."""

    async def prepare_read_only(self) -> None:
        """Make git show the snapshot as staged, whatever git commands the specialist has run."""

    async def left_out(self, paths: Sequence[str]) -> list[str]:
        """Return the paths that exist but are missing from the snapshot that has just been taken."""

    async def run_hooks(self, work: str, message: str, pre_commit: bool = True) -> GateResult:
        """Put exactly this snapshot through `git commit`. Nothing is published or saved."""

    async def run_tests(self, work: str, command: str) -> GateResult:
        """Run a `tests_first` command on a snapshot. Nothing is saved."""

    async def regenerate(self, work: str, commands: Sequence[str]) -> GateResult:
        """Run the `regenerate` commands on a snapshot, to get a new one. Nothing is saved."""


class Workspace(AgentFiles, Checkout, Protocol):
    pass
