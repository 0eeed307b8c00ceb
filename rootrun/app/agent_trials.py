"""`doctor --try`: one tiny turn for each agent, and a connection to each MCP server."""

import tempfile
from collections.abc import AsyncIterator, Collection
from contextlib import aclosing, nullcontext
from pathlib import Path

from pydantic import BaseModel

from rootrun.agents.assignments import Assignments
from rootrun.agents.backends import AgentRegistry, Services
from rootrun.agents.turn import Turn, TurnContext, ask
from rootrun.app.gate_trials import WORK, Check
from rootrun.base.text import plural
from rootrun.config import Config, Role
from rootrun.errors import NeedsPerson, RootrunError, Unavailable
from rootrun.git.repo import Repo
from rootrun.record.budget import Budget
from rootrun.record.log import Log
from rootrun.workspace.local import LocalWorkspace
from rootrun.workspace.pool import Pool
from rootrun.workspace.settings import prepare_workspaces

MINUTES = 3

_SYSTEM = "This is a test of the connection to you. Read nothing, run nothing and change nothing."
_STEPS: dict[Role, tuple[str, str, dict[str, object]]] = {
    "specialist": ("implement", '{"status": "unchanged"}', {"status": {"type": "string"}}),
    "reviewer": ("review", '{"findings": []}', {"findings": {"type": "array", "items": {"type": "string"}}}),
}
_NODE = {"id": "doctor", "intent": _SYSTEM, "acceptance": ["Nothing has changed."], "writes": [], "deps": []}


class _AnyObject(BaseModel, defer_build=True):
    pass


async def try_agents(
    repo: Repo, config: Config, pool: Pool, assignments: Assignments, names: Collection[str]
) -> AsyncIterator[Check]:
    """The worktree is empty, so no agent is sent anything of the repository."""
    work = repo.snapshot(repo.tree(repo.nothing()), repo.nothing())
    workspace = LocalWorkspace(pool.take(WORK, work), prepare_workspaces(repo, config, pool, None))
    limits = config.limits.model_copy(update={"retries": 1, "calls": 5})
    writer = config.roles.specialist or list(assignments.agents)[:1]
    with tempfile.TemporaryDirectory() as folder:
        log = Log(Path(folder))
        services = Services(repo.root, log, Budget(log, limits), limits)
        async with aclosing(AgentRegistry(assignments.agents, services)) as registry:
            for name in names:
                await workspace.move(work)
                role: Role = "specialist" if name in writer else "reviewer"
                yield await _try_agent(registry, name, role, workspace, log)


async def _try_agent(
    registry: AgentRegistry, name: str, role: Role, files: LocalWorkspace, log: Log
) -> Check:
    step, answer, fields = _STEPS[role]
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    prompt = f"# Step: {step}\n\nYour answer is {answer}. Give it at once."
    turn = Turn(name, role, step, 0, _SYSTEM, prompt, {"node": _NODE}, schema)
    title, before = f"call {name}", log.state.spend
    try:
        await ask(
            registry.get(name), turn, TurnContext(files, lambda: nullcontext([])), _AnyObject, MINUTES, None
        )
    except Unavailable as error:
        return Check(
            title, "fail", error.cause, "Check its address and its plan's limits, or try again later."
        )
    except RootrunError as error:
        return Check(title, "fail", error.cause, error.hint)
    except NeedsPerson as error:
        return Check(title, "fail", str(error), "Check the agent's entry under `agents:` in the config.")
    usd = log.state.spend - before
    return Check(title, "ok", f"It answered, for ${usd:.4f}." if usd else "It answered.")


async def try_servers(repo: Repo, config: Config, pool: Pool, head: str) -> AsyncIterator[Check]:
    """Listing the tools is the one call that is sure to have no effect."""
    from rootrun.agents.tools.mcp import connected  # slow to import

    workspace = LocalWorkspace(pool.take(WORK, head), prepare_workspaces(repo, config, pool, head))
    await workspace.move(repo.all_staged(head))  # the gate's trial reports a `setup` that fails
    for name, server in config.mcp.items():
        try:
            async with connected(name, server, repo.root, workspace.tree.path) as tools:
                check = Check(f"mcp {name}", "ok", f"It offers {plural(len(tools), 'tool')}.")
        except RootrunError as error:
            login = "`headers`" if server.url else "`env`"
            check = Check(f"mcp {name}", "fail", error.cause, f"{error.hint} A token goes in its {login}.")
        yield check
