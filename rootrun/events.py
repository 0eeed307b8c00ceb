"""The events in a run's log. Status, spend, resuming and the terminal's display are all derived from them.

Old logs must stay readable. You may add events, and fields with defaults, but never rename or remove one.
"""

import operator
from dataclasses import astuple, dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

Usd = Annotated[float, Field(ge=0, allow_inf_nan=False)]  # a NaN would pass every budget check

Step = Literal[
    "research",
    "implement",
    "catch-up",
    "review",
    "rule",
    "reconcile",
    "recheck",
    "fix",
    "commit",
    "escalate",
    "revise",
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
    strays: list[str] = field(default_factory=list)  # paths outside the write set, if rootrun raised this
    new: bool = False  # it was first raised after the specialist's reply


@dataclass(frozen=True)
class Ruling:
    finding: str
    uphold: bool
    reason: str
    out_of_scope: bool = False  # it was dismissed though it is a real defect, and no node will mend it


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
    prompt_files: dict[str, str] = field(default_factory=dict)  # the hash of each file
    limits: dict[str, int | float | None] = field(default_factory=dict)
    name: str = ""
    graph: str = ""  # the graph's file, as an absolute path or relative to the repository root
    config: str = ""  # the config file in the same form, if one was named
    branch: str = ""  # empty means rootrun/<name>
    only: list[str] = field(default_factory=list)  # the nodes that --only named
    budget_given: bool = False  # `budget_usd` came from --budget, and not from the config


@dataclass(frozen=True)
class DrainEnded(Event):
    exit_code: int
    reason: str
    hint: str = ""


@dataclass(frozen=True)
class Slept(Event):
    """The drain waits instead of pausing, because of --wait."""

    reason: str
    until: float


@dataclass(frozen=True)
class Convened(Event):
    sitting: str  # the hash that identifies the council's record


@dataclass(frozen=True)
class Carrying(Event):
    """The branch restarts at `onto`, and these commits are to be replayed. An empty list ends the replay."""

    onto: str
    commits: list[str]
    in_place: bool = False  # `onto` is a commit that the branch has had, and not a new base
    removed: dict[str, list[str]] = field(default_factory=dict)  # dropped commits, each with its nodes
    backup: str | None = None  # if a replay begins: the ref that has the old tip, or "" if that tip stays


@dataclass(frozen=True)
class Notice(Event):
    text: str


@dataclass(frozen=True)
class Added(Event):
    """A person added a node to the run. If `origin` is set, it is a subtask of that node."""

    fields: dict[str, Any]  # in the form that a graph file uses
    origin: str = ""


@dataclass(frozen=True)
class ForgeEvent(Event):
    """An event of `publish` or `sync`."""


@dataclass(frozen=True)
class Publishing(ForgeEvent):
    """Where and how the run is published. The latest of these holds."""

    run: str  # a random id, which tells this run's pull requests from those of an earlier one of its name
    since: float  # when it was first published
    remote: str
    repository: str  # OWNER/NAME of the repository that is asked to merge, or "" on a host with no forge
    base: str  # the branch there
    stack: bool = False
    draft: bool = False


@dataclass(frozen=True)
class Pushed(ForgeEvent):
    """The remote has the branch as it stands, with every revision that has been carried out."""


@dataclass(frozen=True)
class PullChanged(ForgeEvent):
    """A pull request was opened or found, or has changed."""

    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    branch: str
    base: str
    nodes: list[str]
    withdrawn: bool = False  # the run has no more use for it


@dataclass(frozen=True)
class Heard(ForgeEvent):
    """A comment or a failed check is to become these revisions, by node. With none, `answer` says why."""

    source: str  # its id
    pull: int
    thread: int  # the review comment to reply under, or 0
    title: str  # how a reply refers to it, as Markdown
    revisions: dict[str, str]
    answer: str = ""
    checks: list[str] = field(default_factory=list)  # the names of the failed checks


@dataclass(frozen=True)
class Concluded(ForgeEvent):
    """What came of a comment or a failed check is published. An empty text calls for no reply."""

    source: str
    pull: int
    thread: int
    text: str
    checks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Replied(ForgeEvent):
    source: str


@dataclass(frozen=True)
class NodeEvent(Event):
    node: str


@dataclass(frozen=True)
class Entered(NodeEvent):
    state: State
    doing: str = ""


@dataclass(frozen=True)
class Acted(NodeEvent):
    """Activity such as a tool call or a retry. It is only displayed, and changes no state."""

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
    subscription: bool = False  # a subscription paid for the turn, so `usd` is 0 although it was not free


@dataclass(frozen=True)
class Sided(NodeEvent):
    """Records whether a family writes this node, reviews it or does neither. Fallback agents need this."""

    family: str
    role: str | None


@dataclass(frozen=True)
class Proved(NodeEvent):
    """The node's tests fail on the old code."""

    output: str


@dataclass(frozen=True)
class Proposed(NodeEvent):
    """The planner's amendment to the graph's file. An empty diff means that it proposes no change."""

    reason: str
    diff: str
    digest: str  # a hash of the file before and after the amendment


@dataclass(frozen=True)
class Amended(NodeEvent):
    """A person accepted the planner's amendment."""


@dataclass(frozen=True)
class Revised(NodeEvent):
    """A person asks for a change. The request stands until the node's specialist has answered it."""

    text: str
    follow_up: bool = False  # a landed commit is to be kept, and followed by another
    since: str = ""  # the node's commit or snapshot at the time
    source: str = ""  # as in `Heard`, if it came from a pull request


@dataclass(frozen=True)
class Dropped(NodeEvent):
    """A person wants the node and its dependants stopped, and their commits taken off the branch."""


@dataclass(frozen=True)
class Restored(NodeEvent):
    """A person takes a drop back."""


@dataclass(frozen=True)
class Relocated(NodeEvent):
    """An escalated node's worktree was gone, and has been made again."""

    worktree: str


@dataclass(frozen=True)
class Progress(NodeEvent):
    """An event that moves a node to its next step."""


@dataclass(frozen=True)
class Began(Progress):
    """Work starts on this version of the node's text."""

    spec: str
    text: dict[str, Any]
    stale: str = ""  # why the node is stale, if this is a follow-up to a landed commit
    reads: str = ""  # a hash of the changes that others have made to the node's `reads`
    follows: str = ""  # the node's commit, if a revision is the only reason for this follow-up


@dataclass(frozen=True)
class Lifted(Progress):
    """A landed commit becomes the node's work again, so that it can be replayed or revised."""

    commit: str
    message: str
    trailers: dict[str, str]
    paths: list[str]
    fingerprint: str
    spec: str  # the hash of the node's current text
    in_place: bool = False  # the commit stays on the base that it had
    superseded: bool = False  # the node has a later commit, which is the one that revisions apply to


@dataclass(frozen=True)
class Moved(Progress):
    """The work was moved from `since` onto a tip that has its dependencies or that conflicts with it."""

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
    last_fix: bool = False  # it changed nothing, and the hook fails in the same way on the untouched base
    work: str = ""  # the snapshot that the turn left
    early: bool = False  # the node's deps had not all landed
    heard: int = 0  # how many of the standing revisions the specialist had been given
    notes: dict[str, str] = field(default_factory=dict)  # its words for those from a pull request, by source


@dataclass(frozen=True)
class Edited(Progress):
    """The work has changed since its review, and no recorded turn, hook run or answer accounts for that."""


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
    subtasks: list[dict[str, Any]] = field(default_factory=list)  # nodes, in a graph file's form


@dataclass(frozen=True)
class Widened(Progress):
    paths: list[str]


@dataclass(frozen=True)
class Gated(Progress):
    work: str
    result: Literal["green", "red", "rewrote", "void"]  # void: it ran on a wrongly predicted tree
    output: str
    hooks: dict[str, bool] = field(default_factory=dict)  # whether each check passed
    setup_failed: bool = False  # if so, the hook did not run
    reused: bool = False  # the pre-commit hook's run was one that the specialist had asked for


@dataclass(frozen=True)
class Tried(NodeEvent):
    """The specialist has run the gate during its turn."""

    work: str
    result: Literal["green", "red", "rewrote"]
    output: str
    hooks: dict[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class Escalated(Progress):
    reason: str
    worktree: str
    approval: str = ""  # the diff's fingerprint, if the node waits for approval
    fault: bool = False  # true if no model caused it


@dataclass(frozen=True)
class Approved(Progress):
    fingerprint: str


@dataclass(frozen=True)
class Resolved(Progress):
    action: Literal["guide", "accept", "skip", "retry"]
    guidance: str = ""
    spec: str = ""  # the hash of the node's text in the file at the time
    work: str = ""  # the node's snapshot at the time


@dataclass(frozen=True)
class Landed(Progress):
    """A person can rewrite a commit so that it loses its trailers. `spec` and `reads` then stand for them."""

    commit: str
    spec: str = ""
    reads: str = ""
    inside: bool = False  # the commit is not simply the node's work, so rootrun does not replace or drop it


# The remaining events go in a council's own log, not in the run's.


@dataclass(frozen=True)
class Judged(Event):
    judge: str
    family: str
    step: Literal["judge", "rejudge"]
    verdict: Literal["approve", "dissent"]
    objections: dict[str, str]  # by id
    withdrawn: dict[str, str]  # the reason for withdrawing each objection, by id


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
