"""Where the planner and the judges work: each in a checkout of its own, which nothing is kept from."""

from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from rootrun.agents.casting import Cast, Casting
from rootrun.agents.hiring import Staff
from rootrun.agents.kit import Kit
from rootrun.agents.roster import Check, Roster
from rootrun.agents.turn import A, Turn, schema_of
from rootrun.config import Config, Role
from rootrun.git.checkout import layout
from rootrun.git.merging import Merger
from rootrun.git.repo import Repo
from rootrun.git.worktrees import Pool
from rootrun.record.log import Log
from rootrun.roles.prompting import Brief, Prompts
from rootrun.run.start import exclusive
from rootrun.text import slug
from rootrun.workspace.fittings import Fittings, fit_out
from rootrun.workspace.local import LocalWorkspace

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
class Desk:
    roster: Roster
    prompts: Prompts
    repo: Repo
    pool: Pool
    fittings: Fittings
    work: str

    async def ask(self, task: Task, brief: Brief, kind: type[A], check: Check[A] = None) -> A:
        ref = f"refs/rootrun/(desk)/{slug(self.pool.graph)}/{slug(task.seat)}"
        workspace = LocalWorkspace(self.pool.take(ref, self.work), self.fittings)
        system = self.prompts.system("council" if task.role == "judge" else task.role, task.documents)
        prompt = str(Brief([f"# Step: {task.step}", self.prompts.wording[task.step], *brief.parts]))
        request = {"node": {"id": task.seat}, **task.facts}
        turn = Turn(
            task.seat, task.role, task.step, task.number, system, prompt, request, schema_of(kind), workspace
        )
        try:
            await workspace.move(self.work)
            return await self.roster.ask(turn, kind, check)
        finally:
            self.repo.delete_ref(ref)


@asynccontextmanager
async def desk(
    repo: Repo, config: Config, log: Log, casts: Mapping[str, Cast], commit: str | None
) -> AsyncIterator[Desk]:
    """`casts` says who takes each seat. With no commit, the checkouts are empty."""
    tracked, name = layout(repo).tree, f"(desk) {log.folder.name}"  # no graph can have this name
    prompts = Prompts(repo.root, config)
    kit = Kit(config, repo.root, tracked, prompts.system("researcher", {}))
    roster = Roster(casts, Staff(repo.root, log, config.limits), kit, Casting(config))
    empty = repo.nothing()
    work = repo.snapshot(repo.tree(commit or empty), commit or empty)
    # A judge must not find what an earlier council said, in the files or in their history.
    if records := [path for path in tracked.paths if path.endswith(COUNCIL_SUFFIX)]:
        tree = repo.tree(Merger(repo, {}).part(empty, work, records))
        work = repo.snapshot(tree, repo.snapshot(tree))
    with exclusive(repo, name):
        pool = Pool(repo, name)
        try:
            async with aclosing(roster):
                yield Desk(roster, prompts, repo, pool, fit_out(repo, config, pool, None), work)
        finally:
            pool.remove_all()
