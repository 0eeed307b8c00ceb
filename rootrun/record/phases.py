"""What a node can be doing. The values are stored in the log as `Entered.doing`, so they never change."""

from enum import StrEnum

from rootrun.events import Entered, State

_EARLY = ", early"


class Phase(StrEnum):
    PREPARING = "preparing its worktree"
    RESEARCH = "research"
    IMPLEMENT = "implement"
    CATCH_UP = "catch-up"
    RECONCILE = "reconcile"
    FIX = "fix"
    REVISE = "revise"
    AMEND = "amend"
    REVIEW = "review"
    RECHECK = "recheck"
    RULE = "rule"
    QUEUED = "queued for the hook"
    HOOK = "running the hook"


ROLES: dict[str, str] = {
    **dict.fromkeys(
        (Phase.IMPLEMENT, Phase.CATCH_UP, Phase.RECONCILE, Phase.FIX, Phase.REVISE), "specialist"
    ),
    **dict.fromkeys((Phase.REVIEW, Phase.RECHECK), "reviewer"),
    **{Phase.RULE: "foreman", Phase.RESEARCH: "researcher", Phase.AMEND: "planner", Phase.HOOK: "gate"},
}


def entered(node: str, phase: Phase, early: bool = False) -> Entered:
    state: State = "reviewing" if phase in (Phase.REVIEW, Phase.RECHECK, Phase.RULE) else "active"
    doing = phase.value + _EARLY if early else phase.value
    return Entered(node, "gating" if phase in (Phase.QUEUED, Phase.HOOK) else state, doing)


def role_at_work(doing: str) -> str | None:
    return ROLES.get(doing.removesuffix(_EARLY))
