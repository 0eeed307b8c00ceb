"""Runs one command, and ends all that it started when it exits or when the runner lets go.

A script, not a module: `python guard.py LIFELINE_FD COMMAND...`. The lifeline is a pipe that only the
runner holds open, so it closes however the runner ends, `kill -9` included.
"""

import _thread
import os
import sys
from _signal import SIGKILL, SIGPIPE, SIGXFSZ  # type: ignore[import-not-found]  # `signal` doubles start-up

PR_SET_CHILD_SUBREAPER = 36


def main(lifeline: int, command: list[str]) -> int:
    if sys.platform == "linux":
        import ctypes

        # Orphans now come to us, so not even setsid takes a process out of reach.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for name in os.listdir("/dev/fd"):
        if int(name) > 2 and os.path.exists(f"/dev/fd/{name}"):
            os.set_inheritable(int(name), False)
    try:
        child = os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigdef=(SIGPIPE, SIGXFSZ))
    except OSError as error:
        os.write(2, os.fsencode(f"Cannot start {command[0]}: {error.strerror}\n"))
        return 127

    def watch() -> None:
        os.read(lifeline, 1)
        kill(-child)
        kill(child)

    _thread.start_new_thread(watch, ())
    while (ended := os.wait())[0] != child:
        pass
    kill(-child)
    while strays := children():
        for stray in strays:
            kill(stray)
        os.wait()
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


def children() -> list[int]:
    """Empty on macOS, where the process group is all that we can reach."""
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return []
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                parent = int(stat.read().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue  # it has just ended
        found += [int(name)] * (parent == os.getpid())
    return found


def kill(target: int) -> None:
    try:  # noqa: SIM105 - contextlib is slow to import
        os.kill(target, SIGKILL)
    except OSError:
        pass


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), sys.argv[2:]))
