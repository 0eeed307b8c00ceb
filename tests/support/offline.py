"""A world whose network is a loopback of its own, for running real agent CLIs against a scripted server."""

import ctypes
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import anyio
import pytest

from tests.support.launch import Launched
from tests.support.loopback import Server
from tests.support.world import World

# Runs in the new namespace. A socket stays in the namespace that made it, so the test can serve on this one.
_HOLD = """
import fcntl, socket, struct
SIOCSIFFLAGS, UP = 0x8914, 1
test, listener = socket.socket(fileno=0), socket.socket()
fcntl.ioctl(listener, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP))
listener.bind(("127.0.0.1", 0))
listener.listen(128)
socket.send_fds(test, [b"."], [listener.detach()])
test.recv(1)
"""
_ROOT = os.getuid() == 0
NO_TELEMETRY = dict.fromkeys(
    ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "DO_NOT_TRACK"],
    "1",
)


class OfflineWorld(World):
    """Every rootrun process that it starts, and so every CLI, is in the namespace."""

    def __init__(self, root, holder, listener):
        super().__init__(root)
        self.home = root / "home"
        self.env |= NO_TELEMETRY
        self.prepare = partial(enter, holder)
        self._listener = listener

    def call(self, function, *args):
        """Await a module's function in a process like rootrun's, and return its result."""
        prepare = partial(_call, self.prepare, function, args)
        self.started.append(Launched([], self.repo, self.env, self.root / "said", prepare))
        status, said = self.started[-1].wait(180), (self.root / "said").read_text()
        assert status == 0, said
        return json.loads(said)

    def home_file(self, path, text):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text)

    def server(self, script):
        return Server(script, self._listener.dup())


@contextmanager
def offline_world(root):
    if not shutil.which("unshare"):
        _do_without("unshare is not installed")
    unshare = ["unshare", "--net", *([] if _ROOT else ["--map-current-user", "--keep-caps"])]
    ours, theirs = socket.socketpair()
    with theirs:
        holder = subprocess.Popen(
            [*unshare, sys.executable, "-Sc", _HOLD], stdin=theirs, stderr=subprocess.PIPE
        )
    with holder, ours:
        if not (files := socket.recv_fds(ours, 1, 1)[1]):
            _do_without(holder.stderr.read().decode().strip())
        with socket.socket(fileno=files[0]) as listener:
            world = OfflineWorld(root.resolve(), holder.pid, listener)
            try:
                yield world
            finally:
                for drain in world.started:
                    drain.terminate()
                    drain.wait()


def _do_without(why):
    """CI must run these tests."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no network namespace can be made: {why}")


def _call(prepare, function, args):
    prepare()
    print(json.dumps(anyio.run(function, *args)))
    sys.exit(0)


def enter(holder):
    setns = ctypes.CDLL(None, use_errno=True).setns
    for kind in ["net"] if _ROOT else ["user", "net"]:
        with open(f"/proc/{holder}/ns/{kind}") as namespace:
            if setns(namespace.fileno(), 0):
                raise OSError(ctypes.get_errno(), f"Cannot enter the {kind} namespace")
