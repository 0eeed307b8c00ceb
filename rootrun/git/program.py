"""Running the git program."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

import anyio

from rootrun.errors import RootrunError

# These tie git to one repository. Inherited, they would aim a worktree's commands at the wrong one.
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

# Housekeeping would outlive the command, and a file monitor would outlive the worktree.
GIT = ("git", "-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.fsmonitor=false")
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


class GitError(RootrunError):
    pass


def without_git_variables(env: Mapping[str, str] = os.environ) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in LOCAL_VARIABLES}


def git(
    cwd: Path,
    *args: str,
    stdin: str = "",
    check: bool = True,
    hooks: bool = False,
    timeout: float | None = None,
) -> str:
    """Git's output, with hooks off by default. Its own session keeps Ctrl-C from stopping it halfway."""
    done = subprocess.run(
        [*GIT, *(() if hooks else _NO_HOOKS), *args],
        cwd=cwd,
        env=without_git_variables(),
        input=os.fsencode(stdin),
        capture_output=True,
        start_new_session=True,
        timeout=timeout,
    )
    if done.returncode and check:
        raise GitError(
            f"`git {args[0]}` failed in {cwd}:\n{done.stderr.decode(errors='replace').strip()}",
            "Mend what git reports, then run the same command again.",
        )
    return os.fsdecode(done.stdout).removesuffix("\n")


async def git_async(cwd: Path, *args: str, stdin: str = "", timeout: float | None = None) -> str:
    """The same, off the event loop. Once started it runs to its end, even if cancelled."""
    return await anyio.to_thread.run_sync(lambda: git(cwd, *args, stdin=stdin, timeout=timeout))


def fields(output: str) -> list[str]:
    """The entries of `-z` output."""
    return output.split("\0")[:-1]
