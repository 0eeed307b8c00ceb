"""The last step of a node: handing its reviewed work to the lander."""

import anyio

from rootrun import events as ev
from rootrun.errors import NeedsPerson
from rootrun.landing.lander import Candidate, CandidateNode, Conflicted, Lander, Published
from rootrun.node.context import NodeContext
from rootrun.node.message import message_body, message_trailers, review_note


async def commit(node: NodeContext, lander: Lander) -> None:
    """Returns when the node has landed, or needs another step such as a fix or a catch-up."""
    with lander.train.joined() as entry:
        while node.step == "commit":
            await anyio.lowlevel.checkpoint_if_cancelled()  # a widening can cost the node its hold
            if finding := node.outside_writes(len(node.attempt.disputes) + 1):
                accepted = node.attempt.accepted
                node.log.append(_widen_to(node, finding.strays) if accepted else ev.Strayed(node.id, finding))
                continue
            match await lander.land(candidate(node), node.work.workspace, entry):
                case Published(commit):
                    return node.log.append(ev.Landed(node.id, commit))
                case Conflicted():
                    return None  # the node's next start moves its work to the tip, and records the conflicts
                case None if node.origin.replaces:
                    return None  # someone has moved the branch, and may have given the replay up


def candidate(node: NodeContext) -> Candidate:
    definition, attempt, work, replaces = node.definition, node.attempt, node.work, node.origin.replaces
    run = node.view.graph.name, node.settings.base
    trailers = message_trailers(definition, attempt, *run, node.last_specialist)
    body, others = message_body(definition, attempt, changed=attempt.unchanged and bool(work.changed()))
    note = review_note(attempt, work.repo.note(replaces) if replaces else "")
    own = CandidateNode(node.id, work.ref, node.policy, trailers, attempt.message, attempt.secret_in_message)
    signoff = "" if node.settings.signoff in others else node.settings.signoff
    message = f"{body}\n\n" + "\n".join(filter(None, [others, signoff, trailers]))
    return Candidate(work.snapshot, message, note, replaces, own)


def _widen_to(node: NodeContext, paths: list[str]) -> ev.Widened:
    if gate_files := node.policy.unnamed_gate_files(paths):
        cause = f"Accepting cannot widen a node to the gate's own files: {', '.join(gate_files)}."
        raise NeedsPerson(f"{cause} Revert them in the worktree, or name them in the node's writes.")
    return ev.Widened(node.id, paths)
