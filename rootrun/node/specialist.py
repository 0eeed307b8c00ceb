"""The specialist's steps: implement, catch-up, reconcile, fix and revise, and the research for them."""

import re
from functools import partial
from typing import Any

from rootrun import events as ev
from rootrun.agents.tools.project import Report
from rootrun.agents.turn import InvalidAnswer, TurnFailed
from rootrun.base.masking import mask
from rootrun.base.text import excerpt, quoted
from rootrun.errors import NeedsPerson
from rootrun.git.merging import HOW_TO_RESOLVE
from rootrun.git.migration_numbers import numbers_text, taken_numbers
from rootrun.landing.gate import Gate
from rootrun.landing.lander import FORBID_CHECK
from rootrun.node.amendments import propose_amendment
from rootrun.node.candidate import candidate
from rootrun.node.context import NodeContext, dispute_facts
from rootrun.node.tests_first import TEST_FILE, prove_tests_fail
from rootrun.project.project import Project
from rootrun.project.staleness import Stale
from rootrun.roles.answers import Work
from rootrun.roles.briefs import disputes_text, node_text
from rootrun.roles.prompting import Brief

HANDOVER_CHARACTERS = 2000


async def research(node: NodeContext) -> ev.Researched:
    await node.work.workspace.prepare_read_only()
    answer, agent = await node.ask("researcher", node.brief(), {}, Report)
    return ev.Researched(node.id, agent, answer.report)


async def specialist_turn(node: NodeContext, project: Project, gate: Gate) -> ev.Answered | None:
    """None if the specialist gave up without having had a revision that has arrived since."""
    step, attempt, heard = node.step, node.attempt, len(node.record.due)
    brief, facts = await _brief(node, gate.base_failure)
    try:
        answer, agent = await node.ask("specialist", brief, facts, Work, partial(_check, node, gate, set()))
    except TurnFailed:
        if not node.ahead:
            raise
        await node.work.save()
        answer, agent = Work(status="wait"), node.last_specialist
    heard = max(heard, node.dispatcher.told.pop((node.id, agent), 0))
    if answer.status == "blocked":
        node.log.refresh()
        if len(node.record.due) > heard:
            return None
        if answer.plan_is_wrong:
            await propose_amendment(node, project, answer.message)
        raise NeedsPerson(f"The specialist is blocked: {answer.message}")
    if answer.status == "unchanged" and node.work.changed():
        answer = Work(status="ready", replies=answer.replies)  # it can only mean that this step added nothing
    message = "" if answer.status == "wait" else answer.message.strip()
    secret = mask(message) != message
    if not message and attempt.unchanged == (answer.status == "unchanged"):
        message, secret = attempt.message, attempt.secret_in_message
    known = (r for r in answer.replies or () if step == "reconcile" and r.finding in attempt.disputes)
    replies = [ev.Reply(r.finding, r.action, r.note) for r in known]
    recheck = bool(heard) or step == "reconcile" or (step == "fix" and _fix_needs_recheck(node))
    handover = excerpt(answer.handover.strip(), HANDOVER_CHARACTERS)
    last = step == "fix" and message == attempt.message and await _was_futile(node, gate)
    said = answer.status, message, replies, recheck, handover, secret, last
    return ev.Answered(node.id, step, agent, *said, node.work.snapshot, bool(node.ahead), heard)


async def _brief(node: NodeContext, base_failure: str | None) -> tuple[Brief, dict[str, Any]]:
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
    if node.step in ("implement", "catch-up") and (handovers := _handovers(node)):
        brief.add("Hand-overs from its deps", *(quoted(f"{id}: {text}") for id, text in handovers.items()))
        facts["handovers"] = handovers
    if attempt.reread:
        reads = ", ".join(node.definition.reads)
        lead = f"Others have changed {reads} since your last turn. Your work is kept."
        brief.add("What the node reads has changed", lead)
    if attempt.earlier_text:
        lead = "The node was edited after work on it began, and that work is kept. It used to read:"
        brief.add("The node has changed", lead, quoted(node_text(attempt.earlier_text)))
    if node.ahead:
        brief.add("Not landed yet", briefs.wording["early"], *map(briefs.node, node.ahead))
    if attempt.behind and (commits := _landed_meanwhile(node, attempt.behind)):
        landed = "\n".join(f"{repo.message(commit)}\n{repo.diff(commit)}" for commit in commits)
        brief.add("What has landed", await node.work.for_prompt("landed.diff", landed))
    if attempt.conflicts:
        brief.add("Conflicts", briefs.wording["conflicts"], quoted("\n".join(attempt.conflicts)))
        if clashes := taken_numbers(repo, node.work.snapshot, attempt.conflicts):
            lead = "Renumber yours, and make it follow the one that has landed."
            brief.add("Numbers that are taken", quoted(numbers_text(clashes)), lead)
        facts["conflicts"] = attempt.conflicts
    if node.step == "reconcile":
        brief.add("Upheld findings", quoted(disputes_text(attempt.upheld)))
        facts |= dispute_facts(attempt.upheld, attempt.upheld)
    if node.step == "fix" and attempt.red:
        brief.add("The hook's output", quoted(attempt.red.output))
        facts["gate_output"] = attempt.red.output or "The hook failed and printed nothing."
        if base_failure:
            lead = "The hook also fails on the untouched base, with every file staged. There it says:"
            brief.add("The base is red too", lead, quoted(excerpt(base_failure, 5000)))
    return brief, facts


