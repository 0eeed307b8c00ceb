"""The bodies of the HTTP API's requests and errors."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from rootrun.base.yamlfile import Section, Text
from rootrun.graph.nodes import Node
from rootrun.project.line_comments import LineComment


class Failure(BaseModel):
    cause: str
    hint: str


class Body(Section):
    model_config = ConfigDict(defer_build=False)  # FastAPI warns about a model that is built late


class NewNode(Node, Body):
    """A node, written as in a graph file."""


class Bound(Body):
    seen: str | None = Field(
        default=None,
        max_length=100,
        description="The node's `identity` when it was read. If that has changed, the request is refused.",
    )


class BoundToCommit(Bound):
    commit: str | None = Field(default=None, max_length=100, description="Likewise, the node's `commit`.")


class Answer(Bound):
    action: Literal["guide", "accept", "skip", "retry", "amend"]
    guidance: str = Field("", max_length=100_000, description="The text for the `guide` action only.")


class Approval(Bound):
    fingerprint: Text = Field(description="The node's `fingerprint` at the time that its diff was read.")


class Revision(BoundToCommit):
    text: str = Field("", max_length=100_000, description="What should change.")
    comments: list[LineComment] = Field(
        [], max_length=1000, description="Comments on lines, sent with the text."
    )
    follow_up: bool = Field(False, description="Add a commit, and keep the one that has landed.")


class Task(Body):
    text: Text = Field(max_length=100_000, description="What to do.")
    name: Text | None = Field(None, description="The name of the run. By default it is made from the text.")
    writes: list[Text] = Field([], description="The paths that it may change. By default it may change any.")
    budget_usd: float | None = Field(default=None, ge=0, description="Overrides `limits.budget_usd`.")


class Start(Body):
    jobs: int | None = Field(default=None, ge=1, le=10_000, description="Overrides `limits.jobs`.")
    budget_usd: float | None = Field(default=None, ge=0, description="Overrides `limits.budget_usd`.")
    wait: bool = False
    only: list[Text] = Field(default=[], description="Run only these nodes and what they depend on.")
