"""Which files an agent's tools may read and write, and doing so while its commands may be running."""

import errno
import os
import re
import stat
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from rootrun.system import process, sandbox

# Each includes the one before. shell: whatever a sandboxed command can read, if there is a sandbox.
Reach = Literal["worktree", "libraries", "shell"]

MAX_FILE_BYTES = 20_000_000
READ_SECONDS = 60

_LIBRARY = re.compile(
    r"/(site-packages|dist-packages|node_modules|lib/python3[\d.]*|\.cargo/registry|lib/rustlib|pkg/mod|gems"
    r"|usr/include)/"
)
# The size of /proc's files is not known in advance, so the limit is applied while reading.
_READ = f"""
[ -d "$0" ] && exit {errno.EISDIR}; [ -e "$0" ] || exit {errno.ENOENT}; [ -f "$0" ] || exit {errno.EINVAL}
head -c {MAX_FILE_BYTES + 1} "$0" || exit {errno.EACCES}
"""
_PROBLEMS = {
    errno.EISDIR: "it is a folder",
    errno.EINVAL: "it is not a regular file",
    errno.EFBIG: f"it is over {MAX_FILE_BYTES:,} bytes",
}
_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW | getattr(os, "O_PATH", os.O_RDONLY)


def absolute(path: str, worktree: Path) -> Path:
    return worktree / (os.path.expanduser(path) if path.startswith("~/") else path)


def resolved(path: str, worktree: Path) -> Path:
    return Path(os.path.realpath(absolute(path, worktree)))


def is_inside(file: Path, worktree: Path) -> bool:
    return file.is_relative_to(worktree) and ".git" not in map(str.lower, file.relative_to(worktree).parts)


def in_worktree(path: str, worktree: Path) -> Path:
    if not is_inside(file := resolved(path, worktree), worktree):
        raise outside(worktree)
    return file


def outside(worktree: Path) -> OSError:
    return OSError(errno.EACCES, f"it is outside the worktree, {worktree}, or in .git")


def check_library(file: Path, root: Path, hidden: Sequence[str]) -> None:
    """Raises OSError unless the file is part of an installed library, and a sandbox would not hide it."""
    if not _LIBRARY.search(f"{file}/"):
        raise OSError(errno.EACCES, "it is outside the worktree, or in .git, and in no installed library")
    configured = [name if name[0] in "~$" else str(root / name) for name in hidden]
    for secret in sandbox.existing([*sandbox.CREDENTIALS.split(), *sandbox.MAC_BROWSERS, *configured]):
        if file.is_relative_to(secret) or secret.is_relative_to(file):
            raise _hidden(secret)


def read(file: Path) -> bytes:
    with _folder_of(file) as folder:
        handle = os.open(file.name or ".", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        _check_regular(os.fstat(handle).st_mode)
        with open(handle, "rb", closefd=False) as opened:
            return _within_limit(opened.read(MAX_FILE_BYTES + 1))
    finally:
        os.close(handle)


async def read_confined(file: Path, policy: sandbox.Policy, env: Mapping[str, str]) -> bytes:
    """Read by a command in the sandbox, so that no second copy of its rules can disagree with it."""
    command = sandbox.confined([process.program("bash"), "-c", _READ, str(file)], policy)
    env = {**env, "PATH": os.environ.get("PATH", os.defpath)}  # not the worktree's own programs
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        status = await process.run(
            command, cwd=Path("/"), env=env, stdout=out, stderr=errors, timeout=READ_SECONDS
        )
        if status == 0:
            out.seek(0)
            return _within_limit(out.read())
    real = Path(os.path.realpath(file))
    rule = next((path for path in (real, *real.parents) if path in policy.rules), None)
    if rule and policy.rules[rule] == "hide":
        raise _hidden(rule)
    raise _problem(status if isinstance(status, int) else errno.ETIMEDOUT)


def write(file: Path, content: bytes, draft: Path) -> None:
    """Renaming a draft means that a kill or a full disk leaves no half file, and no hard link is followed."""
    draft.unlink(missing_ok=True)
    draft.write_bytes(content)
    with _folder_of(file, create=True) as folder:
        with suppress(FileNotFoundError):
            _check_regular(mode := os.stat(file.name, dir_fd=folder, follow_symlinks=False).st_mode)
            draft.chmod(stat.S_IMODE(mode))
        os.replace(draft, file.name, dst_dir_fd=folder)


@contextmanager
def _folder_of(file: Path, create: bool = False) -> Iterator[int]:
    """Follows no link, since a background job could have put one into the path after it was checked."""
    folder = os.open("/", _FOLDER)
    try:
        for name in file.parts[1:-1]:
            if create and not os.access(name, os.F_OK, dir_fd=folder):
                os.mkdir(name, dir_fd=folder)
            above, folder = folder, os.open(name, _FOLDER, dir_fd=folder)
            os.close(above)
        yield folder
    finally:
        os.close(folder)


def _check_regular(mode: int) -> None:
    if not stat.S_ISREG(mode):
        raise _problem(errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL)


def _within_limit(data: bytes) -> bytes:
    if len(data) > MAX_FILE_BYTES:
        raise _problem(errno.EFBIG)
    return data


def _problem(code: int) -> OSError:
    return OSError(code, _PROBLEMS.get(code) or os.strerror(code))


def _hidden(path: Path) -> OSError:
    return OSError(errno.EACCES, f"{path} is hidden from agents")
