"""The experiments with which `doctor` finds a gate that proves nothing or costs too much."""

import re

import pytest

from tests.support.world import node, sandboxed

COMPILES = 'python3 -c \'compile(open("src/a.py").read(), "a", "exec")\''


@pytest.fixture(autouse=True)
def source(world):
    world.commit({"src/a.py": "N = 1\n"})


def test_a_hook_that_checks_the_sources_passes_every_experiment(world):
    world.hook(f"{COMPILES} && mkdir -p out.tmp && touch out.tmp/x")
    output = world.rootrun("doctor")
    assert re.findall(r"(?m)^ok +(imports|gate|checks|worktree):", output) == [
        "imports",
        "gate",
        "checks",
        "worktree",
    ]
    assert re.search(r"takes \d+ MB of its own, and [\d.]+ s to prepare", output)
    assert "The hook makes out.tmp again for every node" in output


def test_a_hook_that_checks_nothing(world):
    assert "warn  checks: The hook passes even when source files are broken" in world.rootrun("doctor")


def test_a_hook_that_checks_only_on_some_branches(world):
    world.hook(f"case $(git branch --show-current) in main | feature/*) {COMPILES} ;; esac")
    assert "on rootrun/trial, but not on main" in world.rootrun("doctor", code=2)
    world.graph(node("a"), branch="feature/a")
    assert "ok    checks" in world.rootrun("doctor", "graph.yaml")


@sandboxed
def test_a_hook_that_tests_the_main_checkout(world):
    world.hook(f"cd '{world.repo}' && {COMPILES}")
    assert "warn  imports: The hook fails once your checkout's source files" in world.rootrun("doctor")


@sandboxed
def test_a_hook_that_fails_only_in_the_sandbox(world):
    world.hook("touch ~/marker 2>/dev/null")
    assert "It passes outside the sandbox" in world.rootrun("doctor", code=2)


def test_a_long_failure_is_shown_at_its_cause_with_its_colours_only_on_a_terminal(world):
    world.hook("seq 2000; printf '\\033[31merror:\\033[0m no \\033[2Jtool\\n'; seq 2000; exit 1")
    assert "2000\n      error: no \\x1b[2Jtool\n" in world.rootrun("doctor", code=2)
    world.env |= {"FORCE_COLOR": "1", "TERM": "xterm"}
    assert "\x1b[31merror:\x1b[0m no \\x1b[2Jtool" in world.rootrun("doctor", code=2)
