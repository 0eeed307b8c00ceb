"""The grading agent. It is not told which configuration wrote the change."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from rootrun.agents.assignments import RoleAgents
from rootrun.base.masking import mask_own
from rootrun.base.text import excerpt, quoted
from rootrun.evals.budget import EvalBudget
from rootrun.evals.candidate import Candidate
from rootrun.evals.case_repo import CaseRepo
from rootrun.planning.session import Task, open_session
from rootrun.roles.answers import Answer
from rootrun.roles.briefs import node_text
from rootrun.roles.prompting import DIFF_CHARACTERS, Brief

BEST = 10
LOG_NAME = "grader"


class Mark(Answer):
    evidence: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] = Field(
        description="The files, lines and behaviour that the score rests on."
    )
    score: int = Field(ge=0, le=BEST, description=f"From 0 to {BEST}.")

    @property
    def value(self) -> float:
        return self.score / BEST


class Grade(Answer):
    requirements: Mark
    quality: Mark

    @property
    def value(self) -> float:
        return (self.requirements.value + self.quality.value) / 2


async def grade(
    case_repo: CaseRepo, candidate: Candidate, budget: EvalBudget, folder: Path, results: dict[str, Any]
) -> Grade:
    """Have the candidate's grader mark the trial saved in `folder`, given its deterministic `results`."""
    limits = candidate.settings["limits"] | {"budget_usd": budget.budget_usd}
    project, work = case_repo.project(candidate, limits=limits), case_repo.patched(folder)
    diff = excerpt(mask_own(case_repo.repo.diff(work)), DIFF_CHARACTERS, "Read the files for the rest.")
    nodes = "\n\n".join(f"Node: {node.id}\n{node_text(node.text)}" for node in case_repo.case.nodes)
    brief = Brief()
    brief.add("The deterministic results", quoted("\n".join(f"{k}: {v}" for k, v in results.items())))
    brief.add("The whole change", quoted(diff) if diff else "Nothing landed.")
    task = Task(LOG_NAME, "grader", "grade", {"The requirements": nodes}, {"results": results})
    with budget.shared_with(project, folder / "grader"):
        project.log.listeners.append(budget.on_event)
        assigned: dict[str, RoleAgents] = {LOG_NAME: {"grader": project.config.roles.grader}}
        async with open_session(case_repo.repo, project.config, project.log, assigned, work) as session:
            return (await session.ask(task, brief, Grade))[0]
