"""What a specialist is told at each step: its prompt, and the same facts for a command agent."""

from typing import Any

from rootrun.base.text import excerpt, quoted
from rootrun.git.migration_numbers import numbers_text, taken_numbers
from rootrun.node.context import NodeContext, dispute_facts
from rootrun.node.landed_work import handovers, what_landed
from rootrun.project.staleness import Stale
from rootrun.roles.briefs import disputes_text, node_text
from rootrun.roles.prompting import Brief


async def specialist_brief(node: NodeContext, base_failure: str | None) -> tuple[Brief, dict[str, Any]]:
    attempt, briefs, repo = node.attempt, node.settings.briefs, node.work.repo
    brief = node.brief()
    facts: dict[str, Any] = {}
    if attempt.brief and node.step == "implement":
        brief.add("A researcher's brief", quoted(excerpt(attempt.brief, 50_000)))
        facts["brief"] = attempt.brief
    if node.record.due and (landed_as := node.origin.replaces or attempt.follows):
        await _add_revised_commit(node, brief, landed_as)
    elif node.step == "implement" and (stale := node.view.stale.get(node.id)):
        await _add_staleness(node, brief, stale)
        facts["stale"] = stale.why
    handed = handovers(node) if node.step in ("implement", "catch-up") else {}
    if handed:
        brief.add("Hand-overs from its deps", *(quoted(f"{id}: {text}") for id, text in handed.items()))
        facts["handovers"] = handed
    if attempt.reread:
        reads = ", ".join(node.definition.reads)
        lead = f"Others have changed {reads} since your last turn. Your work is kept."
        brief.add("What the node reads has changed", lead)
    if attempt.earlier_text:
        lead = "The node was edited after work on it began, and that work is kept. It used to read:"
        brief.add("The node has changed", lead, quoted(node_text(attempt.earlier_text)))
    if node.ahead:
        brief.add("Not landed yet", briefs.wording["early"], *map(briefs.node, node.ahead))
    if landed := what_landed(node, told=handed.values()):
        brief.add("What has landed", await node.work.for_prompt("landed.diff", landed))
    if attempt.conflicts:
        brief.add("Conflicts", briefs.wording["conflicts"], quoted("\n".join(attempt.conflicts)))
        if clashes := taken_numbers(repo, node.work.snapshot, attempt.conflicts):
            lead = "Renumber yours, and make it follow the one that has landed."
            brief.add("Numbers that are taken", quoted(numbers_text(clashes)), lead)
        facts["conflicts"] = attempt.conflicts
    if node.step == "reconcile":
        brief.add("Upheld findings", quoted(disputes_text(attempt.to_reconcile)))
        facts |= dispute_facts(attempt.to_reconcile, attempt.to_reconcile)
    if node.step == "fix" and attempt.red:
        brief.add("The hook's output", quoted(attempt.red.output))
        facts["gate_output"] = attempt.red.output or "The hook failed and printed nothing."
        if base_failure:
            lead = "The hook also fails on the untouched base, with every file staged. There it says:"
            brief.add("The base is red too", lead, quoted(excerpt(base_failure, 5000)))
    if attempt.handover and any(node.id in deps for deps in node.view.graph.deps.values()):
        lead = "Other nodes will build on this. If your edits make it wrong, give a new `handover`."
        brief.add_once("Your hand-over", lead, quoted(attempt.handover))
    return brief, facts


async def _add_revised_commit(node: NodeContext, brief: Brief, commit: str) -> None:
    if node.origin.replaces:
        lead = "The worktree holds this commit's change, and your result replaces the commit. Give a message "
        lead += "only if this one no longer fits, and then write it for the whole change."
    else:
        lead = "This commit stays in the history. Your change follows it, so give it a message of its own."
    commit = node.origin.replaces or node.view.commits.get(node.id, commit)
    own = f"{node.work.repo.message(commit)}\n{node.work.repo.diff(commit)}"
    brief.add("The node's commit", lead, await node.work.for_prompt("earlier.diff", own))


async def _add_staleness(node: NodeContext, brief: Brief, stale: Stale) -> None:
    repo, tip = node.work.repo, node.work.parent
    own = f"{repo.message(stale.commit)}\n{repo.diff(stale.commit)}"
    brief.add("The node is stale", node.settings.briefs.wording["stale"], f"The cause: {stale.why}.")
    brief.add("Its earlier commit", await node.work.for_prompt("earlier.diff", own))
    redone = node.landed_since(stale.commit, tip, node.view.graph.ancestors(node.id))
    changes = [repo.diff(tip, node.settings.base, stale.reads)] if stale.reads else []
    if changes := changes + list(map(repo.diff, redone)):
        brief.add("What has changed", await node.work.for_prompt("changed.diff", "\n".join(changes)))
