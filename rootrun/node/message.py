"""What a landed commit says: its message, its trailers and its note."""

import re
import textwrap

from rootrun.base.text import excerpt, one_line, plural, printable
from rootrun.node.context import Job
from rootrun.roles.briefs import disputes_text

SUMMARY_FINDINGS = 5


def commit_message(job: Job) -> str:
    attempt = job.attempt
    subject = one_line(job.node.intent.splitlines()[0], 72).removesuffix(".")
    words = attempt.message or subject
    if attempt.carried:
        words = attempt.carried.message
    elif attempt.unchanged and job.repo.changed(job.work):  # a person has made the change since
        words = subject
    elif attempt.unchanged:
        words = f"{subject}\n\nNo change was needed. {attempt.message}"
    # Indented, an agent's line can pass neither for our trailer nor for the end of the message.
    words = re.sub(r"(?mi)^ *(?=Rootrun-)|^(?=---)", "  ", excerpt(printable(words), 20_000).strip())
    return f"{words}\n\n{_summary(job)}\n\n{trailers(job)}"


def trailers(job: Job) -> str:
    values = {
        "Graph": job.run.project.graph.name,
        "Base": job.run.base,
        "Node": job.id,
        "Spec": job.node.spec,
        "Specialist": one_line(job.attempt.agents.get("specialist", job.label("specialist"))),
        "Reviewer": one_line(job.attempt.agents.get("reviewer", "none")),
    }
    if reads := job.attempt.reads:
        values["Reads"] = reads
    if carried := job.attempt.carried:  # it answers to the text and the reads that it was written for
        kept = carried.trailers | {"Carried": carried.commit}
        renewed = {"Spec": job.attempt.spec} | {role.capitalize(): True for role in job.attempt.agents}
        values = kept | {key: value for key, value in values.items() if renewed.get(key)}
    return "".join(f"Rootrun-{key}: {value}\n" for key, value in values.items())


def note(job: Job) -> str:
    """The whole review."""
    guidance = [f"Guidance: {text}" for text in job.attempt.guidance]
    handover = job.attempt.handover and f"Hand-over: {job.attempt.handover}"
    earlier = job.repo.note(job.attempt.carried.commit).strip() if job.attempt.carried else ""
    parts = [earlier, _summary(job), disputes_text(job.attempt.disputes.values()), *guidance]
    parts += [] if earlier else [handover]
    return printable("\n\n".join(filter(None, parts))) + "\n"


def _summary(job: Job) -> str:
    attempt, disputes = job.attempt, list(job.attempt.disputes.values())
    upheld = [d for d in disputes if d.ruling and d.ruling.uphold]
    lines = ["Carried onto a newer base."] * bool(attempt.carried)
    lines += [f"A follow-up: {one_line(attempt.stale)}."] * bool(attempt.stale)
    if disputes:
        lines.append(f"Reviewed with {plural(len(disputes), 'finding')}, {len(upheld)} upheld.")
    elif "reviewer" in attempt.agents:
        lines.append("Reviewed with no findings.")
    elif not attempt.carried:
        lines.append("Not reviewed.")
    for dispute in upheld[:SUMMARY_FINDINGS]:
        outcome = dispute.reply.action if dispute.reply else "upheld"
        lines.append(f"- {dispute.finding.id}, {outcome}: {one_line(dispute.finding.claim, 120)}")
    if attempt.widened:
        lines.append(f"The write set was widened to {one_line(', '.join(attempt.widened))}.")
    if attempt.edited_for_hook:
        again = "not reviewed again" if attempt.fix_unreviewed else "rechecked"
        lines.append(f"Edited after review to pass the hook, and {again}.")
    if attempt.guidance:
        lines.append("Guided by a person.")
    if attempt.accepted:
        lines.append("Accepted by a person with `rootrun resolve --accept`.")
    if attempt.proof:
        lines.append("Its tests failed on the old code.")
    if attempt.approved and not (attempt.carried and attempt.approved == attempt.carried.fingerprint):
        lines.append("Approved by a person.")
    wrap = textwrap.TextWrapper(72, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrap.fill, lines))
