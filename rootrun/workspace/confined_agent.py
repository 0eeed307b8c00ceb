"""Runs an agent whose own tools rootrun cannot configure, so the whole program goes in the sandbox.

The agent needs its login and the network, which its model's commands must not share. So the `bash` that it
finds hands each command to a second sandbox, which has the rules of any model's shell.
"""

import os
import shlex
import shutil
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from anyio.abc import ByteStream

from rootrun.base.text import slug
from rootrun.system import process, sandbox
from rootrun.workspace.clis import Shell
from rootrun.workspace.environment import without_keys

# A script is not relayed, since that is how an agent's own launcher may start.
_BASH = """\
#!/bin/sh
case $1 in -* | "") exec {relay} {bash} "$@" ;; esac
exec {bash} "$@"
"""


@dataclass(frozen=True)
class AgentProgram:
    command: Sequence[str]
    env: Mapping[str, str]  # for the agent alone: its shell gets none of these
    state: Sequence[Path] | None  # what it may write and its shell may not see. None leaves it unconfined.


@asynccontextmanager
async def open_agent(
    agent: AgentProgram,
    shell: Shell,
    cwd: Path,
    name: str,
    errors: IO[bytes],
    on_exit: Callable[[process.Status], None],
) -> AsyncIterator[ByteStream]:
    """The agent's standard input and output. `name` must differ among the agents that share a worktree."""
    hidden: dict[Path, sandbox.Access] = dict.fromkeys(agent.state or (), "hide")
    policy = shell.policy and replace(shell.policy, rules=hidden | shell.policy.rules)
    async with _relayed_bash(replace(shell, policy=policy), cwd, name, errors) as bash:
        env = without_keys() | {key: v for key, v in shell.variables.items() if key.startswith("ROOTRUN_")}
        # fnm reaches Node.js and its programs through a link in a folder that the sandbox hides.
        folders = [str(bash.parent), *(os.path.realpath(path) for path in os.get_exec_path() if path)]
        found = Path(process.program(agent.command[0]))
        command = [str(found.parent.resolve() / found.name), *agent.command[1:]]
        env |= {"PATH": os.pathsep.join(folders), "SHELL": str(bash)}
        env |= {"PWD": str(cwd), "TMPDIR": shell.tmp, **agent.env}
        if policy and agent.state is not None:
            command = sandbox.confined(command, _for_agent(policy, agent.state, [bash.parent, found]))
        async with process.open_stream(command, cwd=cwd, env=env, stderr=errors, on_exit=on_exit) as stream:
            yield stream


def _for_agent(policy: sandbox.Policy, state: Sequence[Path], programs: list[Path]) -> sandbox.Policy:
    # A launcher such as npx writes to its cache, even when the role is read-only.
    caches = [path for path in sandbox.existing(sandbox.CACHES.split()) if policy.rules.get(path) != "hide"]
    rules = dict(policy.rules)
    rules |= dict.fromkeys([*caches, *state], "write")
    rules |= {path.resolve(): "read" for path in programs}
    return replace(policy, rules=rules, network=True)


@asynccontextmanager
async def _relayed_bash(shell: Shell, cwd: Path, name: str, errors: IO[bytes]) -> AsyncIterator[Path]:
    # No other sandbox can see this folder. The name is fixed, so a resumed turn clears what a kill has left.
    folder = sandbox.token_folder().resolve() / slug(f"{cwd}/{name}")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    relay = [
        sys.executable,
        "-I",
        "-S",
        str(Path(process.__file__).with_name("relay.py")),
        f"{folder}/socket",
    ]
    script = _BASH.format(relay=shlex.join(relay), bash=shlex.quote(process.program("bash")))
    (bash := folder / "bash").write_bytes(os.fsencode(script))
    bash.chmod(0o700)
    server = sandbox.confined(process.GUARD_SERVER, shell.policy) if shell.policy else process.GUARD_SERVER
    env = without_keys() | shell.variables
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as inbox, tempfile.TemporaryDirectory() as short:
        os.symlink(folder, f"{short}/folder")  # the real path may be too long for a socket
        inbox.bind(f"{short}/folder/socket")
        with open(inbox.fileno(), "rb", closefd=False) as stdin:
            child = process.Child(server, cwd=cwd, env=env, stdin=stdin, stdout=errors, stderr=errors)
    try:
        yield bash
    finally:
        await child.stop()
        shutil.rmtree(folder, ignore_errors=True)
