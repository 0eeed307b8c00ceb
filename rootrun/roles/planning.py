"""The typed answers of the planner and the judges."""

from typing import Literal

from pydantic import Field

from rootrun.roles.answers import Answer


class Approach(Answer):
    name: str = Field(min_length=1)
    summary: str = Field(description="How it would work, and what it costs against the others.")


class Question(Answer):
    question: str = Field(min_length=1)
    assumption: str = Field(min_length=1, description="The answer that you would go on, if none is given.")


class Survey(Answer):
    findings: str = Field(description="How the code works today where the request touches it, with paths.")
    notes: list[str] | None = Field(
        default=None, description="For those who write the code: how to test, conventions and traps."
    )
    approaches: list[Approach] = Field(min_length=1, max_length=9, description="The recommended one first.")
    questions: list[Question] = Field(max_length=10)


class Rejected(Answer):
    alternative: str
    reason: str


class Decision(Answer):
    decision: str
    reason: str
    rejected: list[Rejected] = Field(min_length=1)


class Cited(Answer):
    path: str = Field(description="A file or folder that exists, from the repository root.")
    role: str = Field(description="What it does today, and how the plan touches it.")


class Plan(Answer):
    title: str = Field(min_length=1, description="A few words. They name the files and the branch.")
    why: str = Field(min_length=1, description="The need, and who has it.")
    requirements: list[str] = Field(min_length=1, description="What is needed, with no design in it.")
    assumptions: list[str] = Field(description="What you took as given, beyond the questions already put.")
    scope: list[str] = Field(min_length=1)
    out_of_scope: list[str]
    done: list[str] = Field(min_length=1, description="The acceptance.")
    how: str = Field(min_length=1, description="The design, in paragraphs.")
    code: list[Cited]
    notes: list[str] | None = Field(
        default=None, description="For those who write the code: how to test, conventions and traps."
    )
    new_paths: list[str] = Field(description="The files and folders that the plan creates.")
    decisions: list[Decision] = Field(min_length=1)
    when: list[str] = Field(min_length=1, description="The stages, in order.")


class DraftNode(Answer):
    id: str = Field(description="A short lower-case name.")
    intent: str
    acceptance: list[str]
    writes: list[str] = Field(description="From the repository root. A path covers all that is below it.")
    deps: list[str] | None = None
    overlap: bool | None = Field(default=None, description="False if it cannot start before its deps land.")
    covers: list[str] | None = Field(default=None, description="The ids of the items that it completes.")


class Draft(Answer):
    nodes: list[DraftNode]


class Amendment(Answer):
    reason: str = Field(min_length=1, description="What was wrong and how this mends it, or why nothing can.")
    nodes: list[DraftNode] = Field(description="New nodes, and whole replacements under existing ids.")
    remove: list[str] | None = None


class Withdrawal(Answer):
    objection: str = Field(description="Its id, such as O1.")
    because: str


class Verdict(Answer):
    verdict: Literal["approve", "dissent"]
    objections: list[str] = Field(default_factory=list, description="For a dissent: one point each.")
    withdrawn: list[Withdrawal] | None = Field(default=None, description="Only after the planner's reply.")


class Rebuttal(Answer):
    rebuttal: str = Field(min_length=1)
