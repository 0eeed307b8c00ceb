"""What can happen in a run. Status, spend, resume and the terminal are all folds of these.

Stored logs must keep opening: add events and defaulted fields freely, but rename or remove none.
"""

import operator
from dataclasses import astuple, dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

Usd = Annotated[float, Field(ge=0, allow_inf_nan=False)]  # a NaN would slip under every ceiling

Step = Literal[
    "research", "implement", "catch-up", "review", "rule", "reconcile", "recheck", "fix", "commit", "escalate"
]
State = Literal[
    "pending",
    "active",
    "waiting",
    "reviewing",
    "gating",
    "landed",
    "escalated",
    "blocked",
    "stale",
    "skipped",
]


@dataclass(frozen=True)
class Finding:
    id: str
    severity: str
    claim: str
    evidence: str
    path: str | None = None
    line: int | None = None
    strays: list[str] = field(default_factory=list)  # set on the runner's own write-set finding


@dataclass(frozen=True)
class Ruling:
    finding: str
    uphold: bool
    reason: str


@dataclass(frozen=True)
class Reply:
    finding: str
    action: Literal["fixed", "rebutted"]
    note: str = ""


@dataclass(frozen=True)
class Usage:
    input: int  # cached tokens included
    output: int  # reasoning included
    cache_read: int = 0
    cache_write: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(operator.add, astuple(self), astuple(other)))


@dataclass(frozen=True)
class Event:
    pass


@dataclass(frozen=True)
class DrainStarted(Event):
    base: str
    jobs: int
    budget_usd: float
    roles: dict[str, str]
    version: str
    prompts: str  # a hash of the prompt files
    prompt_files: dict[str, str] = field(default_factory=dict)  # and of each
    limits: dict[str, int | float | None] = field(default_factory=dict)
    name: str = ""
    graph: str = ""  # its file, from the repository's root or absolute
    config: str = ""  # likewise, if one was named


@dataclass(frozen=True)
class DrainEnded(Event):
    exit_code: int
    reason: str


@dataclass(frozen=True)
class Slept(Event):
    """With --wait, in place of a pause."""

    reason: str
    until: float


@dataclass(frozen=True)
class Convened(Event):
    sitting: str


@dataclass(frozen=True)
class Carrying(Event):
    """The branch starts again from `onto`, and these commits are to follow. With none, that is done."""

    onto: str
    commits: list[str]


@dataclass(frozen=True)
class Notice(Event):
    text: str


@dataclass(frozen=True)
class Added(Event):
    """A person has added a node to the run, or with `origin` a subtask."""

    fields: dict[str, Any]  # as a graph file has them
    origin: str = ""


@dataclass(frozen=True)
class NodeEvent(Event):
    node: str


@dataclass(frozen=True)
class Entered(NodeEvent):
    state: State
    doing: str = ""


@dataclass(frozen=True)
class Acted(NodeEvent):
    """A tool call, a retry or the like: for watchers only."""

    text: str


@dataclass(frozen=True)
class Reserved(NodeEvent):
    """The most that a call can cost. It counts as spent until the call is charged."""

    call: str
    usd: Usd


@dataclass(frozen=True)
class Charged(NodeEvent):
    call: str
    usd: Usd
    role: str
    model: str
    usage: Usage | None = None
    subscription: bool = False  # the turn drew on a plan's allowance, so `usd` is 0 but it was not free


@dataclass(frozen=True)
class Sided(NodeEvent):
    """Where a role has fallbacks: a family now writes or reviews this node, or turned out to do neither."""

    family: str
    role: str | None


@dataclass(frozen=True)
class Proved(NodeEvent):
    """The node's tests fail on the old code."""

    output: str


@dataclass(frozen=True)
class Proposed(NodeEvent):
    """The planner's amendment to the graph's file. With no diff, it has none."""

    reason: str
    diff: str
    digest: str  # of the file as it was, and as it would be


@dataclass(frozen=True)
class Amended(NodeEvent):
    """A person accepted that."""


@dataclass(frozen=True)
class Progress(NodeEvent):
    """An event that moves a node along its protocol."""


@dataclass(frozen=True)
class Began(Progress):
    """Work starts on this version of the node's text."""

    spec: str
    text: dict[str, Any]
    stale: str = ""  # for a follow-up to a commit that has landed: why
    reads: str = ""  # a hash of what others have made of them


@dataclass(frozen=True)
class Lifted(Progress):
    """A landed commit is the node's work again, to be carried onto a new base."""

    commit: str
    message: str
    trailers: dict[str, str]
    paths: list[str]
    fingerprint: str
    spec: str  # of the node as it now reads


@dataclass(frozen=True)
class Moved(Progress):
    """The work moved from `since` onto a tip that has its deps, or conflicts with it."""

    since: str
    conflicts: list[str]


@dataclass(frozen=True)
class Researched(Progress):
    agent: str
    brief: str


@dataclass(frozen=True)
class Answered(Progress):
    step: Step
    agent: str
    status: str
    message: str
    replies: list[Reply]
    recheck: bool
    handover: str = ""
    secret_in_message: bool = False  # the log has masked it, so the message itself cannot show this


@dataclass(frozen=True)
class Reviewed(Progress):
    step: Step
    agent: str
    work: str
    findings: list[Finding]


@dataclass(frozen=True)
class Strayed(Progress):
    """The final tree has paths outside the write set."""

    finding: Finding


@dataclass(frozen=True)
class Ruled(Progress):
    agent: str
    rulings: list[Ruling]
    subtasks: list[dict[str, Any]] = field(default_factory=list)  # nodes, as a graph file has them


@dataclass(frozen=True)
class Widened(Progress):
    paths: list[str]


@dataclass(frozen=True)
class Gated(Progress):
    work: str
    result: Literal["green", "red", "rewrote", "void"]  # void: it ran on a prediction that failed
    output: str
    hooks: dict[str, bool] = field(default_factory=dict)  # whether each check passed
    setup_failed: bool = False  # so the hook did not run


@dataclass(frozen=True)
class Escalated(Progress):
    reason: str
    worktree: str
    approval: str = ""  # the fingerprint of the diff, if that is what it waits for
    fault: bool = False  # the cause is no model's doing


@dataclass(frozen=True)
class Approved(Progress):
    fingerprint: str


@dataclass(frozen=True)
class Resolved(Progress):
    action: Literal["guide", "accept", "skip", "retry"]
    guidance: str = ""


@dataclass(frozen=True)
class Landed(Progress):
    commit: str


# A council's sitting has a log of its own.


@dataclass(frozen=True)
class Judged(Event):
    judge: str
    family: str
    step: Literal["judge", "rejudge"]
    verdict: Literal["approve", "dissent"]
    objections: dict[str, str]  # by id
    withdrawn: dict[str, str]  # the reason for each id


@dataclass(frozen=True)
class Rebutted(Event):
    agent: str
    rebuttal: str


@dataclass(frozen=True)
class Failed(Event):
    """A judge or the planner gave no answer."""

    who: str
    reason: str


@dataclass(frozen=True)
class Overridden(Event):
    person: str
    reason: str
