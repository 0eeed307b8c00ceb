"""Runs rootrun's commands, and kills everything a command started when that command or rootrun exits.

This is a script, not a module. It runs as `python guard.py`, with a socket as standard input, and forks a
guard process for each command, which is ten times cheaper than starting Python. Each guard watches its
*lifeline*, a socket that only rootrun holds open. It closes however rootrun ends, even by `kill -9`.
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
    """Each message passes a lifeline, stdin, stdout, stderr, and locks to hold while the command runs."""
    parent = socket.socket(fileno=0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while files := (message := socket.recv_fds(parent, 1, 64))[1]:
        if message[0] == b"?":
            parent.send(b".")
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
        # Orphans are now reparented to this process, so even one that calls setsid can be killed.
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
        env = os.environ if env is None else env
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
    while orphans := children():
        for orphan in orphans:
            kill(orphan)
        os.wait()
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


def children() -> list[int]:
    """The running child processes. Empty on macOS, where only the process group can be killed."""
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
        if parent == os.getpid():
            found.append(int(name))
    return found


def kill(target: int) -> None:
    try:  # noqa: SIM105 - contextlib is slow to import
        os.kill(target, signal.SIGKILL)
    except OSError:
        pass


if __name__ == "__main__":
    serve()
