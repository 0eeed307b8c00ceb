import itertools
import random

from benchmarks.graphs import random_graph
from rootrun.base.writeset import WriteSet
from rootrun.graph.advice import MOST_PAIRS, advise
from rootrun.graph.simulator import preview


def test_unordered_pairs_are_those_that_trying_every_pair_finds():
    forms = ["a", "a/", "a/b", "ab", "a*", "a/*.py", "a/**/c", "*b", "b/c", "b/?", "c", "d/e", "d/f", "e"]
    for seed in range(100):
        graph, rng = random_graph(seed, True)[0], random.Random(seed)
        for id in graph.nodes:
            graph.writes[id] = WriteSet(rng.choice(forms) if rng.random() < 0.3 else id + end for end in "xy")
        found = advise(graph, 4, list(preview(graph, 4))).unordered
        expected = {
            frozenset((a, b))
            for a, b in itertools.combinations(graph.nodes, 2)
            if graph.writes[a].meeting(graph.writes[b]) and a not in graph.ancestors(b)
        }
        assert {frozenset(pair.nodes) for pair in found} <= expected
        assert len(found) == min(len(expected), MOST_PAIRS)
