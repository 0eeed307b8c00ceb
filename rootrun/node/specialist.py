"""The specialist's steps: implement, catch-up, reconcile, fix and revise, and the research for them."""

import re
from functools import partial

from rootrun import events as ev
from rootrun.agents.gate_access import RunGate
from rootrun.agents.tools.project import Report
from rootrun.agents.turn import InvalidAnswer, TurnFailed
from rootrun.base.masking import mask
from rootrun.base.text import excerpt
from rootrun.errors import NeedsPerson
from rootrun.git.merging import HOW_TO_RESOLVE
from rootrun.git.migration_numbers import numbers_text, taken_numbers
from rootrun.landing.gate import Gate
from rootrun.landing.lander import FORBID_CHECK
from rootrun.node.amendments import propose_amendment
from rootrun.node.candidate import candidate
from rootrun.node.context import NodeContext
from rootrun.node.landed_work import HANDOVER_CHARACTERS
from rootrun.node.specialist_brief import specialist_brief
from rootrun.node.tests_first import TEST_FILE, prove_tests_fail
from rootrun.project.project import Project
from rootrun.roles.answers import Work


async def research(node: NodeContext) -> ev.Researched:
    await node.work.workspace.prepare_read_only()
    answer, agent = await node.ask("researcher", node.brief(), {}, Report)
    return ev.Researched(node.id, agent, answer.report)


async def specialist_turn(
    node: NodeContext, project: Project, gate: Gate, run_gate: RunGate
) -> ev.Answered | None:
    """None if the specialist gave up without having had a revision that has arrived since."""
    step, attempt, heard = node.step, node.attempt, len(node.record.due)
    brief, facts = await specialist_brief(node, gate.base_failure)
    try:
        check = partial(_check, node, gate, set())
        answer, agent = await node.ask("specialist", brief, facts, Work, check, run_gate)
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
    notes = _notes(node.record.due[:heard], answer)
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
    return ev.Answered(node.id, step, agent, *said, node.work.snapshot, bool(node.ahead), heard, notes)


def _notes(heard: list[ev.Revised], answer: Work) -> dict[str, str]:
    """What the specialist says to each revision that came from a pull request."""
    own = {reply.finding: reply.note for reply in answer.replies or ()}
    to_all = answer.message if answer.status == "unchanged" else ""
    return {revision.source: own.get(revision.source) or to_all for revision in heard if revision.source}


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
