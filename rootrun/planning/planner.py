"""The planner's steps from a request to a plan: survey, plan and revise."""

import re
import time
import uuid
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from rootrun.agents.assignments import Assignments
from rootrun.agents.turn import A, Check, InvalidAnswer
from rootrun.base.text import quoted
from rootrun.base.writeset import WriteSet
from rootrun.config import Config
from rootrun.errors import NeedsPerson, Undecided
from rootrun.git.program import fields, git
from rootrun.git.repo import Repo
from rootrun.graph.implied.tree import Tree, plain
from rootrun.planning.documents import notes_in
from rootrun.planning.session import Task, open_session
from rootrun.record.log import Log
from rootrun.roles.planning import Plan, Survey
from rootrun.roles.prompting import Brief

LOG_NAME = "(planner)"


class Planner:
    """One command's planner. It reads HEAD, where a drain would start, and has its own log and budget."""

    def __init__(self, repo: Repo, config: Config) -> None:
        self.repo, self.config = repo, config
        self.log = Log(repo.folder / "planning" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}")
        self._assigned = {LOG_NAME: Assignments(config).for_planning()}
        self._head = repo.resolve("HEAD")
        self._turns = 0

    async def survey(self, request: str) -> Survey:
        return await self.ask("survey", {"The request": request}, Survey)

    async def plan(self, request: str, survey: Survey, answers: list[str], assumed: list[str]) -> Plan:
        parts = {
            "The request": request,
            "What you found": survey.findings,
            "Your notes, which are put in the plan for you": "\n".join(survey.notes or ()),
            "The approaches": "\n\n".join(f"{a.name}: {a.summary}" for a in survey.approaches),
            "The developer's answers": "\n".join(answers),
            "Assumed, for want of an answer": "\n".join(assumed),
        }
        plan = await self.ask("plan", parts, Plan, self._check_paths)
        plan.assumptions = list(dict.fromkeys(assumed + plan.assumptions))
        plan.notes = list(dict.fromkeys([*(survey.notes or ()), *(plan.notes or ())]))
        return plan

    async def revise(self, requirements: str, plan: str, change: str) -> Plan:
        parts = {"The requirements": requirements, "The plan": plan, "The change": change}
        revised = await self.ask("revise", parts, Plan, self._check_paths)
        if revised.notes is None:
            revised.notes = notes_in(plan)
        return revised

    async def ask(self, step: str, parts: dict[str, str], kind: type[A], check: Check[A] = None) -> A:
        self._turns += 1
        brief, given = Brief(), {title: text for title, text in parts.items() if text.strip()}
        for title, text in given.items():
            brief.add(title, quoted(text))
        task = Task(LOG_NAME, "planner", step, {}, {"documents": given}, self._turns)
        async with open_session(self.repo, self.config, self.log, self._assigned, self._head) as session:
            try:
                return (await session.ask(task, brief, kind, check))[0]
            except NeedsPerson as error:
                raise Undecided(str(error), f"Try again. The planner's log is in {self.log.folder}") from None

    async def _check_paths(self, plan: Plan) -> None:
        listing = git(self.repo.root, "ls-tree", "-rz", "--name-only", self._head) if self._head else ""
        tracked = Tree(fields(listing))
        absent = [cited.path for cited in plan.code if not tracked.covered(plain(cited.path))]
        known = Tree([*tracked.paths, *map(plain, plan.new_paths)])
        for path in _paths_in(plan.model_dump(), known):
            if not known.covered(f"**/{plain(path)}") and not WriteSet(plan.new_paths).covers(path):
                absent.append(path)
        if absent:
            cause = f"These paths do not exist: {', '.join(dict.fromkeys(absent))}."
            raise InvalidAnswer(f"{cause} Correct them, or move them to new_paths.")


def _paths_in(answer: Any, known: Tree) -> Iterator[str]:
    """The words in backticks that look like paths of this repository, unlike `text/html` or `os.path`."""
    suffixes = {PurePosixPath(path).suffix for path in known.paths} - {""}
    for word in re.findall(r"`([\w.][\w./-]*)(?:::?[\w:-]+)?`", repr(answer)):
        if "/" in word and (PurePosixPath(word).suffix in suffixes or f"{word.split('/')[0]}/" in known):
            yield word
