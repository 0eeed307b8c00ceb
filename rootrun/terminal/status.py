"""A run's closing summary, and one node in detail."""

from rootrun.base.text import excerpt, printable
from rootrun.project.project import Project
from rootrun.project.requests import choices
from rootrun.project.revision_diff import current_work
from rootrun.project.status import NodeStatus, Status
from rootrun.roles.briefs import disputes_text, node_text
from rootrun.terminal import say
from rootrun.terminal.branch import print_file_changes, print_next_steps, print_what_is_lacking
from rootrun.terminal.table import aligned, clock, cost, print_table, totals, usd

CARD_DIFF_LINES = 60
_ANSWERS = {
    "amend": ("--amend", "change the graph as the planner proposes"),
    "retry": ("--retry", "run the same step again, after you have fixed the cause"),
    "guide": ('--guide "what to do"', "try another round, with your guidance"),
    "accept": ("--accept", "send the worktree to the hook as it stands"),
    "skip": ("--skip", "drop the node, and the nodes that depend on it"),
}
_ANSWERS_ABOUT_HISTORY = _ANSWERS | {
    "retry": ("--retry", "have the change made again"),
    "guide": ('--guide "what to do"', "have it made again, with your guidance"),
    "accept": ("--accept", "leave the branch as it is, and count the node as done"),
}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def summary(project: Project, status: Status) -> None:
    print_table(status)
    for id, state in status.parents.items():
        members = ", ".join(project.graph.members[id])
        say(f"{id} holds {members}: {'complete' if state == 'landed' else state}", "dim")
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


def detail(project: Project, id: str, node: NodeStatus) -> None:
    record, attempt = node.record, node.record.attempt
    say(f"{id}: {node.state}{f' as {node.commit}' if node.commit else ''}", "bold")
    print_file_changes(project)
    say(node_text(project.graph.nodes[id].text), indent=2)
    say(f"Time: {clock(record.seconds)}. Cost: {cost(record.spend, record.subscribed) or usd(0)}.", indent=2)
    for role, agent in attempt.agents.items():
        say(f"{role.capitalize()}: {agent}", indent=2)
    _section("Why", node.reason)
    _section("The researcher's brief", attempt.brief)
    _section("Guidance", "\n".join(attempt.guidance))
    _revisions(node)
    _section("Hand-over", attempt.handover)
    _section("Its tests, on the old code", attempt.proof)
    _section("Findings", disputes_text(attempt.disputes.values()))
    _section("The hook said", attempt.red.output if attempt.red else "")
    _section("Message", project.repo.message(node.commit) if node.commit else attempt.message)
    _diff(project, id, node, None)
    if project.log.transcripts(id).exists():
        _section("Transcripts", str(project.log.transcripts(id)), wrap=False)
    if node.state == "escalated":
        _answers(project, id, node)


def _escalation(project: Project, status: Status, id: str) -> None:
    node, attempt = status.nodes[id], status.nodes[id].record.attempt
    say()
    say(f"{id} needs you", "bold red")
    say(excerpt(node.reason or "", 3000), indent=2)
    upheld = [dispute for dispute in attempt.disputes.values() if dispute.ruling and dispute.ruling.uphold]
    _revisions(node)
    _section("Findings", disputes_text(upheld + attempt.unruled))
    _section("The hook said", excerpt(attempt.red.output, 3000) if attempt.red else "")
    _diff(project, id, node, CARD_DIFF_LINES)
    _answers(project, id, node)
    if not status.running:
        say(f"Then run `{project.command('drain')}` again.", indent=2)


def _answers(project: Project, id: str, node: NodeStatus) -> None:
    proposal, approval = node.record.proposal, node.record.escalation and node.record.escalation.approval
    if proposal:
        _section("The planner says", f"{proposal.reason}\n\n{proposal.diff}", wrap=not proposal.diff)
    _section("Worktree, which you may edit", node.worktree, wrap=False)
    _section("To run the hook on it", node.worktree and project.command("gate", id), wrap=False)
    if approval:
        _section("Approve this diff with", f"{project.command('approve', id)} {approval}")
    wording = _ANSWERS_ABOUT_HISTORY if node.question else _ANSWERS
    offered = (wording[choice] for choice in choices(node) if choice != "approve")
    lines = aligned([[project.command("resolve", id, flags), f"# {meaning}"] for flags, meaning in offered])
    _section("Or answer with one of" if approval else "Answer with one of", "\n".join(lines))


def _diff(project: Project, id: str, node: NodeStatus, limit: int | None) -> None:
    work = current_work(project, id, node)
    if diff := work and project.repo.diff(work):
        say()
        say("Diff", "bold", indent=2)
        if more := print_diff(diff, limit, indent=4):
            say(f"... {more} more lines: {project.command('show', id)}", "dim", indent=4)


def print_diff(diff: str, limit: int | None = None, indent: int = 0) -> int:
    """Returns the number of lines that were left out."""
    lines = printable(diff).removesuffix("\n").split("\n")
    for line in lines[:limit]:
        say(line[: 500 if limit else None], _DIFF_STYLES.get(line[:1], ""), indent=indent, wrap=False)
    return len(lines[limit:]) if limit else 0


def _revisions(node: NodeStatus) -> None:
    texts = (revision.text for revision in node.record.revisions)
    _section("Revisions that its specialist has yet to answer", "\n".join(texts))


def _section(title: str, text: str | None, wrap: bool = True) -> None:
    if text:
        say()
        say(title, "bold", indent=2)
        say(text.rstrip(), indent=4, wrap=wrap)
