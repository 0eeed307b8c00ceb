"""`rootrun doctor`: testing everything that a drain depends on, without calling a model."""

import shlex
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Literal

from rootrun.agents.assignments import Assignments
from rootrun.agents.backends import check_agent
from rootrun.base.text import excerpt
from rootrun.config import Config
from rootrun.errors import RootrunError
from rootrun.git.committer import Committer
from rootrun.git.program import fields, git
from rootrun.git.repo import Repo
from rootrun.landing.gate import Gate
from rootrun.project.run_lock import exclusive
from rootrun.system import sandbox
from rootrun.workspace import Workspace
from rootrun.workspace.local import LocalWorkspace
from rootrun.workspace.pool import Pool
from rootrun.workspace.results import Green, MessageRefused, Rewrote
from rootrun.workspace.settings import GET_A_SANDBOX, prepare_workspaces

POOL = "(doctor)"  # no graph can have this name
WORK = "refs/rootrun/(doctor)"

_FIND = """
import importlib.util, sys
for found in filter(None, map(importlib.util.find_spec, sys.argv[1:])):
    print(found.origin)
"""
_OWN_ENVIRONMENT = "Give each worktree its own environment with `setup:`, such as `uv sync` or `npm ci`."
_LIST_PATHS = (
    " If it needs a path outside the worktree, add that to `confine.readable` or `confine.writable`."
)


@dataclass(frozen=True)
class Check:
    name: str
    result: Literal["ok", "warn", "fail"]
    detail: str
    remedy: str = ""


async def examine(repo: Repo, config: Config) -> AsyncIterator[Check]:
    head = repo.resolve("HEAD")
    yield _check("git", lambda: _git(repo, head))
    yield _sandbox(config)
    assignments = Assignments(config)
    yield _check("families", partial(_roles, assignments))
    if config.roles.council:
        yield _check("council", lambda: ", ".join(assignments.judges()))
    for name, agent in assignments.agents.items():
        yield _check(f"agent {name}", partial(check_agent, name, agent, repo.root))
    if head:
        yield await _signing(repo, head)
        with exclusive(repo, POOL):
            pool = Pool(repo, POOL)
            try:
                async for check in _in_a_worktree(repo, config, pool, head):
                    yield check
            except RootrunError as error:
                yield Check("gate", "fail", error.cause, error.hint)
            finally:
                pool.remove_all()
                repo.delete_ref(WORK)


def _check(name: str, action: Callable[[], str]) -> Check:
    try:
        return Check(name, "ok", action())
    except RootrunError as error:
        return Check(name, "fail", error.cause, error.hint)


def _roles(assignments: Assignments) -> str:
    return "; ".join(f"{role}: {', '.join(names)}" for role, names in assignments.for_node().items())


def _git(repo: Repo, head: str | None) -> str:
    if not head:
        raise RootrunError("This repository has no commits.", "Make a first commit, with the gate in it.")
    Committer(repo)
    return git(repo.root, "version")


def _sandbox(config: Config) -> Check:
    if config.sandbox == "off":
        return Check("sandbox", "warn", "It is turned off.", "Remove `sandbox: off` to confine models.")
    if why := sandbox.why_unavailable():
        return Check("sandbox", "fail" if config.sandbox == "required" else "warn", f"{why}.", GET_A_SANDBOX)
    return Check("sandbox", "ok", f"It works, with the network {'on' if config.confine.network else 'off'}.")


async def _signing(repo: Repo, head: str) -> Check:
    try:
        if not (committer := Committer(repo)).signs:
            return Check("signing", "ok", "It is off.")
        await committer.commit(repo.tree(head), head, "rootrun doctor")
    except RootrunError as error:
        return Check("signing", "fail", error.cause, error.hint)
    return Check("signing", "ok", "A commit was signed without a prompt.")


async def _in_a_worktree(repo: Repo, config: Config, pool: Pool, head: str) -> AsyncIterator[Check]:
    lenient = config.model_copy(update={"sandbox": "off" if config.sandbox == "off" else "auto"})
    workspace = LocalWorkspace(pool.take(WORK, head), prepare_workspaces(repo, lenient, pool, head))
    base = repo.all_staged(head)
    confined = _LIST_PATHS if workspace.confined else ""
    if failure := await workspace.move(base):
        yield Check("setup", "fail", excerpt(failure, 3000), f"Correct `setup:` in the config.{confined}")
        return
    yield Check("setup", "ok", "It ran." if config.setup else "There is none.")
    yield await _imports(repo, workspace)
    match await Gate(repo, config).run(workspace, base, "Try the gate"):
        case Green() | MessageRefused():
            yield Check("gate", "ok", "The hook passes when it is run on every file of HEAD.")
        case Rewrote(work):
            detail = f"On HEAD the hook rewrites {excerpt(', '.join(repo.changed(work, base)), 300)}."
            yield Check("gate", "warn", detail, "Run the hook, and commit the result.")
        case failed:
            detail = f"The hook fails when it is run on every file of HEAD:\n{excerpt(failed.output, 3000)}"
            yield Check("gate", "fail", detail, f"Fix that, and commit the fix. {_OWN_ENVIRONMENT}{confined}")


async def _imports(repo: Repo, workspace: Workspace) -> Check:
    """Whether the tests in a worktree would run its code or the checkout's."""
    inits = fields(git(repo.root, "ls-files", "-z", "*/__init__.py"))
    folders = {PurePosixPath(path).parent for path in inits}
    packages = sorted({f.name for f in folders if f.parent not in folders and f.name.isidentifier()})
    python = shlex.join(["python3", "-c", _FIND, *packages])
    links = "find node_modules -maxdepth 2 -type l -exec readlink -f {} +"
    done = await workspace.run(f"(cd / && {python}) 2>/dev/null; {links} 2>/dev/null", timeout=60)
    found = [Path(line) for line in done.text.splitlines() if line.startswith("/")]
    for path in (path for path in found if not path.is_relative_to(workspace.path)):
        in_checkout = path.is_relative_to(repo.root)
        if in_checkout or (path.suffix == ".py" and path.parent.name not in ("test", "tests")):
            detail = f"In a worktree, code is imported from {path}, so tests would not see a node's change."
            return Check("imports", "fail" if in_checkout else "warn", detail, _OWN_ENVIRONMENT)
    return Check("imports", "ok", "Tests in a worktree would not import the code in your checkout.")
