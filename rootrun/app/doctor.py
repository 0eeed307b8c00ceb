"""`rootrun doctor`: testing everything that a drain depends on. It calls a model only if asked to."""

from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from functools import partial

from rootrun.agents.assignments import Assignments
from rootrun.agents.backends import check_agent
from rootrun.app.agent_trials import try_agents, try_servers
from rootrun.app.gate_trials import WORK, Check, GateTrials
from rootrun.config import Config
from rootrun.errors import RootrunError
from rootrun.git.committer import Committer
from rootrun.git.program import git
from rootrun.git.repo import Repo
from rootrun.project.run_lock import exclusive
from rootrun.system import sandbox
from rootrun.workspace.pool import Pool
from rootrun.workspace.settings import GET_A_SANDBOX, TRIAL_BRANCH

POOL = "(doctor)"  # no graph can have this name


async def examine(
    repo: Repo, config: Config, branch: str = TRIAL_BRANCH, try_calls: bool = False
) -> AsyncIterator[Check]:
    head = repo.resolve("HEAD")
    yield _check("git", lambda: _git(repo, head))
    yield _sandbox(config)
    assignments = Assignments(config)
    yield _check("families", partial(_roles, assignments))
    if config.roles.council:
        yield _check("council", lambda: ", ".join(assignments.judges()))
    usable = []
    for name, agent in assignments.agents.items():
        check = _check(f"agent {name}", partial(check_agent, name, agent, repo.root))
        is_untried = check.result == "ok" and not (try_calls or agent.command)
        yield (
            replace(check, detail=f"{check.detail} Only --try tests its credentials.")
            if is_untried
            else check
        )
        usable += [name] if check.result == "ok" else []
    if try_calls:
        async for check in _in_pool(
            repo, "calls", lambda pool: try_agents(repo, config, pool, assignments, usable)
        ):
            yield check
    if try_calls and config.mcp and head:
        async for check in _in_pool(repo, "mcp", lambda pool: try_servers(repo, config, pool, head)):
            yield check
    if head:
        yield await _signing(repo, head)
        async for check in _in_pool(
            repo, "gate", lambda pool: GateTrials(repo, config, pool, head, branch).run()
        ):
            yield check


async def _in_pool(
    repo: Repo, name: str, trials: Callable[[Pool], AsyncIterator[Check]]
) -> AsyncIterator[Check]:
    with exclusive(repo, POOL):
        pool = Pool(repo, POOL)
        try:
            async for check in trials(pool):
                yield check
        except RootrunError as error:
            yield Check(name, "fail", error.cause, error.hint)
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
