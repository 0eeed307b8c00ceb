"""Runs agents outside a node: the planner, the judges and the grader. Each gets a throwaway worktree."""

from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from rootrun.agents.assignments import RoleAgents
from rootrun.agents.dispatcher import Dispatcher
from rootrun.agents.turn import A, Check, Turn, schema_of
from rootrun.base.text import slug
from rootrun.config import Config, Role
from rootrun.git.merging import Merger
from rootrun.git.repo import Repo
from rootrun.project.checkout import layout
from rootrun.project.run_lock import exclusive
from rootrun.record.log import Log
from rootrun.roles.prompting import Brief, Prompts
from rootrun.workspace.local import LocalWorkspace
from rootrun.workspace.pool import Pool
from rootrun.workspace.settings import WorkspaceSettings, prepare_workspaces

COUNCIL_SUFFIX = ".council.md"


@dataclass(frozen=True)
class Task:
    log_name: str  # takes the place of a node id in the log, so it gets a node's budget and transcripts
    role: Role
    step: str
    documents: dict[str, str]  # by title
    facts: dict[str, Any]
    number: int = 0  # the same number resumes the same turn


@dataclass(frozen=True)
class PlanningSession:
    dispatcher: Dispatcher
    assigned: Mapping[str, RoleAgents]
    prompts: Prompts
    pool: Pool
    settings: WorkspaceSettings
    work: str

    async def ask(self, task: Task, brief: Brief, kind: type[A], check: Check[A] = None) -> tuple[A, str]:
        """The answer, and the label of the agent that gave it."""
        name = task.log_name
        ref = f"refs/rootrun/(planning)/{slug(self.pool.graph)}/{slug(name)}"
        workspace = LocalWorkspace(self.pool.take(ref, self.work), self.settings)
        system = self.prompts.system("council" if task.role == "judge" else task.role, task.documents)
        prompt = str(Brief([f"# Step: {task.step}", self.prompts.wording[task.step], *brief.parts]))
        request = {"node": {"id": name}, **task.facts}
        turn = Turn(name, task.role, task.step, task.number, system, prompt, request, schema_of(kind))
        try:
            await workspace.move(self.work)
            return await self.dispatcher.ask(self.assigned[name], turn, workspace, kind, check)
        finally:
            self.pool.repo.delete_ref(ref)


@asynccontextmanager
async def open_session(
    repo: Repo, config: Config, log: Log, assigned: Mapping[str, RoleAgents], commit: str | None
) -> AsyncIterator[PlanningSession]:
    """`assigned` maps each task's log name to its agents. With no commit, the worktrees are empty."""
    tracked, name = layout(repo).tree, f"(planning) {log.folder.name}"  # no graph can have this name
    prompts = Prompts(repo.root, config)
    dispatcher = Dispatcher(config, repo.root, log, tracked, prompts.system("researcher", {}))
    dispatcher.prepare(assigned.values())
    empty = repo.nothing()
    work = repo.snapshot(repo.tree(commit or empty), commit or empty)
    # A judge must not find what an earlier council said, in the files or in their history.
    if records := [path for path in tracked.paths if path.endswith(COUNCIL_SUFFIX)]:
        tree = repo.tree(Merger(repo, {}).part(empty, work, records))
        work = repo.snapshot(tree, repo.snapshot(tree))
    with exclusive(repo, name):
        pool = Pool(repo, name)
        try:
            async with aclosing(dispatcher.registry):
                settings = prepare_workspaces(repo, config, pool, None)
                yield PlanningSession(dispatcher, assigned, prompts, pool, settings, work)
        finally:
            pool.remove_all()
