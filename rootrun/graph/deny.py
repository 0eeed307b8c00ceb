"""Checks a write set against the deny list."""

from collections.abc import Iterable, Sequence

from rootrun.base.writeset import WriteSet
from rootrun.graph.implied.tree import Tree, plain


def denied(writes: Iterable[str], deny: Sequence[str], tracked: Tree) -> list[str]:
    """The patterns in `writes` that overlap the deny list.

    An entry such as `**/auth` overlaps every pattern, since any name could be a folder. It therefore counts
    only if the pattern contains a matching name, or covers a tracked file that matches.
    """
    listed, anchored = WriteSet(deny), WriteSet(entry for entry in deny if "**" not in entry)
    guarded = Tree(path for entry in deny for path in tracked.covered(plain(entry)))
    return [
        pattern
        for pattern in dict.fromkeys(writes)
        if listed.covers(pattern) or anchored.meeting(WriteSet([pattern])) or guarded.covered(plain(pattern))
    ]
