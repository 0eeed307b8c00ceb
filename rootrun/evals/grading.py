"""The grading agent. It is not told which configuration wrote the change."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from rootrun.agents.casting import Cast
from rootrun.evals.contender import Contender
from rootrun.evals.purse import Purse
from rootrun.evals.stage import Stage
from rootrun.masking import mask_own
from rootrun.planning.desk import Task, desk
from rootrun.roles.answers import Answer
from rootrun.roles.briefs import node_text
from rootrun.roles.prompting import Brief, quoted
from rootrun.run.job import DIFF_CHARACTERS
from rootrun.text import excerpt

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
    stage: Stage, judge: Contender, purse: Purse, patch: Path, results: dict[str, Any], keep_in: Path
) -> Grade:
    """`judge` is the configuration whose grader it is, and `results` are the deterministic ones."""
    project = stage.project(judge, limits=judge.settings["limits"] | {"budget_usd": purse.budget_usd})
    work = stage.patched(patch)
    diff = excerpt(mask_own(stage.repo.diff(work)), DIFF_CHARACTERS, "Read the files for the rest.")
    nodes = "\n\n".join(f"Node: {node.id}\n{node_text(node.text)}" for node in stage.case.nodes)
    brief = Brief()
    brief.add("The deterministic results", quoted("\n".join(f"{k}: {v}" for k, v in results.items())))
    brief.add("The whole change", quoted(diff) if diff else "Nothing landed.")
    task = Task(SEAT, "grader", "grade", {"The requirements": nodes}, {"results": results})
    with purse.lent(project, keep_in):
        project.log.listeners.append(purse.hear)
        casts: dict[str, Cast] = {SEAT: {"grader": project.config.roles.grader}}
        async with desk(stage.repo, project.config, project.log, casts, work) as at:
            return await at.ask(task, brief, Grade)
