"""Running the gate when a specialist asks for it during its turn."""

from typing import Literal

from rootrun import events as ev
from rootrun.errors import Lost, NeedsPerson, RootrunError
from rootrun.landing.gate import Gate
from rootrun.landing.trial import copy_rewrites, has_passed, until_settled, verdict
from rootrun.node.candidate import candidate
from rootrun.node.context import NodeContext
from rootrun.workspace import Workspace
from rootrun.workspace.provider import WorkspaceProvider
from rootrun.workspace.results import GateResult, Red, Rewrote


async def run_gate_on_request(
    node: NodeContext, gate: Gate, workspaces: WorkspaceProvider
) -> tuple[bool, str]:
    """Whether it is green, and what to tell the specialist."""
    node.log.append(ev.Acted(node.id, "running the hook at the specialist's request"))
    try:
        async with workspaces.beside(node.work.ref, node.work.workspace) as workspace:
            return await _run(node, gate, workspace)
    except Lost:
        raise
    except (NeedsPerson, RootrunError) as error:  # the turn can do without it
        return False, f"The gate could not run. {error}"


async def _run(node: NodeContext, gate: Gate, workspace: Workspace) -> tuple[bool, str]:
    repo, own = node.work.repo, node.work.workspace

    async def run(work: str) -> GateResult:
        result = await gate.run(workspace, work, candidate(node).message)
        kind: Literal["green", "red", "rewrote"] = "rewrote" if isinstance(result, Rewrote) else "red"
        kind = "green" if has_passed(result) else kind
        node.log.append(ev.Tried(node.id, result.work, kind, result.output, result.checks))
        return result

    before = await own.snapshot()
    work, failure = await gate.regenerate(workspace, before, node.policy)
    result = Red(work, failure) if failure else await until_settled(run, work)
    if has_passed(result):
        gate.remember_pass(result)
    return has_passed(result), verdict(result, await copy_rewrites(repo, before, result.work, workspace, own))
