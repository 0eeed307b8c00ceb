"""What is known about a run: the fold of its events. It holds facts; run/protocol.py draws conclusions."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from rootrun import events as ev
from rootrun.base.text import one_line
from rootrun.errors import RootrunError
from rootrun.record.transitions import LEGAL, target


@dataclass
class Dispute:
    """One finding, and what came of it."""

    finding: ev.Finding
    ruling: ev.Ruling | None = None
    reply: ev.Reply | None = None
    open: bool = True  # until it is dismissed, rechecked or set aside by a person


@dataclass
class Attempt:
    """A node's way towards one commit."""

    spec: str = ""  # the version of the node that is being worked on
    text: dict[str, Any] | None = None
    earlier_text: dict[str, Any] | None = None  # if the specialist has yet to hear of a change
    brief: str = ""  # the researcher's
    stale: str = ""  # why, if this is a follow-up
    reads: str = ""
    reread: bool = False  # they have changed, and the specialist has yet to hear of it
    carried: ev.Lifted | None = None
    implemented: bool = False
    message: str = ""
    handover: str = ""
    proof: str = ""  # what its tests said on the old code
    unchanged: bool = False
    behind: str | None = None  # where the work sat before it moved, until the specialist has caught up
    conflicts: list[str] = field(default_factory=list)
    reviewed: str | None = None  # the snapshot that the reviewer last saw
    recheck_due: bool = False
    disputes: dict[str, Dispute] = field(default_factory=dict)
    rebutted: bool = False  # this round's one rebuttal is used
    widened: list[str] = field(default_factory=list)
    red: ev.Gated | None = None
    reds: list[str] = field(default_factory=list)  # a line from each
    fixes: int = 0  # in this round
    edited_for_hook: bool = False
    fix_unreviewed: bool = False
    guidance: list[str] = field(default_factory=list)
    guidance_due: bool = False
    accepted: bool = False
    approved: str = ""  # a fingerprint
    agents: dict[str, str] = field(default_factory=dict)  # who last answered in each role

    @property
    def unruled(self) -> list[Dispute]:
        return [d for d in self.disputes.values() if d.open and not d.ruling]

    @property
    def upheld(self) -> list[Dispute]:
        return [d for d in self.disputes.values() if d.open and d.ruling]

    def apply(self, event: ev.Progress) -> None:
        match event:
            case ev.Began():
                self.earlier_text = self.earlier_text or (self.text if self.text != event.text else None)
                self.text, self.spec, self.stale, self.brief = event.text, event.spec, event.stale, ""
                self.reread |= self.implemented and self.reads != event.reads
                self.reads = event.reads
                self._new_round()
                self._close(self.unruled + self.upheld)
                self.implemented, self.reviewed, self.red, self.widened = False, None, None, []
            case ev.Lifted():
                self.carried, self.implemented, self.reviewed = event, True, event.commit
                self.approved = event.fingerprint
            case ev.Approved():
                self.approved = event.fingerprint
            case ev.Moved():
                self.behind = self.behind or event.since
                self.conflicts = sorted({*self.conflicts, *event.conflicts})
                self.reviewed, self.accepted = None, False
            case ev.Researched():
                self.agents["researcher"], self.brief = event.agent, event.brief
            case ev.Answered():
                self._answered(event)
            case ev.Reviewed():
                self.agents["reviewer"] = event.agent
                self.reviewed, self.recheck_due, self.fix_unreviewed = event.work, False, False
                self._close(self.upheld)
                self.disputes |= {finding.id: Dispute(finding) for finding in event.findings}
            case ev.Strayed():
                self.disputes[event.finding.id] = Dispute(event.finding)
            case ev.Ruled():
                for ruling in event.rulings:
                    dispute = self.disputes[ruling.finding]
                    dispute.ruling, dispute.open = ruling, ruling.uphold
                    self.widened += [] if ruling.uphold else dispute.finding.strays
            case ev.Widened():
                self.widened += event.paths
            case ev.Gated(result="red"):
                self.red = event
                self.reds.append(_gist(event.output))
            case ev.Resolved(action="guide"):
                self._new_round()
                self.guidance.append(event.guidance)
                self.guidance_due = True
                if not (self.upheld or self.red):
                    self.implemented, self.reviewed = False, None
            case ev.Resolved(action="retry"):
                self.red, self.fixes = None, 0
            case ev.Resolved(action="accept"):
                self._close(self.unruled + self.upheld)
                self.accepted = self.implemented = True
                self.behind, self.conflicts, self.red, self.recheck_due = None, [], None, False

    def _answered(self, event: ev.Answered) -> None:
        self.agents["specialist"] = event.agent
        self.implemented, self.guidance_due, self.unchanged = True, False, event.status == "unchanged"
        self.behind, self.conflicts, self.red, self.earlier_text = None, [], None, None
        self.message, self.handover = event.message, event.handover or self.handover
        self.recheck_due |= event.recheck
        self.reread = False
        self.rebutted |= event.step == "reconcile"
        if event.step == "fix":
            self.fixes += 1
            self.edited_for_hook = self.fix_unreviewed = True
        for reply in event.replies:
            self.disputes[reply.finding].reply = reply

    def _new_round(self) -> None:
        self.rebutted, self.fixes, self.accepted = False, 0, False

    def _close(self, disputes: list[Dispute]) -> None:
        for dispute in disputes:
            dispute.open = False


