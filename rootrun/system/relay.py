"""Stands in for bash, and has a guard server in another sandbox run the real one. See guard.py.

This is a script, not a module. It runs as `python relay.py SOCKET BASH ARGUMENT...`. An agent that is in a
sandbox cannot start a stricter one for its model's commands, since macOS and Ubuntu do not let them nest.
"""

import marshal
import os
import socket
import sys

# Only these come from the agent, whose environment holds its key. The server's environment has the rest.
TERMINAL = ("TERM", "PS1", "PS2", "PAGER", "GIT_PAGER", "EDITOR", "GIT_EDITOR", "NO_COLOR")
KILLED = 137


def relay(address: str, command: list[str]) -> int:
    cwd = os.getcwd()
    os.chdir(os.path.dirname(address))  # a socket's whole path may be too long to connect to
    server = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    server.connect(os.path.basename(address))
    lifeline, theirs = socket.socketpair()
    socket.send_fds(server, [b"."], [theirs.fileno(), 0, 1, 2])
    if sys.platform != "darwin":  # macOS can lose a socket that is closed while it is being passed
        theirs.close()
    settings = [f"{name}={os.environ[name]}" for name in TERMINAL if name in os.environ]
    lifeline.sendall(marshal.dumps((["/usr/bin/env", *settings, *command], cwd, None)))
    return int(lifeline.recv(8) or KILLED)


if __name__ == "__main__":
    sys.exit(relay(sys.argv[1], sys.argv[2:]))
