"""Calling a model's built-in tools directly."""

import fcntl
import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import anyio

from rootrun.agents.tools.action import ToolContext
from rootrun.agents.tools.builtin import Toolbox, builtin_tools
from rootrun.config import Config
from rootrun.models.messages import Call
from rootrun.workspace.local import LocalWorkspace
from rootrun.workspace.pool import Pool
from rootrun.workspace.settings import sandbox_rules

_SERVER = """
import fcntl, os, socket
fcntl.flock(lock := open("README"), fcntl.LOCK_EX)
server = socket.create_server(("127.0.0.1", 0))
os.symlink(str(server.getsockname()[1]), "port")
while True:
    server.accept()[0].sendall(b"served\\n")
"""
SERVE = shlex.join([sys.executable, "-c", _SERVER])
ASK = "until [ -L port ]; do sleep 0.05; done; head -n 1 </dev/tcp/127.0.0.1/$(readlink port)"


class Tools:
    def __init__(self, workspace, role="specialist"):
        self.path = Path(workspace.path)
        self.context = ToolContext(workspace, role)
        self.box = Toolbox(builtin_tools(self.context))

    async def call(self, name, **arguments):
        return await self.box.run(Call("id", name, json.dumps(arguments)))

    def __call__(self, name, **arguments):
        return anyio.run(lambda: self.call(name, **arguments)).text


def confine(workspace, sandbox="auto", **settings):
    """The same worktree, under other `sandbox` and `confine` settings."""
    config = Config.model_validate({"sandbox": sandbox, "confine": settings})
    rules = sandbox_rules(config, Pool(workspace.tree.repo, "graph")) if workspace.confined else None
    return LocalWorkspace(workspace.tree, replace(workspace._settings, config=config, rules=rules))


def is_served(worktree):
    """Whether `SERVE` is running there. It holds a lock, which shows through any sandbox."""
    with (worktree / "README").open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
