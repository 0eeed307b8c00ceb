"""Runs the runner's commands, and ends all that one started when it exits or when the runner lets go.

A script, not a module: `python guard.py`, with a socket as standard input. It forks a guard for each
command, which is ten times cheaper than starting Python. A guard's lifeline is a socket that only the
runner holds open, so it closes however the runner ends, `kill -9` included.
"""

import _thread
import marshal
import os
import signal
import socket
import sys

PR_SET_CHILD_SUBREAPER = 36

if sys.platform == "linux":
    import ctypes

    prctl = ctypes.CDLL(None).prctl


def serve() -> None:
    """Each message carries a lifeline, the three standard files, and locks to hold meanwhile."""
    runner = socket.socket(fileno=0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while files := socket.recv_fds(runner, 1, 64)[1]:
        if os.fork() == 0:
            try:
                os.write(files[0], b"%d" % guard(files))
            finally:
                os._exit(0)
        for file in files:
            os.close(file)


def guard(files: list[int]) -> int:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setsid()
    if sys.platform == "linux":
        # Orphans now come to us, so not even setsid takes a process out of reach.
        prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for file in files:
        os.set_inheritable(file, False)
    for standard, file in enumerate(files[1:4]):
        os.dup2(file, standard)
    with open(files[0], "rb", closefd=False) as lifeline:
        command, cwd, env = marshal.load(lifeline)
    try:
        os.chdir(cwd)
        defaults = (signal.SIGPIPE, signal.SIGXFSZ)
        child = os.posix_spawn(command[0], command, env, setpgroup=0, setsigdef=defaults)
    except OSError as error:
        os.write(2, os.fsencode(f"Cannot start {command[0]}: {error.strerror}\n"))
        return 127

    def watch() -> None:
        os.read(files[0], 1)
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
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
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
        os.kill(target, signal.SIGKILL)
    except OSError:
        pass


if __name__ == "__main__":
    serve()
