import pytest

from rootrun import events as ev
from rootrun.node.protocol import next_step
from tests.support.events import (
    ACCEPT,
    BEGAN,
    CLEAN,
    EDITED,
    ESCALATED,
    GUIDE,
    LIFTED,
    RED,
    RETRY,
    STANDS,
    UPHELD,
    answered,
    reviewed,
    ruled,
    state_after,
)

MOVED, CONFLICT = ev.Moved("a", "old", []), ev.Moved("a", "old", ["a.txt"])
OUT_OF_FIXES = [*CLEAN, RED, answered("fix"), RED]

STEPS = {
    "nothing yet": ([BEGAN], "implement"),
    "moved before any work": ([BEGAN, MOVED], "implement"),
    "implemented": ([BEGAN, answered()], "review"),
    "its deps have landed": ([BEGAN, answered(), MOVED], "catch-up"),
    "caught up": ([*CLEAN, MOVED, answered("catch-up")], "review"),
    "a conflict before any answer": ([BEGAN, CONFLICT], "catch-up"),
    "no findings": (CLEAN, "commit"),
    "a finding": ([BEGAN, answered(), reviewed("F1")], "rule"),
    "one finding left unruled": ([BEGAN, answered(), reviewed("F1", "F2"), ruled(F1=True)], "rule"),
    "dismissed": ([BEGAN, answered(), reviewed("F1"), ruled(F1=False)], "commit"),
    "upheld": (UPHELD, "reconcile"),
    "replied": ([*UPHELD, answered("reconcile")], "recheck"),
    "cleared": ([*UPHELD, answered("reconcile"), reviewed()], "commit"),
    "upheld again": (STANDS, "escalate"),
    "guided about a finding": ([*STANDS, ESCALATED, GUIDE], "reconcile"),
    "guided otherwise": ([*CLEAN, ESCALATED, GUIDE], "implement"),
    "accepted": ([*STANDS, ESCALATED, ACCEPT], "commit"),
    "accepted without a review": ([BEGAN, ESCALATED, ACCEPT], "commit"),
    "accepted, then a conflict": ([BEGAN, ESCALATED, ACCEPT, CONFLICT, answered("catch-up")], "review"),
    "the hook failed": ([*CLEAN, RED], "fix"),
    "fixed": ([*CLEAN, RED, answered("fix")], "commit"),
    "a fix that needs a look": ([*CLEAN, RED, answered("fix", recheck=True)], "recheck"),
    "out of fixes": (OUT_OF_FIXES, "escalate"),
    "out of fixes, and guided": ([*OUT_OF_FIXES, ESCALATED, GUIDE], "fix"),
    "out of fixes, and retried": ([*OUT_OF_FIXES, ESCALATED, RETRY], "commit"),
    "a formatter ran": ([*CLEAN, ev.Gated("a", "work", "rewrote", "")], "commit"),
    "its text was edited": ([*STANDS, ESCALATED, EDITED], "implement"),
    "replayed": ([*CLEAN, ev.Landed("a", "c0ffee"), LIFTED], "commit"),
    "replayed into a conflict": ([LIFTED, CONFLICT], "catch-up"),
}


@pytest.mark.parametrize(("events", "step"), STEPS.values(), ids=STEPS)
def test_the_next_step(events, step):
    assert next_step(state_after(events).nodes["a"].attempt, max_fixes=1) == step


@pytest.mark.parametrize(
    ("events", "step"),
    [
        ([BEGAN], "research"),
        ([BEGAN, ev.Researched("a", "model", "A brief.")], "implement"),
        ([BEGAN, ev.Researched("a", "model", "A brief."), EDITED], "research"),
    ],
)
def test_research_comes_before_each_version_of_the_text(events, step):
    assert next_step(state_after(events).nodes["a"].attempt, max_fixes=1, research=True) == step
