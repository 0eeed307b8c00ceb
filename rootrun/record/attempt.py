"""The facts about one attempt of a node to produce a commit. node/protocol.py derives the next step."""

from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from rootrun import events as ev
from rootrun.base.text import failure_line, one_line, without_colours


@dataclass
class Dispute:
    """One finding, with the ruling on it and the specialist's reply."""

    finding: ev.Finding
    ruling: ev.Ruling | None = None
    reply: ev.Reply | None = None
    open: bool = True  # until it is dismissed or rechecked, or a person overrules it
    closed_by: str = ""  # what closed it, unless a ruling did: a recheck, a person, or an edit of the node
    raised_again: "Dispute | None" = None  # the finding in which the recheck repeated this one

    @property
    def outcome(self) -> str:
        action = self.reply.action if self.reply else ""
        if self.ruling and not self.ruling.uphold:
            return "left as out of scope" if self.ruling.out_of_scope else "dismissed"
        if self.open:
            return (
                "awaits a ruling" if not self.ruling else f"{action}, not rechecked" if action else "upheld"
            )
        if again := self.raised_again:
            if not (again.ruling and again.ruling.uphold):
                return f"raised again as {again.finding.id} ({again.outcome})"
            failed = "its rebuttal failed" if action == "rebutted" else "not fixed"
            return f"{failed}: {'stands' if again.open else 'raised again'} as {again.finding.id}"
        if self.closed_by == "person":
            return f"accepted by a person, {'unchecked' if action == 'fixed' else 'unfixed'}"
        if self.closed_by == "edit":
            return "lapsed when the node began again"
        return "its rebuttal was accepted" if action == "rebutted" else "fixed"


@dataclass
class WorkFacts:
    spec: str = ""  # the hash of `text`
    text: dict[str, Any] | None = None  # the node's definition in the graph
    earlier_text: dict[str, Any] | None = None  # the text before an edit, until the specialist is told
    stale: str = ""  # for a follow-up, why the node went stale
    follows: str = ""  # the node's commit, if a revision is the only reason for the follow-up
    carried: ev.Lifted | None = None  # the commit that is being replayed, if one is
    reads: str = ""  # a hash of what others have changed among the node's `reads`
    reread: bool = False  # that hash has changed, and the specialist has not been told yet
    brief: str = ""  # what the researcher wrote
    implemented: bool = False
    early: bool = False  # the specialist last answered before the node's deps had landed
    unchanged: bool = False
    message: str = ""
    secret_in_message: bool = False
    handover: str = ""
    handover_work: str = ""  # the snapshot that the hand-over describes, if that is known
    behind: str | None = None  # the work's earlier parent, until the specialist has caught up
    conflicts: list[str] = field(default_factory=list)
    agents: dict[str, str] = field(default_factory=dict)  # the agent that last answered in each role


@dataclass
class ReviewFacts:
    reviewed: str | None = None  # the snapshot that the reviewer last saw
    ruled: str | None = None  # the snapshot that had been reviewed at the foreman's latest ruling
    recheck_due: bool = False
    accounted: list[str] = field(default_factory=list)  # the snapshots that may land without another review
    disputes: dict[str, Dispute] = field(default_factory=dict)
    rebutted: bool = False  # the specialist has used this round's one reply
    extra_reply_used: bool = False  # and the one further reply, for findings that came after that
    widened: list[str] = field(default_factory=list)

    @property
    def unruled(self) -> list[Dispute]:
        return [d for d in self.disputes.values() if d.open and not d.ruling]

    @property
    def upheld(self) -> list[Dispute]:
        return [d for d in self.disputes.values() if d.open and d.ruling]

    @property
    def to_reconcile(self) -> list[Dispute]:
        """The upheld findings that the specialist may still answer."""
        if not self.rebutted:
            return self.upheld
        return [] if self.extra_reply_used else [d for d in self.upheld if d.finding.new]


@dataclass
class GateFacts:
    proof: str = ""  # for `tests_first`: what the node's tests printed on the old code
    red: ev.Gated | None = None  # the gate failure that has not been fixed yet
    last_gate: ev.Tried | ev.Gated | None = None  # the latest run that counted, whoever asked for it
    reds: list[str] = field(default_factory=list)  # one line from each failure
    fixes: int = 0  # the number of `fix` turns in this round
    last_fix: bool = False  # another `fix` turn would be wasted
    edited_for_hook: bool = False
    fix_unreviewed: bool = False
    rewritten: bool = False  # the hook has changed files since the last review


@dataclass
class PersonFacts:
    guidance: list[str] = field(default_factory=list)
    guidance_due: bool = False
    revised: bool = False  # some of the guidance came as a revision
    answered_spec: str = ""  # the version of the node's text that a person skipped or accepted
    accepted: bool = False
    approved: str = ""  # the fingerprint of the diff that a person approved


