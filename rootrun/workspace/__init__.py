"""Where a node's files are, and where its commands run."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from rootrun.system.process import Status

if TYPE_CHECKING:
    from rootrun.workspace.local import LocalWorkspace

T = TypeVar("T")
Hear = Callable[[Any], None]
HostTask = Callable[["LocalWorkspace", Hear], Awaitable[T]]


@dataclass(frozen=True)
class Output:
    status: Status
    text: str  # a bounded excerpt that names the whole log
    last_line: str = ""  # of standard output, for a command agent


@dataclass(frozen=True)
class Verdict:
    """What the gate made of a snapshot."""

    green: bool
    work: str  # the snapshot after the hook: another one if the hook rewrote files
    message: str  # the commit message after the commit-msg hook
    output: str
    about_message: bool = False  # the files passed, and it is the message that was refused
    hook_ran: bool = True


class Workspace(Protocol):
    confined: bool  # whether `run` can enforce `read_only`

    @property
    def path(self) -> str: ...

    @property
    def work(self) -> str | None:
        """The snapshot that the files grew from. None: they count for nothing until the next `move`."""

    def invalidate(self) -> None:
        """Make `work` None."""

    def free_bytes(self) -> int: ...

    async def run(self, command: str, timeout: float, read_only: bool = False) -> Output:
        """Run a model's shell command, without API keys."""

    async def run_agent(
        self, command: Sequence[str], env: Mapping[str, str], stdin: str, keep: bool
    ) -> Output:
        """Run one of the user's own programs, with the user's environment. Without `keep`, `forget`."""

    async def run_on_host(self, task: HostTask[T], hear: Hear) -> T:
        """Run a function of ours on the machine that has the files, and hear what it says meanwhile."""

    async def prepare_read_only(self) -> None:
        """For a role that only reads: make git show the snapshot as staged, whatever the specialist did."""

    async def read(self, path: str) -> bytes:
        """Raises OSError for a path that is outside, as for one that is missing."""

    async def write(self, path: str, content: bytes) -> None: ...

    async def write_scratch(self, name: str, text: str) -> str:
        """Put text where `read` can reach it but no commit will, and say where."""

    async def snapshot(self) -> str:
        """Save the files as they stand."""

    async def left_out(self, paths: Sequence[str]) -> list[str]:
        """Those of these files that are here, but not in the snapshot that has just been taken."""

    async def move(self, work: str) -> str | None:
        """Replace the files with a snapshot and run setup. Returns setup's output if that failed."""

    async def commit(self, work: str, message: str) -> Verdict:
        """Put exactly this snapshot through `git commit`. Nothing is published or saved."""

    async def attempt(self, work: str, command: str) -> str | None:
        """Run a command on a snapshot, and give its output if it fails. Nothing is saved."""

    async def regenerate(self, work: str, commands: Sequence[str]) -> tuple[str, str | None]:
        """What these commands make of a snapshot, and the output of one that failed. Nothing is saved."""
