"""The environment for code that a model wrote or asked for: no API keys, and the worktree's own code."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio

from rootrun.base.masking import is_key, mask_own
from rootrun.git.program import without_git_variables

# Where this Python imports from: its path, and the projects that are installed editable.
_PROBE = """
import sys
sys.path[:] = filter(None, sys.path)
import glob, json, os, urllib.parse as u
files = [f for p in sys.path for f in glob.glob(os.path.join(glob.escape(p), "*.dist-info/direct_url.json"))]
links = [json.load(open(f)) for f in files]
editable = [u.unquote(u.urlparse(x["url"]).path) for x in links if x.get("dir_info", {}).get("editable")]
print(json.dumps(sys.path + [p + end for p in editable for end in ("/src", "")]))
"""


def without_keys() -> dict[str, str]:
    env = without_git_variables()
    for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"):  # installers would write to the user's own
        env.pop(name, None)
    return {name: value for name, value in env.items() if not is_key(name) and mask_own(value) == value}


class Environment:
    def __init__(self, imported: Callable[[], list[str]]) -> None:
        self._env = without_keys()
        # The sandbox hides this folder for its sockets, and fnm puts a link to Node.js in it.
        if (runtime := self._env.get("XDG_RUNTIME_DIR")) and "PATH" in self._env:
            folders = (os.path.realpath(p) if p.startswith(runtime) else p for p in os.get_exec_path())
            self._env["PATH"] = os.pathsep.join(folders)
        # Finding the folders starts Python processes, and the result is not needed until an agent has begun.
        self.imported = ThreadPoolExecutor(1).submit(imported)

    async def for_worktree(self, worktree: Path, slot: int) -> dict[str, str]:
        if not self.imported.done():
            await anyio.to_thread.run_sync(self.imported.result)
        imported = self.imported.result()
        env = self._env | {"PWD": str(worktree), "ROOTRUN_SLOT": str(slot), "GIT_TERMINAL_PROMPT": "0"}
        # An editable install of the user's checkout would make tests pass on code that is not the node's.
        for name, first in (("PATH", [".venv/bin", "node_modules/.bin"]), ("PYTHONPATH", imported)):
            if first:
                paths = [str(worktree / path) for path in first]
                env[name] = os.pathsep.join(filter(None, [*paths, env.get(name)]))
        # mise trusts a config by its path. The worktree's code is about to run in any case.
        trusted = [str(worktree), env.get("MISE_TRUSTED_CONFIG_PATHS")]
        return env | {"MISE_TRUSTED_CONFIG_PATHS": os.pathsep.join(filter(None, trusted))}


def imported_from(checkout: Path) -> list[str]:
    """The folders of the checkout that the user's Pythons import from."""
    found: dict[str, None] = {}
    environments = filter(None, (".venv", "venv", os.environ.get("VIRTUAL_ENV")))
    names = ["python3", *(str(checkout / folder / "bin/python3") for folder in environments)]
    for python in filter(None, set(map(shutil.which, names))):
        # A version manager's shim chooses the Python by the folder that it runs in.
        probe = subprocess.run([python, "-c", _PROBE], cwd=checkout, input=b"", capture_output=True)
        for path in (Path(entry).resolve() for entry in json.loads(probe.stdout or "[]")):
            if path.is_dir() and path.is_relative_to(checkout) and not path.match("*-packages"):
                found[str(path.relative_to(checkout))] = None
    return list(found)