@dataclass
class Attempt(WorkFacts, ReviewFacts, GateFacts, PersonFacts):
    """The groups are base classes, not fields, because the Python API exposes their attributes here."""

    def apply(self, event: ev.Progress) -> None:
        match event:
            case ev.Began():
                self.earlier_text = self.earlier_text or (self.text if self.text != event.text else None)
                self.text, self.spec, self.stale, self.brief = event.text, event.spec, event.stale, ""
                self.reread |= self.implemented and self.reads != event.reads
                self.reads = event.reads
                self._new_round()
                self._close(self.unruled + self.upheld, "edit")
                self.reviewed, self.red, self.widened, self.answered_spec = None, None, [], ""
                self.follows, self.implemented = event.follows, bool(event.follows)
            case ev.Lifted():
                self.carried, self.implemented, self.reviewed = event, True, event.commit
                self.approved, self.accounted = event.fingerprint, [event.commit]
            case ev.Edited():
                self.accepted, self.recheck_due = False, True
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
                self.accounted, self.rewritten = [event.work], False
                raised = {finding.id: Dispute(finding) for finding in event.findings}
                _tie_repeats(self.upheld, [dispute for dispute in raised.values() if not dispute.finding.new])
                self._close(self.upheld, "recheck")
                self.disputes |= raised
            case ev.Strayed():
                self.disputes[event.finding.id] = Dispute(event.finding)
            case ev.Ruled():
                self.ruled = self.reviewed
                for ruling in event.rulings:
                    dispute = self.disputes[ruling.finding]
                    dispute.ruling, dispute.open = ruling, ruling.uphold
                    if not ruling.uphold:
                        self.widened += dispute.finding.strays
            case ev.Widened():
                self.widened += event.paths
            case ev.Gated(result="red"):
                self.red = self.last_gate = event
                self.reds.append(_failure_line(event.output))
                self._account_for(event.work)
            case ev.Gated(result="green" | "rewrote"):
                self.rewritten, self.last_gate = self.rewritten or event.result == "rewrote", event
                self._account_for(event.work)
            case ev.Resolved():
                self._resolved(event)

    def _resolved(self, event: ev.Resolved) -> None:
        self.answered_spec = event.spec if event.action in ("skip", "accept") else ""
        match event.action:
            case "guide":
                self._new_round()
                self.guidance.append(event.guidance)
                self.guidance_due = True
                if not (self.upheld or self.red):
                    self.implemented, self.reviewed = False, None
            case "retry":
                self.red, self.fixes, self.last_fix = None, 0, False
            case "accept":
                self._close(self.unruled + self.upheld, "person")
                self.accepted = self.implemented = True
                self.behind, self.conflicts, self.red, self.recheck_due = None, [], None, False
                self.early, self.accounted = False, [event.work] if event.work else []

    def _answered(self, event: ev.Answered) -> None:
        self.agents["specialist"] = event.agent
        self.implemented, self.guidance_due, self.unchanged = True, False, event.status == "unchanged"
        self.behind, self.conflicts, self.red, self.earlier_text = None, [], None, None
        self.message, self.handover = event.message, event.handover or self.handover
        self.secret_in_message = event.secret_in_message
        self.recheck_due |= event.recheck
        self.reread, self.last_fix = False, event.last_fix
        if event.step == "reconcile":
            self.rebutted, self.extra_reply_used = True, self.rebutted
        if event.handover:
            self.handover_work = event.work
        if event.step == "fix":
            self.fixes += 1
            self.edited_for_hook = self.fix_unreviewed = True
            self._account_for(event.work)
        self.early = event.early or event.status == "wait"
        if event.heard:  # findings about the revision get a reply of their own
            self.rebutted, self.fixes, self.accepted = self.rebutted and bool(self.upheld), 0, False
            self.extra_reply_used = False
        for reply in event.replies:
            self.disputes[reply.finding].reply = reply

    def _account_for(self, work: str) -> None:
        """An older log may not name the snapshot. Then nothing is known, and the list stays empty."""
        self.accounted = [*self.accounted, work] if work and self.accounted else []

    def _new_round(self) -> None:
        self.rebutted, self.fixes, self.accepted, self.last_fix = False, 0, False, False

    def _close(self, disputes: list[Dispute], by: str) -> None:
        for dispute in disputes:
            dispute.open, dispute.closed_by = False, by


def _tie_repeats(upheld: list[Dispute], repeats: list[Dispute]) -> None:
    """A reviewer does not say which finding it repeats, so each goes with the one that is most like it."""

    def likeness(pair: tuple[Dispute, Dispute]) -> tuple[bool, float]:
        old, new = (dispute.finding for dispute in pair)
        return old.path == new.path, SequenceMatcher(None, old.claim[:300], new.claim[:300]).ratio()

    tied = set[str]()
    for old, new in sorted(((old, new) for old in upheld for new in repeats), key=likeness, reverse=True):
        if not old.raised_again and new.finding.id not in tied:
            old.raised_again = new
            tied.add(new.finding.id)


def _failure_line(output: str) -> str:
    lines = without_colours(output).splitlines() or [""]
    return one_line(lines[failure_line(lines)]) or "(no output)"
