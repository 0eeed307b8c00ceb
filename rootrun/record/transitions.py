"""The allowed changes of a node's state. The log refuses an event that would make any other change."""

from rootrun import events as ev
from rootrun.events import State

_STOPPED: set[State] = {"waiting", "pending", "escalated"}
_ANSWERED: set[State] = {"pending", "stale", "skipped", "landed"}  # landed: a person put it on the branch

# `blocked` is never stored. A pending node is shown as blocked while one of its dependencies needs a person.
LEGAL: dict[State, set[State]] = {
    "pending": {"pending", "stale", "active", "landed"},  # landed: a drain was killed while landing it
    "stale": {"pending", "stale", "active", "landed"},
    "active": {"active", "reviewing", "gating", *_STOPPED},
    "reviewing": {"active", "reviewing", "gating", *_STOPPED},
    "gating": {"gating", "landed", *_STOPPED},
    "waiting": {"active", "pending", "stale", "landed"},
    "escalated": _ANSWERED,
    "skipped": _ANSWERED,
    "landed": {"pending", "stale", "landed"},  # landed: a person has rewritten its commit
}


def by_a_person(event: ev.Event) -> bool:
    """Whether an event can come from outside a drain, and so does not show that a drain is running."""
    answers = ev.Resolved | ev.Approved | ev.Amended | ev.ForgeEvent
    return isinstance(event, answers | ev.Revised | ev.Dropped | ev.Restored | ev.Added | ev.Convened)


def target(event: ev.Event) -> State | None:
    """The state that an event puts its node in, if it changes that."""
    match event:
        case ev.Entered():
            return event.state
        case ev.Began():
            return "stale" if event.stale else "pending"
        case ev.Escalated():
            return "escalated"
        case ev.Resolved(action="skip"):
            return "skipped"
        case ev.Resolved() | ev.Approved() | ev.Lifted():
            return "pending"
        case ev.Landed():
            return "landed"
    return None
