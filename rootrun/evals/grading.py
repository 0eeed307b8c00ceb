"""The grading agent. It is not told which configuration wrote the change."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from rootrun.agents.assignments import RoleAgents
from rootrun.base.masking import mask_own
from rootrun.base.text import excerpt
from rootrun.evals.budget import EvalBudget
from rootrun.evals.candidate import Candidate
from rootrun.evals.case_repo import CaseRepo
from rootrun.planning.session import Task, open_session
from rootrun.roles.answers import Answer
from rootrun.roles.briefs import node_text
from rootrun.roles.prompting import DIFF_CHARACTERS, Brief, quoted

BEST = 10
SEAT = "grader"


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
    case_repo: CaseRepo,
    judge: Candidate,
    budget: EvalBudget,
    patch: Path,
    results: dict[str, Any],
    keep_in: Path,
) -> Grade:
    """`judge` is the configuration whose grader it is, and `results` are the deterministic ones."""
    project = case_repo.project(judge, limits=judge.settings["limits"] | {"budget_usd": budget.budget_usd})
    work = case_repo.patched(patch)
    diff = excerpt(mask_own(case_repo.repo.diff(work)), DIFF_CHARACTERS, "Read the files for the rest.")
    nodes = "\n\n".join(f"Node: {node.id}\n{node_text(node.text)}" for node in case_repo.case.nodes)
    brief = Brief()
    brief.add("The deterministic results", quoted("\n".join(f"{k}: {v}" for k, v in results.items())))
    brief.add("The whole change", quoted(diff) if diff else "Nothing landed.")
    task = Task(SEAT, "grader", "grade", {"The requirements": nodes}, {"results": results})
    with budget.shared_with(project, keep_in):
        project.log.listeners.append(budget.hear)
        casts: dict[str, RoleAgents] = {SEAT: {"grader": project.config.roles.grader}}
        async with open_session(case_repo.repo, project.config, project.log, casts, work) as at:
            return (await at.ask(task, brief, Grade))[0]
