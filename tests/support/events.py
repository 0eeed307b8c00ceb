"""Short names for the events of a node called `a`."""

from rootrun import events as ev
from rootrun.graph.nodes import Node
from rootrun.record.state import RunState

A = Node(id="a", intent="Add it.", acceptance="It exists.", writes="a")
BEGAN = ev.Began("a", A.spec, A.text)
EDITED = ev.Began("a", "spec 2", {"intent": "Add A."})
LIFTED = ev.Lifted("a", "c0ffee", "Add a", {}, ["a.txt"], "f00", "spec")
RED = ev.Gated("a", "work", "red", "It failed.")
ESCALATED = ev.Escalated("a", "It is stuck.", "/worktree")
GUIDE, ACCEPT, RETRY, SKIP = (ev.Resolved("a", action) for action in ("guide", "accept", "retry", "skip"))


def answered(step="implement", recheck=False):
    return ev.Answered("a", step, "writer", "ready", "Add a", [], recheck or step == "reconcile")


def reviewed(*ids, outside=()):
    findings = [ev.Finding(id, "high", "A claim.", "Evidence.", strays=list(outside)) for id in ids]
    return ev.Reviewed("a", "review", "reader", "work", findings)


def ruled(**upheld):
    return ev.Ruled("a", "foreman", [ev.Ruling(id, up, "A reason.") for id, up in upheld.items()])


CLEAN = [BEGAN, answered(), reviewed()]
UPHELD = [BEGAN, answered(), reviewed("F1"), ruled(F1=True)]
STANDS = [*UPHELD, answered("reconcile"), reviewed("F2"), ruled(F2=True)]


def state_after(events):
    state = RunState()
    for event in events:
        state.apply(event, 0)
    return state
