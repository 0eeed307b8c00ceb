import pytest

from rootrun.base.writeset import WriteSet
from rootrun.landing.write_policy import WritePolicy

GATE = ".husky/pre-commit"


def policy(writes, **facts):
    return WritePolicy(WriteSet(writes.split()), WriteSet([".husky"]), **facts)


@pytest.mark.parametrize(
    ("writes", "facts", "changed", "outside"),
    [
        ("src/", {}, ["src/a.py"], []),
        ("src/", {}, ["z.py", "src/a.py", "b.py"], ["b.py", "z.py"]),
        ("src/", {"shared": WriteSet(["CHANGES"])}, ["CHANGES"], []),
        ("src/", {"widened": ["b.py"]}, ["b.py", "c.py"], ["c.py"]),
        ("src/", {"widened": ["docs"]}, ["docs/a.md"], ["docs/a.md"]),  # a widening names files, not folders
        ("src/", {"replayed": ["b.py", GATE]}, ["b.py", GATE, "c.py"], ["c.py"]),
        (GATE, {}, [GATE], []),
        (".husky/", {}, [GATE], []),
        ("**", {}, [GATE, "a.py"], [GATE]),
        (".", {}, [GATE], [GATE]),
        ("src/", {"widened": [GATE]}, [GATE], [GATE]),
        ("src/", {"shared": WriteSet([GATE])}, [GATE], [GATE]),
    ],
)
def test_paths_outside(writes, facts, changed, outside):
    assert policy(writes, **facts).outside(changed) == outside


@pytest.mark.parametrize(
    ("facts", "changed", "why"),
    [
        ({}, ["a.py"], None),
        ({"approved": "f00"}, ["a.py"], None),
        ({"from_foreman": True, "deny": WriteSet(["auth"])}, ["a.py"], None),
        ({"approve": True}, ["a.py"], "`approve: true`"),
        ({"approve": True}, [], "`approve: true`"),
        ({"approve": True, "approved": "f00"}, ["a.py"], "changed since it was approved"),
        ({"approve": True, "from_foreman": True}, ["a.py"], "added during the run"),
        ({"deny": WriteSet(["auth"])}, ["auth/login.py"], "added during the run"),
        ({"approve": True}, [GATE], f"the gate's own files: {GATE}"),
    ],
)
def test_approval(facts, changed, why):
    found = policy(".", **facts).why_approval(changed)
    assert found is None if why is None else why in found
