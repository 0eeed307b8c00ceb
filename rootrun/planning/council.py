"""The council: three judges alone, one rebuttal, and the dissenters again."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal

import anyio

from rootrun import events as ev
from rootrun.agents.casting import JUDGES, Cast, Casting
from rootrun.agents.turn import InvalidAnswer
from rootrun.config import Limits, Role
from rootrun.errors import NeedsPerson, RootrunError, Undecided
from rootrun.planning.desk import Desk, Task, desk
from rootrun.planning.sitting import Sitting
from rootrun.roles.briefs import Briefs
from rootrun.roles.planning import Rebuttal, Verdict
from rootrun.roles.prompting import Brief, quoted
from rootrun.run.project import Project
from rootrun.text import plural

SMALL = 3  # nodes
PLANNER = "the planner"


def summons(project: Project, sitting: Sitting) -> tuple[bool, str]:
    """Whether a drain needs the council's word, and the rule that says so."""
    nodes = plural(len(sitting.nodes), "node")
    if sitting.verdicts or sitting.override:
        return True, "The council has sat on this issue, plan and graph, and what it said holds."
    if not project.config.roles.council:
        return False, "No council sits: `roles.council` names no judges."
    if sitting.denied:
        return True, f"The council sits: the graph writes to the deny list ({sitting.denied[0]})."
    if len(sitting.nodes) > SMALL:
        return True, f"The council sits: the graph has {nodes}, and over {SMALL} is not small."
    return False, f"No council sits: the graph is small ({nodes}; {SMALL} at most) and off the deny list."


async def convene(project: Project, sitting: Sitting, limits: Limits) -> None:
    """Ask for what the sitting still lacks. The caller holds the graph's lock: this is the run's spend."""
    project.log.append(ev.Convened(sitting.hash))
    if sitting.finished or (sitting.verdicts and not project.config.roles.council):
        return
    casting, repo = Casting(project.config), project.repo
    casts: dict[str, Cast] = {_seat(sitting, judge): {"judge": [judge]} for judge in casting.judges()}
    casts[_seat(sitting, PLANNER)] = casting.planner()
    carried = project.log.state.carrying
    base = (carried and carried.onto) or project.base() or repo.resolve(project.graph.base or "HEAD")
    async with desk(
        repo, project.config.model_copy(update={"limits": limits}), project.log, casts, base
    ) as at:
        council = _Council(project, sitting, at, casting)
        # A judge who failed may have been replaced in the config; one who has spoken keeps the seat.
        spoken = {said.family for said in sitting.verdicts.values()}
        silent = [
            j for j in casting.judges() if j not in sitting.verdicts and not casting.families([j]) & spoken
        ]
        await council.hear(silent[: JUDGES - len(spoken)], partial(council.judge, "judge"))
        if len(sitting.verdicts) == JUDGES and sitting.dissenters and not sitting.rebuttal:
            await council.hear([PLANNER], council.rebut)
        if sitting.rebuttal:
            due = [j for j in sitting.dissenters if j not in sitting.second and j in casting.judges()]
            await council.hear(due, partial(council.judge, "rejudge"))


def stopped(project: Project, sitting: Sitting) -> Undecided:
    points = [
        f"{id} ({j}): {text}" for j in sitting.standing for id, text in sitting.still_objects(j).items()
    ]
    failures = [f"{f.who} failed: {f.reason}" for f in {f.who: f for f in sitting.failures}.values()]
    lines = [
        f"The council has stopped this graph. {sitting.stop}",
        *points,
        *failures * (not sitting.finished),
    ]
    council = project.command("council")
    first = (
        f"`{council}` writes the whole record. Change the plan or the graph"
        if sitting.finished
        else "Try again"
    )
    return Undecided("\n".join(lines), f'{first}, or overrule it: {council} --override "your reason"')


class _Council:
    def __init__(self, project: Project, sitting: Sitting, desk: Desk, casting: Casting) -> None:
        self._graph, self._sitting, self._desk, self._casting = project.graph, sitting, desk, casting
        self._nodes = "\n\n".join(map(Briefs(project.graph, desk.prompts).node, project.graph.nodes))

    async def hear(self, speakers: list[str], speak: Callable[[str], Awaitable[None]]) -> None:
        """All at once. One that fails or pauses does not cost the others their answers."""
        halts: list[RootrunError] = []

        async def one(who: str) -> None:
            try:
                await speak(who)
            except NeedsPerson as trouble:
                self._sitting.log.append(ev.Failed(who, str(trouble)))
            except RootrunError as error:
                halts.append(error)

        async with anyio.create_task_group() as tasks:
            for who in speakers:
                tasks.start_soon(one, who)
        if halts:
            raise halts[0]

    async def judge(self, step: Literal["judge", "rejudge"], judge: str) -> None:
        sitting, brief, facts = self._sitting, self._brief(), dict[str, Any]()
        own = sitting.verdicts[judge].objections if step == "rejudge" else {}
        if own and sitting.rebuttal:
            facts = _objections(brief, "Your objections", own) | {"rebuttal": sitting.rebuttal.rebuttal}
            brief.add("The planner's reply", quoted(sitting.rebuttal.rebuttal))

        async def check(answer: Verdict) -> None:
            if not own and answer.verdict == "dissent" and not "".join(answer.objections).strip():
                raise InvalidAnswer("A dissent needs at least one objection.")

        answer = await self._desk.ask(self._task(judge, "judge", step, facts), brief, Verdict, check)
        used = sum(len(said.objections) for said in (*sitting.verdicts.values(), *sitting.second.values()))
        texts = [text for text in answer.objections if text.strip()]
        objections = {f"O{number}": text for number, text in enumerate(texts, used + 1)}
        withdrawn = {
            w.objection: w.because for w in answer.withdrawn or () if w.objection in own and w.because.strip()
        }
        family = self._casting.agents[judge].trained_by
        sitting.log.append(ev.Judged(judge, family, step, answer.verdict, objections, withdrawn))

    async def rebut(self, planner: str) -> None:
        sitting, brief = self._sitting, self._brief()
        raised = {id: text for j in sitting.dissenters for id, text in sitting.verdicts[j].objections.items()}
        task = self._task(planner, "planner", "rebut", _objections(brief, "The objections", raised))
        answer = await self._desk.ask(task, brief, Rebuttal)
        sitting.log.append(ev.Rebutted(self._desk.roster.label(task.seat, "planner"), answer.rebuttal))

    def _brief(self) -> Brief:
        brief = Brief()
        brief.add("The graph", quoted(self._nodes))
        return brief

    def _task(self, who: str, role: Role, step: str, facts: dict[str, Any]) -> Task:
        documents = {"The requirements": self._graph.issue, "The plan": self._graph.plan}
        tries = sum(failure.who == who for failure in self._sitting.failures)
        return Task(_seat(self._sitting, who), role, step, documents, facts, tries)


def _objections(brief: Brief, title: str, objections: dict[str, str]) -> dict[str, Any]:
    """Add them to the prompt, and give them as facts for a program."""
    brief.add(title, *(quoted(f"{id}: {text}") for id, text in objections.items()))
    return {"objections": [{"id": id, "text": text} for id, text in objections.items()]}


def _seat(sitting: Sitting, who: str) -> str:
    return f"(council {sitting.hash[:8]}) {who}"