def _landed_meanwhile(node: NodeContext, since: str) -> list[str]:
    """The commits of its ancestors, and of other nodes that changed its write set, oldest first."""
    repo, graph = node.work.repo, node.view.graph
    of_ancestors = node.landed_since(since, node.work.parent, graph.ancestors(node.id))
    commits = node.landed_since(since, node.work.parent, node.view.landed)
    return [commit for commit in commits if commit in of_ancestors or node.holds_any(repo.changed(commit))]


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


def _handovers(node: NodeContext) -> dict[str, str]:
    """If a specialist wrote no hand-over, its commit message is used."""
    landed, records = node.view.landed, node.log.state.nodes
    return {
        id: records[id].attempt.handover
        or excerpt(node.work.repo.message(landed[id]).partition("\nRootrun-Graph:")[0], HANDOVER_CHARACTERS)
        for id in node.view.graph.deps[node.id]
        if id in landed
    }


async def _check(node: NodeContext, gate: Gate, told: set[str], answer: Work) -> None:
    """`told` has the submodules that this turn has been told about. `setup` may have changed them."""
    await node.work.save()
    if answer.status == "blocked" or node.ahead:  # an early node is looked at after its catch-up
        return
    if answer.status == "wait":
        raise InvalidAnswer("There is nothing to wait for: all deps have landed. Finish, or say `blocked`.")
    if ignored := ", ".join(await node.work.workspace.left_out(node.definition.writes)):
        raise InvalidAnswer(f"Git ignores {ignored}, so it would be lost. Edit .gitignore, or delete it.")
    if not (changed := node.work.changed()) and answer.status == "ready":
        lead = "It says `ready`, but no file that git would commit has changed."
        raise InvalidAnswer(f"{lead} Make the change, or answer `unchanged` or `blocked` and say why.")
    if left := node.work.repo.marked(node.work.snapshot, node.attempt.conflicts):
        raise InvalidAnswer(f"Conflicts remain in {', '.join(left)}. {HOW_TO_RESOLVE}")
    if clashes := taken_numbers(node.work.repo, node.work.snapshot, node.attempt.conflicts):
        raise InvalidAnswer(f"{numbers_text(clashes)} Give yours the next free number.")
    if inside := set(await _edited_submodules(node)) - told:
        told |= inside
        lead = f"Files in the submodule {', '.join(sorted(inside))} were changed, which cannot land."
        raise InvalidAnswer(f"{lead} If the node needs them, answer `blocked`. Otherwise answer again.")
    has_landed = node.origin.replaces or node.attempt.follows
    if node.definition.tests_first and changed and node.step != "fix" and not has_landed:
        await prove_tests_fail(node, gate)


async def _edited_submodules(node: NodeContext) -> list[str]:
    """This asks in the sandbox, because git obeys a submodule's config, which a model may have written."""
    if not node.work.repo.has(node.work.snapshot, ".gitmodules"):
        return []
    untracked = "no" if node.settings.config.setup else "normal"  # `setup` may well have built there
    command = f"git status --porcelain=v2 --ignore-submodules=none --untracked-files={untracked}"
    done = await node.work.workspace.run(f"{command} | grep '^1 .. S'", 60, read_only=True)
    return re.findall(r"(?m)^1 .. S.(?:M.|.U)(?: \S+){5} (.*)$", done.text)


async def _was_futile(node: NodeContext, gate: Gate) -> bool:
    red = node.attempt.red
    assert red
    if node.work.repo.changed(node.work.snapshot, node.work.comparable(red.work)):
        return False
    if gate.base_failure is None and FORBID_CHECK not in red.hooks:  # it failed in an earlier drain
        await gate.try_base(node.work.workspace, node.work.parent, candidate(node).message)
    return gate.fails_as_on_base(red.output)


def _fix_needs_recheck(node: NodeContext) -> bool:
    """A fix for the hook is not reviewed, unless it could be hiding the failure or touches another file."""
    assert node.attempt.red
    repo, work, before = node.work.repo, node.work.snapshot, node.work.comparable(node.attempt.red.work)
    new_files = set(repo.changed(work, before)) - set(repo.changed(before))
    undone = not repo.changed(work)
    return undone or bool(new_files) or any(map(TEST_FILE.search, repo.shrunk(work, before)))
