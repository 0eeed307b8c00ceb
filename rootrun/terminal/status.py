"""A run's closing summary, and one node in detail."""

from collections.abc import Iterable

from rootrun.base.text import around_failure, excerpt, printable_diff, without_colours
from rootrun.project.decisions import Decision, decision
from rootrun.project.project import Project
from rootrun.project.revision_diff import readable_diff
from rootrun.project.status import NodeStatus, Status
from rootrun.project.stops import why_stopped
from rootrun.record.attempt import Dispute
from rootrun.roles.briefs import disputes_text, node_text
from rootrun.terminal import say, say_output
from rootrun.terminal.branch import print_file_changes, print_next_steps, print_what_is_lacking
from rootrun.terminal.table import aligned, clock, cost, print_table, totals, usd

CARD_DIFF_LINES = 60
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def summary(project: Project, status: Status) -> None:
    print_table(status, project.log.state)
    for id, state in status.parents.items():
        members = ", ".join(project.graph.members[id])
        say(f"{id} holds {members}: {'complete' if state == 'landed' else state}", "dim")
    _pull_requests(project, list(status.nodes), whole_run=True)
    for id in status.having("escalated"):
        _escalation(project, status, id)
    for id, node in status.nodes.items():
        _section(
            f"Defects that were found with {id}, and lie outside it", disputes_text(node.record.out_of_scope)
        )
    say()
    say(totals(status, project.log.state) + (" A drain is running." if status.running else ""), "bold")
    print_what_is_lacking(project, status)
    print_next_steps(project, status)


def print_why_stopped(project: Project, status: Status) -> None:
    if stop := why_stopped(project, status):
        say(f"\n{stop.cause}", "yellow")
        say(f"Hint: {stop.hint}", indent=2)
        say(f"Continue with: {stop.command}", indent=2)


def detail(project: Project, status: Status, id: str) -> None:
    node, used = status.nodes[id], project.log.state.tally.of([id], status.running)
    record, attempt, asked = node.record, node.record.attempt, decision(project, id, node)
    say(f"{id}: {node.state}{f' as {node.commit}' if node.commit else ''}", "bold")
    print_file_changes(project)
    say(node_text(project.graph.nodes[id].text), indent=2)
    times = f"Working: {clock(used.seconds)}. Waiting: {clock(used.waiting_seconds)}."
    reserved = f" Reserved: {usd(used.reserved_usd)}." if used.reserved_usd else ""
    say(f"{times} Spent: {cost(used.spend_usd, record.subscribed) or usd(0)}.{reserved}", indent=2)
    for role, agent in attempt.agents.items():
        say(f"{role.capitalize()}: {agent}", indent=2)
    _pull_requests(project, [id])
    _section("Why", without_colours(node.reason or ""))
    _section("The researcher's brief", attempt.brief)
    _section("Guidance", "\n".join(attempt.guidance))
    _revisions(node)
    _section("Hand-over", attempt.handover)
    _output("Its tests, on the old code", attempt.proof)
    _findings(attempt.disputes.values())
    _output("The hook said", attempt.red.output if attempt.red else "")
    _section("Message", project.repo.message(node.commit) if node.commit else attempt.message)
    _diff(project, id, asked, None)
    if project.log.transcripts(id).exists():
        _section("Transcripts", str(project.log.transcripts(id)), wrap=False)
    if node.state == "escalated":
        _answers(project, id, node, asked)


def _pull_requests(project: Project, ids: list[str], whole_run: bool = False) -> None:
    nodes: dict[tuple[str, str], list[str]] = {}
    for id in ids:
        if pull := project.log.state.publication.pull_of(id):
            nodes.setdefault((pull.url, pull.state), []).append(id)
    for pull in project.log.state.publication.pulls.values() if whole_run else ():
        if pull.state != "merged":  # it may hold only people's commits
            nodes.setdefault((pull.url, pull.state), [])
    lines = aligned([[*pull, ", ".join(own)] for pull, own in nodes.items()])
    _section("Pull requests", "\n".join(lines), wrap=False)


def _escalation(project: Project, status: Status, id: str) -> None:
    node, attempt = status.nodes[id], status.nodes[id].record.attempt
    asked = decision(project, id, node)
    say()
    say(f"{id} needs you", "bold red")
    say_output(excerpt(node.reason or "", 3000), indent=2)
    upheld = [dispute for dispute in attempt.disputes.values() if dispute.ruling and dispute.ruling.uphold]
    _revisions(node)
    _findings(upheld + attempt.unruled)
    _output("The hook said", around_failure(attempt.red.output, 3000) if attempt.red else "")
    _diff(project, id, asked, CARD_DIFF_LINES)
    _answers(project, id, node, asked)
    if not status.running:
        verb = "sync" if project.log.state.publication.settings else "drain"
        say(f"Then run `{project.command(verb)}` again.", indent=2)


def _answers(project: Project, id: str, node: NodeStatus, asked: Decision) -> None:
    proposal, escalation = node.record.proposal, node.record.escalation
    approval = escalation.approval if escalation and "approve" in asked.offers else ""
    if proposal:
        _section("The planner says", f"{proposal.reason}\n\n{proposal.diff}", wrap=not proposal.diff)
    _section("Worktree, which you may edit", node.worktree, wrap=False)
    _section("To run the hook on it", node.worktree and project.command("gate", id), wrap=False)
    if approval:
        _section("Approve this diff with", f"{project.command('approve', id)} {approval}")
    flags = {a: '--guide "what to do"' if a == "guide" else f"--{a}" for a in asked.offers if a != "approve"}
    lines = aligned([[project.command("resolve", id, flags[a]), f"# {asked.offers[a]}"] for a in flags])
    _section("Or answer with one of" if approval else "Answer with one of", "\n".join(lines))


def _diff(project: Project, id: str, asked: Decision, limit: int | None) -> None:
    _section("The diff below lacks the worktree's edits", asked.problem)
    if diff := asked.work and readable_diff(project, asked.work):
        say()
        say("Diff", "bold", indent=2)
        if more := print_diff(diff, limit, indent=4):
            say(f"... {more} more lines: {project.command('show', id)}", "dim", indent=4)


def print_diff(diff: str, limit: int | None = None, indent: int = 0) -> int:
    """Returns the number of lines that were left out."""
    lines = printable_diff(diff).removesuffix("\n").split("\n")
    for line in lines[:limit]:
        say(line[: 500 if limit else None], _DIFF_STYLES.get(line[:1], ""), indent=indent, wrap=False)
    return len(lines[limit:]) if limit else 0


def _revisions(node: NodeStatus) -> None:
    texts = (revision.text for revision in node.record.revisions)
    _section("Revisions that its specialist has yet to answer", "\n".join(texts))


def _findings(disputes: Iterable[Dispute]) -> None:
    blocks = (f"{disputes_text([dispute])}\n  Outcome: {dispute.outcome}" for dispute in disputes)
    _section("Findings", "\n\n".join(blocks))


def _output(title: str, output: str) -> None:
    if output:
        say()
        say(title, "bold", indent=2)
        say_output(output.rstrip(), indent=4)


def _section(title: str, text: str | None, wrap: bool = True) -> None:
    if text:
        say()
        say(title, "bold", indent=2)
        say(text.rstrip(), indent=4, wrap=wrap)