@dataclass
class NodeRecord:
    attempt: Attempt = field(default_factory=Attempt)
    turn: int = 0  # counts progress, so that a turn that is resumed can be told from a new one
    earlier: list[Attempt] = field(default_factory=list)  # those behind its earlier commits
    landed: ev.Landed | None = None
    commit: str | None = None  # the last that it landed, even while it works on another
    escalation: ev.Escalated | None = None
    proposal: ev.Proposed | None = None
    state: ev.State = "pending"
    doing: str = ""
    seconds: float = 0  # of work
    updated: float = 0
    spend: float = 0
    forgiven: float = 0  # spend before a person last answered, which the node's ceiling leaves out
    subscribed: ev.Usage | None = None  # what it drew on subscriptions, if it did
    sides: dict[str, str] = field(default_factory=dict)  # by family: specialist or reviewer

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
            case ev.Proposed():
                self.proposal = event
            case ev.Began() | ev.Lifted():
                if self.landed or isinstance(event, ev.Lifted):  # a new commit is on its way
                    self.earlier.append(self.attempt)
                    self.attempt, self.sides = (
                        Attempt(text=self.attempt.text, handover=self.attempt.handover),
                        {},
                    )
                self.landed, self.escalation, self.proposal, self.forgiven = None, None, None, self.spend
            case ev.Escalated():
                self.escalation = event
            case ev.Resolved() | ev.Approved():
                self.escalation, self.proposal, self.forgiven = None, None, self.spend
            case ev.Landed():
                self.landed, self.commit, self.escalation = event, event.commit, None
        self.state = target(event) or self.state
        if isinstance(event, ev.Progress):
            self.turn += 1
            self.attempt.apply(event)


def _gist(output: str) -> str:
    """The line of a red hook's output that most likely says what is wrong."""
    lines = [line for line in output.splitlines() if line.strip()] or ["(no output)"]
    return one_line(next((line for line in lines if re.search(r"(?i):\d+:|error|failed ", line)), lines[-1]))


def total(usages: Iterable[ev.Usage | None]) -> ev.Usage:
    return sum(filter(None, usages), ev.Usage(0, 0))


class RunState:
    def __init__(self) -> None:
        self.drain: ev.DrainStarted | None = None  # the latest
        self.ended: ev.DrainEnded | None = None
        self.carrying: ev.Carrying | None = None
        self.nodes: defaultdict[str, NodeRecord] = defaultdict(NodeRecord)
        self.added: set[str] = set()  # the nodes that a person added
        self.spend = 0.0  # charges, and reservations that have no charge yet
        self.reserved: dict[str, ev.Reserved] = {}  # this drain's calls in flight

    def allow(self, event: ev.Event) -> None:
        if not isinstance(event, ev.NodeEvent) or not (new := target(event)):
            return
        if new not in LEGAL[old := self.nodes[event.node].state]:
            hint = "Something else has just acted on it. See `rootrun status`."
            raise RootrunError(f"Node '{event.node}' is {old}, and cannot become {new}.", hint)

    def apply(self, event: ev.Event, at: float) -> None:
        match event:
            case ev.DrainStarted():
                self.drain = event
                self.reserved.clear()  # nobody will report on those calls now, so they stay spent
                for record in self.nodes.values():
                    record.state = "pending" if record.busy or record.state == "waiting" else record.state
            case ev.DrainEnded():
                self.ended = event
            case ev.Added():
                self.added.add(event.fields["id"])
            case ev.Carrying():
                self.carrying = event
            case ev.Reserved():
                self.reserved[event.call] = event
                self._spend(event.node, event.usd)
            case ev.Charged():
                reservation = self.reserved.pop(event.call, None)
                self._spend(event.node, event.usd - (reservation.usd if reservation else 0))
        if isinstance(event, ev.NodeEvent):
            self.nodes[event.node].apply(event, at)

    def _spend(self, node: str, usd: float) -> None:
        # Rounding keeps float dust from piling up over many reservations.
        self.spend = round(self.spend + usd, 9)
        self.nodes[node].spend = round(self.nodes[node].spend + usd, 9)
