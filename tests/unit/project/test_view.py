"""The view gives the same answers whether it followed the events or was built after them."""

from pathlib import Path

import pytest

from rootrun import events as ev
from rootrun.base.writeset import WriteSet
from rootrun.config import Config, Limits
from rootrun.git.branch import Landing
from rootrun.graph.additions import effective_graph
from rootrun.graph.implied import Layout
from rootrun.graph.nodes import Graph, Node
from rootrun.project.decisions import allowed, choices
from rootrun.project.staleness import BranchState, Stale
from rootrun.project.status import status_of
from rootrun.project.view import RunView
from tests.support.events import (
    BEGAN,
    CLEAN,
    EDITED,
    ESCALATED,
    GUIDE,
    SKIP,
    STANDS,
    UPHELD,
    answered,
    reviewed,
    ruled,
    state_after,
)

NODES = {
    id: Node(id=id, intent="Add it.", acceptance="It exists.", writes=id, deps=deps, specialist=specialist)
    for id, deps, specialist in (("a", (), "gpt"), ("b", "a", None), ("c", (), None))
}
GRAPH = Graph(
    Path("graph.yaml"), "graph", NODES, {id: WriteSet([id]) for id in NODES}, {"a": 2, "b": 1, "c": 1}
)
LANDED = BranchState({"a": Landing("c0ffee", "spec")})
SUBTASK = ev.Ruled(
    "a", "foreman", [], [{"id": "a.1", "intent": "I", "acceptance": "A", "writes": "d", "deps": ["a"]}]
)
NEEDS_APPROVAL = ev.Escalated("a", "It waits.", "/worktree", approval="f00")


def view_after(events, branch=None, running=False):
    state, graphs = state_after(events), {}

    def graph():
        if (count := len(state.additions)) not in graphs:
            graphs[count] = effective_graph(GRAPH, state.additions, Config(), Layout([], lambda _: None))
        return graphs[count]

    return RunView(graph, state, branch or BranchState({}), Limits(), running)


def follow(view, events):
    for event in events:
        view.state.apply(event, 0)
        view.apply(event)
    return view


@pytest.mark.parametrize(
    ("events", "branch", "states", "starts"),
    [
        ([], None, "pending pending pending", "a b c"),
        ([*CLEAN, ev.Landed("a", "c0ffee")], LANDED, "landed pending pending", "b c"),
        ([BEGAN, ESCALATED], None, "escalated blocked pending", "c"),
        ([BEGAN, ESCALATED, SKIP], None, "skipped skipped pending", "c"),
        ([BEGAN, ESCALATED, SKIP, GUIDE], None, "pending pending pending", "a b c"),
        ([BEGAN, ESCALATED, EDITED], None, "pending pending pending", "a b c"),
        ([*CLEAN, NEEDS_APPROVAL, ev.Approved("a", "f00")], None, "pending pending pending", "a b c"),
        ([BEGAN, answered(), reviewed("F1", outside=["c"]), ruled(F1=False)], None, "pending " * 3, "a b"),
        ([BEGAN, ev.Widened("a", ["c"]), EDITED], None, "pending pending pending", "a b c"),
        ([*CLEAN, SUBTASK], None, "pending pending pending pending", "a a.1 b c"),
    ],
)
def test_states_and_what_may_start(events, branch, states, starts):
    for view in (view_after(events, branch), follow(view_after([]), events)):
        assert [node.state for node in status_of(view).nodes.values()] == states.split()
        assert sorted(view.scheduler.start()) == starts.split()


def test_the_branch_outranks_the_log():
    assert status_of(view_after([BEGAN, ESCALATED], LANDED)).nodes["a"].commit == "c0ffee"
    landed = [*CLEAN, ev.Landed("a", "c0ffee")]
    assert status_of(view_after(landed)).nodes["a"].state == "pending"
    stale = BranchState({}, {"a": Stale("c0ffee", "its text was edited", [])})
    assert status_of(view_after(landed, stale)).nodes["a"].state == "stale"


@pytest.mark.parametrize(
    ("running", "state", "reason"), [(True, "active", "implement"), (False, "pending", "its work is saved")]
)
def test_a_node_is_at_work_only_while_a_drain_runs(running, state, reason):
    node = status_of(view_after([BEGAN, ev.Entered("a", "active", "implement")], running=running)).nodes["a"]
    assert (node.state, node.reason) == (state, reason)


def test_a_subtask_gets_its_origins_agents_and_leaves_the_files_graph_alone():
    graph = view_after([SUBTASK]).graph
    assert (graph.nodes["a.1"].specialist, graph.deps["b"]) == ("gpt", ["a", "a.1"])
    assert (list(GRAPH.nodes), GRAPH.deps["b"]) == (["a", "b", "c"], ["a"])


def test_looking_a_node_up_does_not_create_it():
    view = view_after([])
    status_of(view)
    assert (view.state.nodes["a"].state, list(view.state.nodes)) == ("pending", [])


@pytest.mark.parametrize(
    ("events", "offered"),
    [
        (CLEAN, ""),
        ([BEGAN, ESCALATED], "retry guide accept skip"),
        ([*UPHELD, ESCALATED], "retry guide accept skip"),  # the specialist's reply failed
        ([*UPHELD, answered("reconcile"), ESCALATED], "retry guide accept skip"),  # the recheck failed
        ([*STANDS, ESCALATED], "guide accept skip"),
        ([*CLEAN, NEEDS_APPROVAL], "approve guide accept skip"),
        ([BEGAN, ev.Proposed("a", "Why.", "a diff", "digest"), ESCALATED], "amend retry guide accept skip"),
        ([BEGAN, ESCALATED, SKIP], "retry guide accept"),
    ],
)
def test_the_answers_on_offer(events, offered):
    nodes = status_of(view_after(events)).nodes
    assert choices(nodes["a"]) == offered.split()
    assert not allowed(nodes["b"], "guide")
