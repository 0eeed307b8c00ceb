"""The Python API, shell completion and the documented workflow."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from rootrun import api
from rootrun.errors import Interrupted
from rootrun.events import Landed
from tests.support.world import ROOT, answer, node, wait_for


@pytest.fixture
def project(world, monkeypatch):
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    world.graph(node("a"), node("b", "a"))
    return api.load("graph.yaml", repository=world.repo)


def test_load_check_drain_and_events(world, project, capfd):
    assert api.check(project).advice.critical_path == ["a", "b"]
    world.on("b.catch-up", answer(status="blocked", message="Which way?"))
    heard = []
    result = api.drain(project, jobs=2, on_event=heard.append)
    assert (result.done, result.nodes["a"].state, result.nodes["b"].state) == (False, "landed", "escalated")
    assert heard == api.events(project)
    world.resolve("b", "--accept")
    assert api.drain(project).done
    assert [event.node for event in api.events(project) if isinstance(event, Landed)] == ["a", "b"]
    assert capfd.readouterr() == ("", "")


def test_errors_are_raised_with_their_hints(world, project):
    with pytest.raises(api.RootrunError, match="budget cannot be nan"):
        api.drain(project, budget_usd=float("nan"))
    world.graph(node("a", "b"))
    with pytest.raises(api.FileError) as raised:
        api.load("graph.yaml", repository=world.repo)
    assert [problem.line for problem in raised.value.problems] == [1]


def test_the_manuals_example_runs(world):
    world.graph(node("a"))
    [example] = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/reference.md").read_text())
    said = subprocess.check_output([sys.executable, "-c", example], cwd=world.repo, env=world.env, text=True)
    assert f"a landed as {world.git('rev-parse', 'rootrun/graph')}" in said


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("dr", ["drain", "drop"]),
        ("drain graph.yaml --w", ["--wait"]),
        ("show graph.yaml in", ["index"]),
        ("show no.yaml i", []),
    ],
)
def test_bash_completes_commands_flags_and_nodes(world, typed, offered):
    world.graph(node("index"), node("cli"))
    script = f"""eval "$(_ROOTRUN_COMPLETE=source_bash rootrun)"
COMP_WORDS=(rootrun {typed}); COMP_CWORD={len(typed.split())}
_rootrun_completion rootrun; echo "${{COMPREPLY[@]}}" """
    said = subprocess.check_output(["bash", "-c", script], cwd=world.repo, env=world.env, text=True)
    assert said.split() == offered


def test_requests_reach_a_drain_that_runs_from_python(world, project):
    world.on("a.implement.1", answer(status="blocked", message="Which way?"))
    world.on("held.implement", "sleep 600")
    held = api.Node(id="held", intent="Wait.", acceptance="It waits.", writes="held.txt")
    api.submit(project, api.AddNode(held))
    with pytest.raises(api.RootrunError, match="nothing to answer"):
        api.submit(project, api.Resolve("a", "skip"))
    with ThreadPoolExecutor() as threads:
        drain = threads.submit(api.drain, project)
        wait_for(lambda: world.states()["a"] == "escalated")
        api.submit(project, api.Resolve("a", "guide", "Either way."))
        wait_for(lambda: world.states()["b"] == "landed")
        api.submit(project, api.Stop())
        assert isinstance(drain.exception(), Interrupted)
    assert (world.landed(), api.events(project)[-1].exit_code) == (["a", "b"], 130)
    assert world.request("a.implement")["guidance"] == "Either way."


def test_only_revise_and_drop(world, project):
    result = api.drain(project, only="a")
    assert (result.done, result.nodes["b"].state) == (True, "pending")
    world.on("a.revise", "echo better > a.txt")
    api.submit(project, api.Revise(result.nodes["a"].commit, "Better."))
    assert api.drain(project).done
    assert api.since_revision(project, "a").endswith("-a\n+better\n")
    api.submit(project, api.Drop("b"))
    assert (api.drain(project).nodes["b"].state, world.landed()) == ("skipped", ["a"])


def test_tasks_and_runs_from_a_subfolder(world, project, capfd):
    (below := world.repo / "below").mkdir()
    world.on("stuck.implement.1", answer(status="blocked", message="Which way?"))
    api.task("Do it.", "stuck", repository=below)
    assert not api.drain(api.load("stuck", repository=below)).done
    result = api.do("Tidy", writes="tidy.txt", repository=below)
    assert (result.done, result.branch) == (True, "rootrun/tidy")
    assert world.request("tidy.implement")["node"]["writes"] == ["tidy.txt"]
    found = [(run.name, run.needs_you) for run in api.runs(below)]
    assert found == [("stuck", "escalated: stuck"), ("tidy", "")]
    api.submit(stuck := api.load("stuck", repository=below), api.Revise("stuck", "Either way."))
    assert api.drain(stuck).done
    assert capfd.readouterr() == ("", "")
