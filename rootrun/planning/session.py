"""Where the planner and the judges work: each in a checkout of its own, which nothing is kept from."""

from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from rootrun.agents.assignments import Assignments, RoleAgents
from rootrun.agents.dispatcher import Check, Dispatcher
from rootrun.agents.registry import AgentRegistry
from rootrun.agents.tools.project import ProjectTools
from rootrun.agents.turn import A, Turn, schema_of
from rootrun.base.text import slug
from rootrun.config import Config, Role
from rootrun.drain.start import exclusive
from rootrun.git.merging import Merger
from rootrun.git.repo import Repo
from rootrun.project.checkout import layout
from rootrun.record.log import Log
from rootrun.roles.prompting import Brief, Prompts
from rootrun.workspace.local import LocalWorkspace
from rootrun.workspace.settings import WorkspaceSettings, prepare_workspaces
from rootrun.workspace.worktree import Pool

COUNCIL_SUFFIX = ".council.md"


@dataclass(frozen=True)
class Task:
    seat: str  # stands for a node in the log, so it has a node's allowance and transcripts
    role: Role
    step: str
    documents: dict[str, str]  # by title
    facts: dict[str, Any]
    number: int = 0  # the same number resumes the same turn


@dataclass(frozen=True)
class PlanningSession:
    dispatcher: Dispatcher
    prompts: Prompts
    repo: Repo
    pool: Pool
    settings: WorkspaceSettings
    work: str

    async def ask(self, task: Task, brief: Brief, kind: type[A], check: Check[A] = None) -> A:
        ref = f"refs/rootrun/(desk)/{slug(self.pool.graph)}/{slug(task.seat)}"
        workspace = LocalWorkspace(self.pool.take(ref, self.work), self.settings)
        system = self.prompts.system("council" if task.role == "judge" else task.role, task.documents)
        prompt = str(Brief([f"# Step: {task.step}", self.prompts.wording[task.step], *brief.parts]))
        request = {"node": {"id": task.seat}, **task.facts}
        turn = Turn(
            task.seat, task.role, task.step, task.number, system, prompt, request, schema_of(kind), workspace
        )
        try:
            await workspace.move(self.work)
            return await self.dispatcher.ask(turn, kind, check)
        finally:
            self.repo.delete_ref(ref)


@asynccontextmanager
async def open_session(
    repo: Repo, config: Config, log: Log, casts: Mapping[str, RoleAgents], commit: str | None
) -> AsyncIterator[PlanningSession]:
    """`casts` says who takes each seat. With no commit, the checkouts are empty."""
    tracked, name = layout(repo).tree, f"(desk) {log.folder.name}"  # no graph can have this name
    prompts = Prompts(repo.root, config)
    kit = ProjectTools(config, repo.root, tracked, prompts.system("researcher", {}))
    dispatcher = Dispatcher(casts, AgentRegistry(repo.root, log, config.limits), kit, Assignments(config))
    empty = repo.nothing()
    work = repo.snapshot(repo.tree(commit or empty), commit or empty)
    # A judge must not find what an earlier council said, in the files or in their history.
    if records := [path for path in tracked.paths if path.endswith(COUNCIL_SUFFIX)]:
        tree = repo.tree(Merger(repo, {}).part(empty, work, records))
        work = repo.snapshot(tree, repo.snapshot(tree))
    with exclusive(repo, name):
        pool = Pool(repo, name)
        try:
            async with aclosing(dispatcher):
                yield PlanningSession(
                    dispatcher, prompts, repo, pool, prepare_workspaces(repo, config, pool, None), work
                )
        finally:
            pool.remove_all()
