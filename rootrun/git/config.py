"""Reading git's configuration from all of its sources, and writing a config file."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from rootrun.git.program import fields, git


class Setting(NamedTuple):
    scope: str  # system, global, local, worktree or command
    key: str
    value: str


def read_config(cwd: Path, git_dir: Path | None = None) -> list[Setting]:
    """In git's own order, so a key's last value is the one that counts. Includes are followed."""
    env = {"GIT_DIR": str(git_dir)} if git_dir else {}
    listed = fields(git(cwd, "config", "--list", "-z", "--show-scope", env=env, hooks=True))
    pairs = zip(listed[::2], listed[1::2], strict=True)
    return [Setting(scope, *[*entry.split("\n", 1), "true"][:2]) for scope, entry in pairs]


def last_values(settings: Iterable[Setting]) -> dict[str, str]:
    return {key: value for _, key, value in settings}


def hook_names(settings: Iterable[Setting]) -> list[str]:
    """The hooks that the config itself defines, which git 2.54 and later run whatever core.hooksPath says."""
    found = (re.fullmatch(r"hook\.(.+)\.event", setting.key) for setting in settings)
    return list(dict.fromkeys(match[1] for match in found if match))


def hooks_off(names: Iterable[str]) -> list[str]:
    """The options that keep git from running these hooks of its config."""
    return [word for name in names for word in ("-c", f"hook.{name}.enabled=false")]


def write_config(file: Path, values: Iterable[tuple[str, str]]) -> None:
    """pygit2 would read and write the whole file again for each value."""

    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'

    lines = []
    for key, value in values:
        section, *subsection, name = key.split(".")
        header = f"{section} {quoted('.'.join(subsection))}" if subsection else section
        lines.append(f"[{header}]\n\t{name} = {quoted(value)}\n")
    file.write_bytes(os.fsencode("".join(lines)))
