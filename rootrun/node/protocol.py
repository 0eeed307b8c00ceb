r"""The node protocol.

    implement -> [catch-up] -> review --no findings--------------------------------> commit -> land
                                 \-> rule --none upheld----------------------------/   |  ^
                                       \-> reconcile -> recheck -> [rule] --clear--/  red  fix
                                                                      \-> upheld: escalate

A finding that is new at the recheck goes back to `reconcile`, for one extra round.
A node may ask for a `research` step first. A person's revision joins the specialist's next step, and gets
a `revise` step and a recheck of its own if the specialist has no other. The next step follows from recorded
facts alone, so a drain that resumes simply asks again.
"""

from rootrun.events import Step
from rootrun.record.attempt import Attempt


def next_step(attempt: Attempt, max_fixes: int, research: bool = False, revised: bool = False) -> Step:
    step = _without_revision(attempt, max_fixes, research)
    return "revise" if revised and step in ("review", "recheck", "escalate", "commit") else step


def _without_revision(attempt: Attempt, max_fixes: int, research: bool) -> Step:
    if attempt.conflicts or (attempt.behind and attempt.implemented):
        return "catch-up"
    if not attempt.implemented:
        return "research" if research and not attempt.brief else "implement"
    if attempt.unruled:
        return "rule"
    if attempt.to_reconcile and not (attempt.rebutted and attempt.recheck_due):
        return "reconcile"
    if not attempt.reviewed and not attempt.accepted:
        return "review"
    if attempt.recheck_due:
        return "recheck"
    if attempt.upheld:
        return "escalate"
    if attempt.red:
        worth_it = attempt.fixes < max_fixes and not attempt.last_fix
        return "fix" if worth_it or attempt.guidance_due else "escalate"
    return "commit"
