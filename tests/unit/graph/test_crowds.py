"""Many nodes that wait for the same paths."""

import random

import pytest

from benchmarks.crowds import SHAPES
from rootrun.base.writeset import WriteSet
from rootrun.graph.advice import advise
from rootrun.graph.ready import ReadyNodes
from rootrun.graph.simulator import preview
from tests.unit.graph.test_scheduler import graph_of

FORMS = [".", "a", "a/", "a/b", "ab", "a*", "a/*.py", "a/x.py", "a/**/c", "a/**/d", "**/e", "b/c", "b/?", "c"]


@pytest.mark.parametrize("shape", SHAPES)
def test_comparisons_grow_in_step_with_the_graph(shape, monkeypatch):
    compared, meeting = [], WriteSet.meeting
    monkeypatch.setattr(WriteSet, "meeting", lambda *pair: compared.append(1) or meeting(*pair))

    def comparisons(count):
        tasks = [SHAPES[shape](n, count) for n in range(count)]
        graph = graph_of(**{task.id: (" ".join(task.written), " ".join(task.deps)) for task in tasks})
        compared.clear()
        advise(graph, 4, list(preview(graph, 4)))
        return len(compared)

    assert comparisons(400) < 5 * comparisons(100)


def test_the_index_finds_what_trying_every_node_finds():
    for seed in range(200):
        rng, ids = random.Random(seed), [f"n{n}" for n in range(12)]
        index, ready, writes = ReadyNodes(ids), set(), {}
        for id in [*ids, *rng.choices(ids, k=30)]:
            writes[id] = WriteSet(rng.sample(FORMS, rng.randint(0, 2)))
            index.set_writes(id, writes[id])
            for each in (index, ready):
                (each.discard if id in ready else each.add)(id)
            holding, aside = rng.choices(list(writes), k=2), rng.sample(ids, 2)
            ranked = [other for other in ids if other in ready]
            clear = [other for other in ranked if not any(writes[other].meeting(writes[h]) for h in holding)]
            assert list(index.clear_of(holding, aside)) == [other for other in clear if other not in aside]
            overlapping = [other for other in ranked if writes[id].meeting(writes[other])]
            assert [
                other for other in index.near(writes[id]) if writes[id].meeting(writes[other])
            ] == overlapping


def test_globs_that_differ_only_after_two_stars_are_one_bottleneck():
    graph = graph_of(a=("src/**/a.py", ""), b=("src/**/b.py", ""), c=("src/**/c.py", ""), d=("d/**/x", ""))
    [bottleneck] = advise(graph, 4, list("abcd")).bottlenecks
    assert (bottleneck.path, bottleneck.nodes) == ("src/**", ["a", "b", "c"])
