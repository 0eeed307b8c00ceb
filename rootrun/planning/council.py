"""The council: three judges alone, one rebuttal, and the dissenters again."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal

import anyio

from rootrun import events as ev
from rootrun.agents.assignments import JUDGES, Assignments, RoleAgents
from rootrun.agents.turn import InvalidAnswer
from rootrun.base.text import plural
from rootrun.config import Limits, Role
from rootrun.errors import NeedsPerson, RootrunError, Undecided
from rootrun.planning.council_record import CouncilRecord
from rootrun.planning.session import PlanningSession, Task, open_session
from rootrun.project.project import Project
from rootrun.roles.briefs import Briefs
from rootrun.roles.planning import Rebuttal, Verdict
from rootrun.roles.prompting import Brief, quoted

SMALL = 3  # nodes
PLANNER = "the planner"


def council_required(project: Project, record: CouncilRecord) -> tuple[bool, str]:
    """Whether a drain needs the council, and a notice that says why, unless none is configured."""
    nodes = plural(len(record.nodes), "node")
    if record.verdicts or record.override:
        return True, "The council has sat on this issue, plan and graph, and what it said holds."
    if not project.config.roles.council:
        return False, ""
    if record.denied:
        return True, f"The council sits: the graph writes to the deny list ({record.denied[0]})."
    if len(record.nodes) > SMALL:
        return True, f"The council sits: the graph has {nodes}, and over {SMALL} is not small."
    return False, f"No council sits: the graph is small ({nodes}; {SMALL} at most) and off the deny list."


async def convene(project: Project, record: CouncilRecord, limits: Limits) -> None:
    """Ask for what the record still lacks. The caller holds the graph's lock: this is the run's spend."""
    project.log.append(ev.Convened(record.hash))
    if record.finished or (record.verdicts and not project.config.roles.council):
        return
    assignments, repo = Assignments(project.config), project.repo
    assigned: dict[str, RoleAgents] = {
        _seat(record, judge): {"judge": [judge]} for judge in assignments.judges()
    }
    assigned[_seat(record, PLANNER)] = assignments.for_planning()
    carried = project.log.state.carrying
    base = (carried and carried.onto) or project.base() or repo.resolve(project.graph.base or "HEAD")
    async with open_session(
        repo, project.config.model_copy(update={"limits": limits}), project.log, assigned, base
    ) as at:
        council = _Council(project, record, at, assignments)
        # A judge who failed may have been replaced in the config; one who has spoken keeps the seat.
        spoken = {said.family for said in record.verdicts.values()}
        silent = [
            j
            for j in assignments.judges()
            if j not in record.verdicts and not assignments.families([j]) & spoken
        ]
        await council.hear(silent[: JUDGES - len(spoken)], partial(council.judge, "judge"))
        if len(record.verdicts) == JUDGES and record.dissenters and not record.rebuttal:
            await council.hear([PLANNER], council.rebut)
        if record.rebuttal:
            due = [j for j in record.dissenters if j not in record.second and j in assignments.judges()]
            await council.hear(due, partial(council.judge, "rejudge"))


def stopped(project: Project, record: CouncilRecord) -> Undecided:
    points = [f"{id} ({j}): {text}" for j in record.standing for id, text in record.still_objects(j).items()]
    failures = [f"{f.who} failed: {f.reason}" for f in {f.who: f for f in record.failures}.values()]
    lines = [
        f"The council has stopped this graph. {record.stop}",
        *points,
        *failures * (not record.finished),
    ]
    council = project.command("council")
    first = (
        f"`{council}` writes the whole record. Change the plan or the graph"
        if record.finished
        else "Try again"
    )
    return Undecided("\n".join(lines), f'{first}, or overrule it: {council} --override "your reason"')


class _Council:
    def __init__(
        self, project: Project, record: CouncilRecord, session: PlanningSession, assignments: Assignments
    ) -> None:
        self._graph, self._record, self._session, self._assignments = (
            project.graph,
            record,
            session,
            assignments,
        )
        self._nodes = "\n\n".join(
            map(Briefs(lambda: project.graph, session.prompts).node, project.graph.nodes)
        )

    async def hear(self, speakers: list[str], speak: Callable[[str], Awaitable[None]]) -> None:
        """All at once. One that fails or pauses does not cost the others their answers."""
        halts: list[RootrunError] = []

        async def one(who: str) -> None:
            try:
                await speak(who)
            except NeedsPerson as trouble:
                self._record.log.append(ev.Failed(who, str(trouble)))
            except RootrunError as error:
                halts.append(error)

        async with anyio.create_task_group() as tasks:
            for who in speakers:
                tasks.start_soon(one, who)
        if halts:
            raise halts[0]

    async def judge(self, step: Literal["judge", "rejudge"], judge: str) -> None:
        record, brief, facts = self._record, self._brief(), dict[str, Any]()
        own = record.verdicts[judge].objections if step == "rejudge" else {}
        if own and record.rebuttal:
            facts = _objections(brief, "Your objections", own) | {"rebuttal": record.rebuttal.rebuttal}
            brief.add("The planner's reply", quoted(record.rebuttal.rebuttal))

        async def check(answer: Verdict) -> None:
            if not own and answer.verdict == "dissent" and not "".join(answer.objections).strip():
                raise InvalidAnswer("A dissent needs at least one objection.")

        answer, _ = await self._session.ask(self._task(judge, "judge", step, facts), brief, Verdict, check)
        used = sum(len(said.objections) for said in (*record.verdicts.values(), *record.second.values()))
        texts = [text for text in answer.objections if text.strip()]
        objections = {f"O{number}": text for number, text in enumerate(texts, used + 1)}
        withdrawn = {
            w.objection: w.because for w in answer.withdrawn or () if w.objection in own and w.because.strip()
        }
        family = self._assignments.agents[judge].trained_by
        record.log.append(ev.Judged(judge, family, step, answer.verdict, objections, withdrawn))

    async def rebut(self, planner: str) -> None:
        record, brief = self._record, self._brief()
        raised = {id: text for j in record.dissenters for id, text in record.verdicts[j].objections.items()}
        task = self._task(planner, "planner", "rebut", _objections(brief, "The objections", raised))
        answer, agent = await self._session.ask(task, brief, Rebuttal)
        record.log.append(ev.Rebutted(agent, answer.rebuttal))

    def _brief(self) -> Brief:
        brief = Brief()
        brief.add("The graph", quoted(self._nodes))
        return brief

    def _task(self, who: str, role: Role, step: str, facts: dict[str, Any]) -> Task:
        documents = {"The requirements": self._graph.issue, "The plan": self._graph.plan}
        tries = sum(failure.who == who for failure in self._record.failures)
        return Task(_seat(self._record, who), role, step, documents, facts, tries)


def _objections(brief: Brief, title: str, objections: dict[str, str]) -> dict[str, Any]:
    """Add them to the prompt, and give them as facts for a program."""
    brief.add(title, *(quoted(f"{id}: {text}") for id, text in objections.items()))
    return {"objections": [{"id": id, "text": text} for id, text in objections.items()]}


def _seat(record: CouncilRecord, who: str) -> str:
    return f"(council {record.hash[:8]}) {who}"
