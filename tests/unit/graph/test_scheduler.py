import itertools
import random
from pathlib import Path

import pytest

from rootrun.base.writeset import WriteSet
from rootrun.graph.nodes import Graph, Node
from rootrun.graph.scheduler import Scheduler
from rootrun.graph.simulator import preview


def graph_of(**specs):
    """Each spec is (writes, deps) or (writes, deps, overlap), with deps on earlier nodes."""
    nodes = {
        id: Node(
            id=id, intent="x", acceptance="x", writes=s[0].split(), deps=s[1].split(), overlap=all(s[2:])
        )
        for id, s in specs.items()
    }
    depth = {}
    for id in reversed(nodes):
        depth[id] = 1 + max((depth[c] for c in depth if id in nodes[c].deps), default=0)
    return Graph(Path("g.yaml"), "g", nodes, {id: WriteSet(n.writes) for id, n in nodes.items()}, depth)


def test_disjoint_nodes_run_together_across_a_dependency():
    scheduler = Scheduler(graph_of(a=("a", ""), b=("b", "a"), c=("c", "b"), d=("d", "a", False)), 4)
    assert scheduler.start() == ["a", "b", "c"]
    assert scheduler.why("d") == "waits for a to land: overlap is off"
    scheduler.stop("b")
    assert scheduler.start() == []
    assert scheduler.why("b") == "is parked until a lands"
    scheduler.stop("a")
    scheduler.land("a")
    assert scheduler.start() == ["b", "d"]


def test_it_explains_a_shared_path():
    scheduler = Scheduler(graph_of(schema=("uv.lock db/", ""), api=("uv.lock", ""), c=("db/*.sql", "")), 4)
    assert scheduler.start() == ["schema"]
    assert scheduler.why("api") == "waits for schema: both write uv.lock"
    assert scheduler.why("c") == "waits for schema: db/*.sql overlaps db/"


def test_the_longest_path_goes_first_then_file_order():
    assert Scheduler(graph_of(a=("a", ""), b=("b", ""), c=("c", ""), d=("d", "c")), 2).start() == ["c", "a"]


def test_an_early_start_leaves_paths_that_a_ready_node_waits_for():
    scheduler = Scheduler(graph_of(a=("x", ""), ready=("x y", ""), early=("y", "a")), 4)
    assert scheduler.start() == ["a"]
    assert scheduler.why("early") == "waits for ready: both write y"


def test_widening_evicts_early_starters_and_queues_behind_others():
    scheduler = Scheduler(graph_of(a=("a", ""), b=("b", "a"), c=("c", "b"), other=("o", "")), 4)
    scheduler.start()
    scheduler.widen("a", ["b"])
    assert set(scheduler.holding) == {"a", "other"}
    scheduler.widen("a", ["o"])
    assert set(scheduler.holding) == {"other"}


def test_preview_gives_waves_and_reasons():
    starts = preview(graph_of(a=("a", ""), b=("b", "a"), c=("a", "")), 4)
    assert {id: (s.wave, s.beside, s.why) for id, s in starts.items()} == {
        "a": (1, [], None),
        "b": (1, ["a"], None),
        "c": (2, [], "waits for a: both write a"),
    }


@pytest.mark.parametrize("batch", range(4))
def test_random_runs_have_no_collision_deadlock_or_stranded_node(batch):
    for seed in range(batch * 250, batch * 250 + 250):
        simulate(random.Random(seed))


def simulate(rng):
    files = [f"f{n}" for n in range(rng.randint(2, 20))]
    specs = {}
    for n in range(rng.randint(1, 14)):
        deps = rng.sample(list(specs), min(len(specs), rng.randint(0, 2)))
        specs[f"n{n}"] = (" ".join(rng.sample(files, rng.randint(1, 2))), " ".join(deps), rng.random() > 0.15)
    graph, jobs = graph_of(**specs), rng.randint(1, 5)
    scheduler = Scheduler(graph, jobs)
    # The test's own books, kept with plain sets.
    writes = {id: set(node.writes) for id, node in graph.nodes.items()}
    ancestors = {}
    for id, node in graph.nodes.items():
        ancestors[id] = set(node.deps).union(*(ancestors[dep] for dep in node.deps))
    running, landed, escalated = [], set(), set()

    for _ in range(5000):
        started = scheduler.start()
        assert not set(started) & {*running, *landed, *escalated}
        assert all(graph.nodes[id].overlap or ancestors[id] <= landed for id in started)
        running += started
        assert len(set(running) - scheduler.gating) <= jobs
        for a, b in itertools.combinations(scheduler.holding, 2):
            assert not writes[a] & writes[b]
        assert all(ancestors[id] <= landed | set(scheduler.holding) for id in scheduler.holding)
        if escalated and rng.random() < 0.1:
            answered = rng.choice(sorted(escalated))
            escalated.remove(answered)
            scheduler.aside.remove(answered)
            continue
        if not running:
            break
        id, luck = rng.choice(running), rng.random()
        if id not in scheduler.holding:
            pass  # evicted: its task ends
        elif luck < 0.1:
            escalated.add(id)
            scheduler.set_aside(id)
        elif not ancestors[id] <= landed:
            pass  # parks
        elif luck < 0.25:
            path = rng.choice(files)
            writes[id].add(path)
            scheduler.widen(id, writes[id])
            continue
        elif id not in scheduler.gating:
            scheduler.gate(id)
            continue
        elif luck > 0.4:  # otherwise red
            landed.add(id)
            scheduler.land(id)
        running.remove(id)
        scheduler.stop(id)
    else:
        pytest.fail("the run did not end")
    assert landed == {id for id in graph.nodes if not ({id} | ancestors[id]) & escalated}
