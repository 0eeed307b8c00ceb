"""The council: three judges decide separately, the planner rebuts once, and dissenters decide again."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal

import anyio

from rootrun import events as ev
from rootrun.agents.assignments import JUDGES, Assignments, RoleAgents
from rootrun.agents.turn import InvalidAnswer
from rootrun.base.text import plural, quoted
from rootrun.config import Limits, Role
from rootrun.errors import NeedsPerson, RootrunError, Undecided
from rootrun.planning.council_record import CouncilRecord
from rootrun.planning.session import PlanningSession, Task, open_session
from rootrun.project.project import Project
from rootrun.roles.briefs import Briefs
from rootrun.roles.planning import Rebuttal, Verdict
from rootrun.roles.prompting import Brief

MAX_SMALL_GRAPH = 3  # nodes
PLANNER = "the planner"


def council_required(project: Project, record: CouncilRecord) -> tuple[bool, str]:
    """Whether a drain needs the council, and a notice that says why, unless none is configured."""
    size = f"it has {plural(len(record.nodes), 'node')}"
    if record.verdicts or record.override:
        return True, "The council has already judged this graph and its plan, so its verdict is reused."
    if not project.config.roles.council:
        return False, ""
    if record.denied:
        return True, f"The council judges this graph, because it writes to the deny list: {record.denied[0]}"
    if len(record.nodes) > MAX_SMALL_GRAPH:
        return True, f"The council judges this graph, because {size}, which is more than {MAX_SMALL_GRAPH}."
    reason = f"the graph is small ({size}, and the limit is {MAX_SMALL_GRAPH}) and writes no `deny` path"
    return False, f"The council is not needed, because {reason}."


async def convene(project: Project, record: CouncilRecord, limits: Limits) -> None:
    """Ask for the answers that the record lacks. The caller holds the graph's lock, as the run pays."""
    project.log.append(ev.Convened(record.hash))
    if record.finished or (record.verdicts and not project.config.roles.council):
        return
    assignments, repo = Assignments(project.config), project.repo
    judges = assignments.judges()
    assigned: dict[str, RoleAgents] = {_log_name(record, judge): {"judge": [judge]} for judge in judges}
    assigned[_log_name(record, PLANNER)] = assignments.for_planning()
    base = project.log.state.onto or project.base() or repo.resolve(project.graph.base or "HEAD")
    config = project.config.model_copy(update={"limits": limits})
    async with open_session(repo, config, project.log, assigned, base) as session:
        council = _Council(project, record, session)
        # A judge who failed may have been replaced in the config. A verdict that was given still counts.
        answered = {said.family for said in record.verdicts.values()}
        due = [j for j in judges if j not in record.verdicts and config.agents[j].trained_by not in answered]
        await council.ask_all(due[: JUDGES - len(answered)], partial(council.judge, "judge"))
        if len(record.verdicts) == JUDGES and record.dissenters and not record.rebuttal:
            await council.ask_all([PLANNER], council.rebut)
        if record.rebuttal:
            due = [j for j in record.dissenters if j not in record.second and j in judges]
            await council.ask_all(due, partial(council.judge, "rejudge"))


def stopped(project: Project, record: CouncilRecord) -> Undecided:
    lines = [f"The council has stopped this graph. {record.stop}"]
    lines += [f"{id} ({j}): {text}" for j in record.standing for id, text in record.still_objects(j).items()]
    council = project.command("council")
    if record.finished:
        advice = f"`{council}` writes the full record. Change the plan or the graph"
    else:
        lines += {f.who: f"{f.who} failed: {f.reason}" for f in record.failures}.values()
        advice = "Try again"
    hint = f'{advice}, or override the council: {council} --override "your reason"'
    return Undecided("\n".join(lines), hint)


class _Council:
    def __init__(self, project: Project, record: CouncilRecord, session: PlanningSession) -> None:
        self._record, self._session, self._agents = record, session, project.config.agents
        self._documents = {"The requirements": project.graph.issue, "The plan": project.graph.plan}
        self._nodes = Briefs(lambda: project.graph, session.prompts).whole_graph()

    async def ask_all(self, members: list[str], ask: Callable[[str], Awaitable[None]]) -> None:
        """Ask concurrently. If one member fails or pauses, the others' answers are still recorded."""
        errors: list[RootrunError] = []

        async def ask_one(who: str) -> None:
            try:
                await ask(who)
            except NeedsPerson as failure:
                self._record.log.append(ev.Failed(who, str(failure)))
            except RootrunError as error:
                errors.append(error)

        async with anyio.create_task_group() as tasks:
            for who in members:
                tasks.start_soon(ask_one, who)
        if errors:
            raise errors[0]

    async def judge(self, step: Literal["judge", "rejudge"], judge: str) -> None:
        record, brief, facts = self._record, self._brief(), dict[str, Any]()
        own = record.verdicts[judge].objections if step == "rejudge" else {}
        if own and record.rebuttal:
            facts = _add_objections(brief, "Your objections", own) | {"rebuttal": record.rebuttal.rebuttal}
            brief.add("The planner's reply", quoted(record.rebuttal.rebuttal))

        async def check(answer: Verdict) -> None:
            if not own and answer.verdict == "dissent" and not "".join(answer.objections).strip():
                raise InvalidAnswer("A dissent needs at least one objection.")

        answer, _ = await self._session.ask(self._task(judge, "judge", step, facts), brief, Verdict, check)
        used = sum(len(said.objections) for said in (*record.verdicts.values(), *record.second.values()))
        texts = [text for text in answer.objections if text.strip()]
        objections = {f"O{number}": text for number, text in enumerate(texts, used + 1)}
        reasons = answer.withdrawn or ()
        withdrawn = {w.objection: w.because for w in reasons if w.objection in own and w.because.strip()}
        family = self._agents[judge].trained_by
        record.log.append(ev.Judged(judge, family, step, answer.verdict, objections, withdrawn))

    async def rebut(self, planner: str) -> None:
        record, brief = self._record, self._brief()
        raised = {id: text for j in record.dissenters for id, text in record.verdicts[j].objections.items()}
        task = self._task(planner, "planner", "rebut", _add_objections(brief, "The objections", raised))
        answer, agent = await self._session.ask(task, brief, Rebuttal)
        record.log.append(ev.Rebutted(agent, answer.rebuttal))

    def _brief(self) -> Brief:
        brief = Brief()
        brief.add("The graph", quoted(self._nodes))
        return brief

    def _task(self, who: str, role: Role, step: str, facts: dict[str, Any]) -> Task:
        tries = sum(failure.who == who for failure in self._record.failures)
        return Task(_log_name(self._record, who), role, step, self._documents, facts, tries)


def _add_objections(brief: Brief, title: str, objections: dict[str, str]) -> dict[str, Any]:
    """Add the objections to the prompt, and return them as data for a command agent."""
    brief.add(title, *(quoted(f"{id}: {text}") for id, text in objections.items()))
    return {"objections": [{"id": id, "text": text} for id, text in objections.items()]}


def _log_name(record: CouncilRecord, who: str) -> str:
    return f"(council {record.hash[:8]}) {who}"
