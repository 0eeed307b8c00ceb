"""Running the git program."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from rootrun.errors import RootrunError
from rootrun.system import process

# These tie git to one repository. If a worktree's commands inherited them, they would use the wrong one.
LOCAL_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
)

SETTINGS = {
    # These would start processes that outlive the command.
    "gc.auto": "0",
    "maintenance.auto": "false",
    "core.fsmonitor": "false",
    # The gate needs the whole tree, and the index must be one file that can be copied.
    "core.sparseCheckout": "false",
    "core.splitIndex": "false",
    "submodule.recurse": "false",
}
GIT = ("git", *(word for key, value in SETTINGS.items() for word in ("-c", f"{key}={value}")))
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


class GitError(RootrunError):
    def __init__(self, command: str, where: Path, said: str) -> None:
        hint = "Fix the problem that git reports, then run the same command again."
        super().__init__(f"`git {command}` failed in {where}:\n{said.strip()}", hint)


def without_git_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in LOCAL_VARIABLES}


def git(
    cwd: Path,
    *args: str,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    check: bool = True,
    hooks: bool = False,
    options: Sequence[str] = (),
    source: IO[bytes] | None = None,
    target: IO[bytes] | None = None,
) -> str:
    """Run git and return its output. It gets its own session, so that Ctrl-C cannot stop it halfway."""
    done = subprocess.run(
        [*GIT, *(() if hooks else _NO_HOOKS), *options, *args],
        executable=process.program("git"),
        cwd=cwd,
        env={**without_git_variables(), **(env or {})},
        input=None if source else os.fsencode(stdin),
        stdin=source,
        stdout=target or subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        pass_fds=process.inherited_locks,
    )
    if done.returncode and check:
        raise GitError(next(arg for arg in args if arg[0] != "-"), cwd, done.stderr.decode(errors="replace"))
    return os.fsdecode(done.stdout or b"").removesuffix("\n")


def fields(output: str) -> list[str]:
    """The entries of `-z` output."""
    return output.split("\0")[:-1]
