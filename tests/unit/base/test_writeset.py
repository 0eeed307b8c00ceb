import itertools
import re
from functools import cache

import greenery
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rootrun.base.writeset import WriteSet


def regex(pattern):
    """The oracle: a regular expression over paths written with a slash after every name."""
    pieces = {"*": "[^/]*", "?": "[^/]"}
    parts = [
        "([^/]+/)*" if part == "**" else "".join(pieces.get(c, c) for c in part) + "/"
        for part in pattern.split("/")
    ]
    return "".join(parts) + "([^/]+/)*"


@cache
def automaton(pattern):
    return greenery.parse(regex(pattern)).to_fsm() & greenery.parse("([^/]+/)+").to_fsm()


names = st.one_of(
    st.just("**"), st.text("ab*?", min_size=1, max_size=4), st.text("ab", min_size=1, max_size=2)
)
patterns = st.lists(names, min_size=1, max_size=3).map("/".join)
NAMES = ["a", "b", "aa", "ab", "ba", "aba"]
PATHS = ["/".join(p) for size in (1, 2, 3) for p in itertools.product(NAMES, repeat=size)]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(patterns, patterns)
def test_intersection_agrees_with_finite_automata(a, b):
    expected = not (automaton(a) & automaton(b)).empty()
    assert bool(WriteSet([a]).meeting(WriteSet([b]))) == expected


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(patterns)
def test_covering_agrees_with_a_regular_expression(pattern):
    writes, oracle = WriteSet([pattern]), re.compile(regex(pattern))
    assert [p for p in PATHS if writes.covers(p)] == [p for p in PATHS if oracle.fullmatch(p + "/")]


@pytest.mark.parametrize(
    ("pattern", "path", "covered"),
    [
        ("src/api/", "src/api/v1/a.py", True),
        ("src/api", "src/api2/a.py", False),
        ("README.md", "docs/README.md", False),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", True),
        ("app/[id]/*.tsx", "app/i/page.tsx", False),
        ("app/[id]*", "app/[id].tsx", True),
        ("*", ".env", True),
        ("*.py", "src/a.py", False),
        ("tests/**/*.py", "tests/a.py", True),
        (".", "anything/at/all", True),
        ("caf\u00e9.py", "cafe\u0301.py", True),
    ],
)
def test_covers(pattern, path, covered):
    assert WriteSet([pattern]).covers(path) == covered


def test_many_stars_do_not_explode():
    assert not WriteSet(["*a" * 60 + "b"]).meeting(WriteSet(["*a" * 60 + "c", "a" * 200]))
