"""What a landed commit says: its message, its trailers and its note."""

import textwrap

from rootrun.base.forge_text import closing_nothing
from rootrun.base.text import excerpt, one_line, plural, printable
from rootrun.git import trailers
from rootrun.graph.nodes import Node
from rootrun.node.origin import CLEAN_RECHECK, REVISED, origin_of
from rootrun.record.attempt import Attempt
from rootrun.roles.briefs import disputes_text

SUMMARY_FINDINGS = 5


def message_body(node: Node, attempt: Attempt, changed: bool) -> tuple[str, str]:
    """The text, and the trailers that the specialist or an earlier run of the hooks wrote."""
    subject = one_line(node.intent.splitlines()[0], 72).removesuffix(".")
    written = attempt.message or subject
    if attempt.unchanged:  # if there is a change all the same, a person has made it since
        written = subject if changed else f"{subject}\n\nNo change was needed. {attempt.message}"
    written = closing_nothing(written, but=node.intent)
    words = excerpt(printable(origin_of(attempt).words(written)), 20_000).strip()
    text, theirs = trailers.split(trailers.escape(words))
    return "\n\n".join(filter(None, [text, closing_nothing(_summary(attempt))])), theirs


def message_trailers(node: Node, attempt: Attempt, graph: str, base: str, specialist: str) -> str:
    """`specialist` is named if none has answered, as when a person accepts the work of a failed turn."""
    values = {"Graph": graph, "Base": base, "Node": node.id, "Spec": node.spec}
    values["Specialist"] = one_line(attempt.agents.get("specialist", specialist))
    values["Reviewer"] = one_line(attempt.agents.get("reviewer", "none"))
    if attempt.reads:
        values["Reads"] = attempt.reads
    return trailers.render(origin_of(attempt).trailers(values))


def review_note(attempt: Attempt, earlier_note: str) -> str:
    parts = [
        origin_of(attempt).without_remark(earlier_note),
        _summary(attempt),
        disputes_text(attempt.disputes.values()),
    ]
    parts += [f"Guidance: {text}" for text in attempt.guidance]
    if attempt.handover and not earlier_note:
        parts.append(f"Hand-over: {attempt.handover}")
    return printable("\n\n".join(filter(None, parts))) + "\n"


def _summary(attempt: Attempt) -> str:
    origin, disputes = origin_of(attempt), list(attempt.disputes.values())
    upheld = [d for d in disputes if d.ruling and d.ruling.uphold]
    lines = [origin.remark] if origin.remark else []
    if disputes:
        lines.append(f"Reviewed with {plural(len(disputes), 'finding')}, {len(upheld)} upheld.")
    elif "reviewer" in attempt.agents:
        lines.append(CLEAN_RECHECK if origin.remark == REVISED else "Reviewed with no findings.")
    elif not origin.replaces:
        lines.append("Not reviewed.")
    for dispute in upheld[:SUMMARY_FINDINGS]:
        outcome = dispute.reply.action if dispute.reply else "upheld"
        lines.append(f"- {dispute.finding.id}, {outcome}: {one_line(dispute.finding.claim, 120)}")
    if attempt.widened:
        lines.append(f"The write set was widened to {one_line(', '.join(attempt.widened))}.")
    if attempt.edited_for_hook:
        again = "not reviewed again" if attempt.fix_unreviewed else "rechecked"
        lines.append(f"Edited after review to pass the hook, and {again}.")
    if attempt.rewritten:
        lines.append("The hook rewrote files after the review.")
    if attempt.guidance and not (attempt.revised and origin.replaces):
        lines.append("Guided by a person.")
    if attempt.accepted:
        lines.append("Accepted by a person with `rootrun resolve --accept`.")
    if attempt.proof:
        lines.append("Its tests failed on the old code.")
    if attempt.approved and not (attempt.carried and attempt.approved == attempt.carried.fingerprint):
        lines.append("Approved by a person.")
    wrap = textwrap.TextWrapper(72, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrap.fill, lines))
