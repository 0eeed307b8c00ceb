"""The typed answers. Their descriptions reach models as part of the schema."""

from typing import Literal

from pydantic import BaseModel, Field


class Answer(BaseModel, defer_build=True):
    pass


class Reply(Answer):
    finding: str = Field(description="The finding's id, such as F1.")
    action: Literal["fixed", "rebutted"]
    note: str = Field(
        default="", description="What you changed, or the evidence that the finding is mistaken."
    )


class Work(Answer):
    status: Literal["ready", "wait", "unchanged", "blocked"]
    message: str = Field(
        default="",
        description="For ready: the commit message for the node's whole change; leave it out to keep your "
        "earlier one. For any other status: why.",
    )
    replies: list[Reply] | None = Field(
        default=None, description="One for each upheld finding that you were given."
    )
    handover: str = Field(
        default="",
        description="For ready: a few lines for the specialists of nodes that depend on this one, on what "
        "to call, where you departed from the intent, and what to beware of.",
    )
    plan_is_wrong: bool = Field(
        default=False,
        description="For blocked: the graph itself must change, so a planner should look at it.",
    )


class Finding(Answer):
    severity: Literal["high", "medium", "low"]
    path: str | None = None
    line: int | None = Field(default=None, description="In the file as it is after the change.")
    claim: str = Field(min_length=1, description="What is wrong, in a sentence or two.")
    evidence: str = Field(description="The code or the input that shows it.")
    new: bool = Field(default=False, description="In a recheck: no earlier finding raised this defect.")


class Review(Answer):
    findings: list[Finding] = Field(description="Most severe first. Empty if you found nothing.")


class Subtask(Answer):
    intent: str
    acceptance: list[str]
    writes: list[str] = Field(description="The paths that it may change, from the repository root.")


class Ruling(Answer):
    finding: str = Field(description="The finding's id, such as F1.")
    uphold: bool
    reason: str = Field(min_length=1)
    out_of_scope: bool = Field(
        default=False, description="Only with uphold false: a real defect, which no node is going to mend."
    )
    subtask: Subtask | None = Field(
        default=None, description="Only with uphold false: a new node, for a real defect outside this one."
    )


class Rulings(Answer):
    rulings: list[Ruling] = Field(description="One for each finding that you were given.")


class Assignment(Answer):
    node: str = Field(description="The node's id.")
    part: str = Field(default="", description="What this node is to do, if the item leaves that open.")


class Route(Answer):
    item: str = Field(description="The item's id, such as G12.")
    nodes: list[Assignment] = Field(description="The nodes to revise. Empty if nothing is to change.")
    reply: str = Field(default="", description="Only with no nodes: what to post on the pull request.")


class Routes(Answer):
    routes: list[Route] = Field(description="One for each item that you were given.")
