"""Runs an agent CLI. The CLI needs its login, so only its shell commands run in the sandbox."""

import os
import shlex
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import anyio

from rootrun.base.background import in_background
from rootrun.base.masking import is_key
from rootrun.system import process, sandbox
from rootrun.workspace.environment import without_keys
from rootrun.workspace.logs import Tail

POLL_SECONDS = 0.1

# A model can write the private git config, which can name programs, so the CLI's own git gets no repository.
NO_GIT = {"GIT_DIR": os.devnull}
_CLI_KEYS = ("ANTHROPIC_API_KEY", "CODEX_API_KEY")


@dataclass(frozen=True)
class Shell:
    """How an agent CLI is to run its model's commands: with `variables`, and through `wrapper` if it can."""

    wrapper: str  # a program that runs its one argument under `policy`, without the variables in `unset`
    policy: sandbox.Policy | None  # None: there is no sandbox
    variables: dict[str, str]
    unset: tuple[str, ...]
    tmp: str
    shared: str  # the folder that `write_scratch` writes to


def make_shell(env: Mapping[str, str], policy: sandbox.Policy | None, tmp: Path, shared: Path) -> Shell:
    """`env` is what a model's command should have. The CLI's PATH has no folder that a model can write."""
    own = without_keys()
    variables = {name: value for name, value in env.items() if own.get(name) != value}
    variables.pop("PWD", None)  # the CLI follows its model's `cd`
    unset = (*NO_GIT, *sorted({*filter(is_key, os.environ), *_CLI_KEYS}))
    command = [process.program("bash"), "-c"]
    if policy:
        program, *arguments = sandbox.confined(command, policy)
        command = [process.program(program), *arguments]
    wrapper = tmp.with_name("shell")
    names = " ".join(filter(str.isidentifier, unset))
    wrapper.write_bytes(os.fsencode(f'#!/bin/sh\nunset {names}\nexec {shlex.join(command)} "$1"\n'))
    wrapper.chmod(0o700)
    return Shell(str(wrapper), policy, variables, unset, str(tmp), str(shared))


async def run_watched(
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    stdin: str,
    errors: IO[bytes],
    watch: Callable[[bytes], None],
) -> process.Status:
    env = without_keys() | NO_GIT | {"PWD": str(cwd), **env}
    # The output is not masked and a kill would leave it behind, so it goes beside the logs and not in /tmp.
    with tempfile.NamedTemporaryFile(dir=Path(errors.name).parent) as out:
        tail = Tail(Path(out.name))

        def read_new_lines() -> None:
            for line in tail.lines():
                watch(line)

        async def follow() -> None:
            while True:
                read_new_lines()
                await anyio.sleep(POLL_SECONDS)

        try:
            async with in_background(follow):
                prompt = stdin.encode(errors="replace")
                status = await process.run(command, cwd=cwd, env=env, stdin=prompt, stdout=out, stderr=errors)
        finally:
            read_new_lines()
    return status
