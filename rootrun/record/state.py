"""What the log says about a run and its nodes, built up one event at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from rootrun import events as ev
from rootrun.errors import RootrunError
from rootrun.record.attempt import Attempt, Dispute
from rootrun.record.phases import role_at_work
from rootrun.record.publication import Publication
from rootrun.record.tally import Tally
from rootrun.record.transitions import LEGAL, target


@dataclass
class NodeRecord:
    attempt: Attempt = field(default_factory=Attempt)
    turn: int = 0  # counts progress events, to distinguish a resumed turn from a new one
    earlier: list[Attempt] = field(default_factory=list)  # the attempts that made its earlier commits
    landed: ev.Landed | None = None
    last_landed: ev.Landed | None = None  # unlike `landed`, it is kept while the node works on a follow-up
    followed: list[ev.Landed] = field(default_factory=list)  # its commits that have had a follow-up
    only_revised_since: str | None = None  # one of those, if every later follow-up answered a revision
    accepted_as: tuple[str, str] | None = (
        None  # the hashes of its text, and of the file's when it was accepted
    )
    escalation: ev.Escalated | None = None
    proposal: ev.Proposed | None = None
    state: ev.State = "pending"
    doing: str = ""
    seconds: float = 0  # for the Python API: the time that it has been busy, even with waiting for the hook
    updated: float = 0
    spend: float = 0
    forgiven: float = 0  # spend before a person's last answer, which limits.node_usd leaves out
    subscribed: ev.Usage | None = None  # the tokens that it used on subscriptions
    sides: dict[str, str] = field(default_factory=dict)  # whether each family has written or reviewed it
    revisions: list[ev.Revised] = field(default_factory=list)  # those that the specialist has not answered
    given: int = 0  # how many of them its latest turn began with
    revised_from: str | None = None  # its work before the latest revision, or "" if that began a new commit
    dropped: bool = False
    amended: bool = False  # a person has answered its escalation by taking the planner's amendment

    @property
    def commit(self) -> str | None:
        return self.last_landed.commit if self.last_landed else None

    @property
    def due(self) -> list[ev.Revised]:
        """The revisions that the commit in hand must answer."""
        if not (carried := self.attempt.carried):
            return self.revisions
        return [] if carried.superseded else [found for found in self.revisions if not found.follow_up]

    @property
    def guidance(self) -> list[str]:
        return [*self.attempt.guidance, *(revision.text for revision in self.due)]

    @property
    def out_of_scope(self) -> list[Dispute]:
        """The real defects that the foreman has left for a person."""
        disputes = (d for attempt in (*self.earlier, self.attempt) for d in attempt.disputes.values())
        return [dispute for dispute in disputes if dispute.ruling and dispute.ruling.out_of_scope]

    @property
    def follows(self) -> str:
        """The commit that it is writing a follow-up to, if a revision is the reason."""
        return "" if self.landed or self.skipped else self.attempt.follows

    @property
    def skipped(self) -> bool:
        return self.state == "skipped"

    @property
    def busy(self) -> bool:
        return self.state in ("active", "reviewing", "gating")

    def apply(self, event: ev.NodeEvent, at: float) -> None:
        self.seconds += at - self.updated if self.busy else 0
        self.updated = at
        match event:
            case ev.Entered():
                self.doing = event.doing
                if role_at_work(event.doing) == "specialist":
                    self.given = len(self.due)
            case ev.Acted():
                self.doing = event.text
            case ev.Charged(subscription=True):
                self.subscribed = total([self.subscribed, event.usage])
            case ev.Sided(role=str(role)):
                self.sides[event.family] = role
            case ev.Sided():
                del self.sides[event.family]
            case ev.Proved():
                self.attempt.proof = event.output
            case ev.Tried():
                self.attempt.last_gate = event
            case ev.Proposed():
                self.proposal = event
            case ev.Revised():
                self.revised_from = self.revised_from if self.revisions else event.since
                self.revisions.append(event)
                self.forgiven = self.spend
            case ev.Dropped() | ev.Restored():
                self.dropped = isinstance(event, ev.Dropped)
            case ev.Answered():
                self._answer_revisions(event.heard)
            case ev.Began() | ev.Lifted():
                if self.landed or isinstance(event, ev.Lifted):
                    self._start_new_commit(event)
                self.landed, self.escalation, self.proposal, self.forgiven = None, None, None, self.spend
            case ev.Escalated():
                self.escalation, self.amended = event, False
            case ev.Amended():
                self.amended = True
            case ev.Relocated() if self.escalation:
                self.escalation = replace(self.escalation, worktree=event.worktree)
            case ev.Resolved() | ev.Approved():
                self.escalation, self.proposal, self.forgiven = None, None, self.spend
                if isinstance(event, ev.Resolved):
                    self._resolve(event)
            case ev.Landed():
                if self.skipped and self.attempt.follows:
                    self.followed = self.followed[:-1]
                if not self.landed and (carried := self.attempt.carried) and carried.commit == event.commit:
                    self._answer_revisions(len(self.due))  # a person has put the old commit back instead
                self.landed, self.last_landed, self.escalation = event, event, None
        self.state = target(event) or self.state
        if isinstance(event, ev.Progress):
            self.turn += 1
            self.attempt.apply(event)

    def _resolve(self, event: ev.Resolved) -> None:
        if event.action == "accept":
            self._answer_revisions(self.given)
            self.accepted_as = self.attempt.spec, event.spec
        elif event.action == "skip" and self.attempt.follows:  # only the revision is given up
            self._answer_revisions(len(self.due))
        elif event.action == "guide" and not self.revisions:
            self.revised_from = event.work

    def _start_new_commit(self, event: ev.Began | ev.Lifted) -> None:
        self.earlier.append(self.attempt)
        kept = {name: getattr(self.attempt, name) for name in ("text", "handover", "handover_work")}
        self.attempt, self.given = Attempt(**kept), 0
        if isinstance(event, ev.Began):
            self.followed = [*self.followed, self.landed] if event.stale and self.landed else []
            self.only_revised_since = (self.only_revised_since or event.follows) if event.follows else None
            self.revised_from = "" if self.revisions else None
            self.sides = self.sides if event.follows else {}

    def _answer_revisions(self, count: int) -> None:
        for revision in self.due[:count]:
            self.revisions.remove(revision)
            self.attempt.guidance.append(revision.text)
            self.attempt.revised = True
        self.given = 0


def total(usages: Iterable[ev.Usage | None]) -> ev.Usage:
    return sum(filter(None, usages), ev.Usage(0, 0))


class NodeRecords(dict[str, NodeRecord]):
    def __missing__(self, id: str) -> NodeRecord:
        """A node with no events has a blank record. Looking it up does not add it."""
        return NodeRecord()


class RunState:
    def __init__(self) -> None:
        self.drain: ev.DrainStarted | None = None  # the start of the latest drain
        self.ended: ev.DrainEnded | None = None  # of that drain
        self.carrying: ev.Carrying | None = None
        self.onto: str | None = None  # the base that the latest --onto named
        self.backup: str | None = None  # as in `Carrying`, for the latest replay
        self.removed: dict[str, list[str]] = {}  # dropped commits and their nodes, in an order to restore
        self.nodes = NodeRecords()
        self.additions: list[ev.Added | ev.Ruled] = []  # the events that add nodes to the graph
        self.added: set[str] = set()  # the nodes that a person added
        self.spend = 0.0  # charges, and reservations that have no charge yet
        self.reserved: dict[str, ev.Reserved] = {}  # this drain's calls in flight
        self.tally = Tally()
        self.publication = Publication()

    def allow(self, event: ev.Event) -> None:
        if not isinstance(event, ev.NodeEvent) or not (new := target(event)):
            return
        if new not in LEGAL[old := self.nodes[event.node].state]:
            hint = "Another command has just changed this node. Run `rootrun status GRAPH` to see it."
            raise RootrunError(f"Node '{event.node}' is {old}, and cannot become {new}.", hint)

    def apply(self, event: ev.Event, at: float) -> None:
        self.tally.apply(event, at)
        if isinstance(event, ev.NodeEvent):
            record = self.nodes[event.node] = self.nodes[event.node]
            record.apply(event, at)
        self.publication.apply(event)
        match event:
            case ev.Pushed():
                self.publication.unpushed = [r for record in self.nodes.values() for r in record.revisions]
            case ev.Concluded():  # another clone may have dealt with it first
                for record in self.nodes.values():
                    record.revisions = [r for r in record.revisions if r.source != event.source]
            case ev.DrainStarted():
                self.drain, self.ended = event, None
                self.reserved.clear()  # the earlier drain's calls will never be charged, so they stay spent
                for record in self.nodes.values():
                    record.state = "pending" if record.busy or record.state == "waiting" else record.state
            case ev.DrainEnded():
                self.ended = event
            case ev.Added():
                self.added.add(event.fields["id"])
                self.additions.append(event)
            case ev.Ruled() if event.subtasks:
                self.additions.append(event)
            case ev.Carrying():
                self.carrying, self.onto = event, self.onto if event.in_place else event.onto
                self.backup = self.backup if event.backup is None else event.backup
                earlier = {commit: ids for commit, ids in self.removed.items() if commit not in event.commits}
                self.removed = event.removed | earlier  # a dep is never dropped before its dependants
            case ev.Landed():
                self.removed = {commit: ids for commit, ids in self.removed.items() if event.node not in ids}
                if event.inside and self.carrying and (lifted := self.nodes[event.node].attempt.carried):
                    # No new commit names the old one, so the branch cannot show that it has been dealt with.
                    left = [commit for commit in self.carrying.commits if commit != lifted.commit]
                    self.carrying = replace(self.carrying, commits=left)
            case ev.Reserved():
                self.reserved[event.call] = event
                self._spend(event.node, event.usd)
            case ev.Charged():
                reservation = self.reserved.pop(event.call, None)
                self._spend(event.node, event.usd - (reservation.usd if reservation else 0))

    def _spend(self, node: str, usd: float) -> None:
        # Rounding keeps floating-point errors from accumulating over many reservations.
        self.spend = round(self.spend + usd, 9)
        self.nodes[node].spend = round(self.nodes[node].spend + usd, 9)
