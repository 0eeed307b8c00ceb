"""What `check` says about a graph."""

from collections.abc import Mapping, Sequence

from rootrun.base.text import plural
from rootrun.graph.advice import MOST_PAIRS, Advice
from rootrun.graph.nodes import Graph
from rootrun.graph.simulator import Start
from rootrun.terminal import say

SHOWN = 10


def schedule(graph: Graph, starts: Mapping[str, Start], suggested: Mapping[str, Mapping[str, str]]) -> None:
    wave = 0
    for id, start in starts.items():
        if start.wave > wave:
            say(f"\nWave {(wave := start.wave)}", "bold")
        say(f"{id} writes {', '.join(graph.nodes[id].writes)}", indent=2)
        for path, reason in graph.implied[id].items():
            say(f"and {path}: {reason}", "dim", indent=4)
        for path, evidence in suggested[id].items():
            say(f"suggested {path}: {evidence}", "cyan", indent=4)
        if start.why:
            say(f"{id} {start.why}", "yellow", indent=4)
        if start.beside:
            say(f"starts early, and lands after {', '.join(start.beside)}", "dim", indent=4)


def slowdowns(advice: Advice) -> None:
    path = advice.critical_path
    say(f"\nCritical path, {plural(len(path), 'node')}: {_some(path, ' -> ')}")
    say(f"Expected speed-up: {advice.speed_up:.1f} x over one node at a time.")
    if (overlap := advice.overlap).early:
        gain = f"{overlap.speed_up:.1f} x the speed of `overlap: false`"
        price = f"{plural(len(overlap.early), 'catch-up turn')}, about {overlap.extra_work:.0%} more work"
        say(f"Starting early gives {gain}, and costs {price} for specialists.")
    if advice.bottlenecks:
        say("\nPaths that force nodes to take turns", "bold")
    for bottleneck in advice.bottlenecks[:SHOWN]:
        say(f"{bottleneck.path}: {_some(bottleneck.nodes, ', ')}", indent=2)
        say(bottleneck.advice, "dim", indent=4)
    _more(len(advice.bottlenecks))
    if advice.unordered:
        say("\nNodes that overlap with no dep between them", "bold")
        say("Either may land first. Add a dep if one builds on the other.", "dim", indent=2)
    for pair in advice.unordered[:SHOWN]:
        say(f"{' and '.join(pair.nodes)}: {pair.path}", indent=2)
    _more(len(advice.unordered), "at least " if len(advice.unordered) == MOST_PAIRS else "")


def same_numbers(clashes: Sequence[str]) -> None:
    if clashes:
        say("\nMigrations with the same number", "bold")
        say("Renumber one, or let the node write the whole folder and choose its number.", "dim", indent=2)
        say("\n".join(clashes[:SHOWN]), "yellow", indent=2)
        _more(len(clashes))


def _some(ids: Sequence[str], between: str) -> str:
    shortened = [*ids[: SHOWN - 2], f"({len(ids) - SHOWN + 1} more)", *ids[-1:]]
    return between.join(ids if len(ids) <= SHOWN else shortened)


def _more(count: int, bound: str = "") -> None:
    if count > SHOWN:
        say(f"and {bound}{count - SHOWN} more, which --json lists", "dim", indent=2)
