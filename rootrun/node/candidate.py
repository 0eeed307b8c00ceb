"""The last step of a node: handing its reviewed work to the lander."""

from functools import partial

import anyio

from rootrun import events as ev
from rootrun.errors import NeedsPerson
from rootrun.landing.lander import Candidate, CandidateNode, Conflicted, Lander, Omitted, Published
from rootrun.landing.train import Entry
from rootrun.node.context import NodeContext
from rootrun.node.message import message_body, message_trailers, review_note


async def commit(node: NodeContext, lander: Lander, entry: Entry) -> None:
    """Returns when the node has landed, or needs another step such as a fix or a catch-up."""
    while _is_wanted(node):
        await anyio.lowlevel.checkpoint_if_cancelled()  # a widening can cost the node its hold
        if not _is_accounted_for(node):
            node.log.append(ev.Edited(node.id))
        elif finding := node.outside_writes(len(node.attempt.disputes) + 1):
            accepted = node.attempt.accepted
            node.log.append(_widen_to(node, finding.strays) if accepted else ev.Strayed(node.id, finding))
        else:
            match await lander.land(candidate(node), node.work.workspace, entry):
                case Published(commit):
                    node.view.tip = commit
                    return node.log.append(ev.Landed(node.id, commit))
                case Omitted() if lifted := node.attempt.carried:
                    answers_to = (
                        node.attempt.spec or lifted.trailers["Spec"],
                        lifted.trailers.get("Reads", ""),
                    )
                    return node.log.append(ev.Landed(node.id, str(node.view.tip), *answers_to, inside=True))
                case Conflicted():
                    return None  # the node's next start moves its work to the tip, and records the conflicts


def candidate(node: NodeContext) -> Candidate:
    definition, attempt, work, replaces = node.definition, node.attempt, node.work, node.origin.replaces
    run = node.view.graph.name, node.settings.base
    trailers = message_trailers(definition, attempt, *run, node.last_specialist)
    body, others = message_body(definition, attempt, changed=attempt.unchanged and bool(work.changed()))
    note = review_note(attempt, work.repo.note(replaces) if replaces else "")
    own = CandidateNode(node.id, work.ref, node.policy, trailers, attempt.message, attempt.secret_in_message)
    signoff = "" if node.settings.signoff in others else node.settings.signoff
    message = f"{body}\n\n" + "\n".join(filter(None, [others, signoff, trailers]))
    # Work that a new base has taken in must not come back as an empty commit.
    omit = bool(attempt.carried and attempt.carried.paths and not attempt.carried.in_place)
    wanted = partial(_is_wanted, node)
    return Candidate(work.snapshot, message, note, replaces, own, wanted, omit, node.origin.keeps_message)


def _is_wanted(node: NodeContext) -> bool:
    return node.may_go_on() and node.id not in node.view.dropped and node.next_step == "commit"


def _is_accounted_for(node: NodeContext) -> bool:
    """A failed or killed turn can leave edits, and so can a person. Those must not land unreviewed."""
    work, repo, known = node.work, node.work.repo, node.attempt.accounted
    stored = (earlier for earlier in reversed(known) if earlier in repo.objects)
    return not known or any(repo.tree(work.comparable(c)) == repo.tree(work.snapshot) for c in stored)


def _widen_to(node: NodeContext, paths: list[str]) -> ev.Widened:
    if gate_files := node.policy.unnamed_gate_files(paths):
        cause = f"Accepting cannot widen a node to the gate's own files: {', '.join(gate_files)}."
        raise NeedsPerson(f"{cause} Revert them in the worktree, or name them in the node's writes.")
    return ev.Widened(node.id, paths)
