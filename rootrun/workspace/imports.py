"""Whether tests in a worktree would load the repository's code from somewhere else."""

import shlex
from pathlib import Path, PurePosixPath

from rootrun.git.program import fields, git
from rootrun.git.repo import Repo
from rootrun.workspace import AgentFiles

OWN_ENVIRONMENT = "Give each worktree its own environment with `setup:`, such as `uv sync` or `npm ci`."
NOT_THE_NODES_CODE = f"Tests therefore do not see a node's change. {OWN_ENVIRONMENT}"

# The empty entry is dropped, because a test runner does not look in the current folder.
_FIND = """
import sys
sys.path[:] = filter(None, sys.path)
import importlib.util
for found in filter(None, map(importlib.util.find_spec, sys.argv[1:])):
    print(found.origin)
"""
_LINKS = "find node_modules -maxdepth 2 -type l -exec readlink -f {} +"


async def imported_from_outside(repo: Repo, workspace: AgentFiles) -> list[Path]:
    """Where the repository's Python packages and linked npm packages are found, if not in the worktree."""
    inits = fields(git(repo.root, "ls-files", "-z", "*/__init__.py"))
    folders = {PurePosixPath(path).parent for path in inits}
    names = {folder.name for folder in folders if folder.parent not in folders} - {"test", "tests"}
    packages = sorted(filter(str.isidentifier, names))
    python = shlex.join(["python3", "-c", _FIND, *packages]) if packages else "true"
    outside = f"grep -vF -e {shlex.quote(workspace.path + '/')} | head -n 50"
    done = await workspace.run(f"({python}; {_LINKS}) 2>/dev/null | {outside}", 60, read_only=True)
    return [Path(line) for line in done.text.splitlines() if line.startswith("/")]
