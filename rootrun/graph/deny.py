"""Whether a write set reaches the deny list."""

from collections.abc import Iterable, Sequence

from rootrun.base.writeset import WriteSet
from rootrun.graph.implied.tree import Tree, plain


def denied(writes: Iterable[str], deny: Sequence[str], tracked: Tree) -> list[str]:
    """The patterns that do.

    `**/auth` meets every pattern, since any name could be a folder. Such an entry counts only where the
    pattern spells a name that fits it, or covers a tracked file that does.
    """
    listed, anchored = WriteSet(deny), WriteSet(entry for entry in deny if "**" not in entry)
    guarded = Tree(path for entry in deny for path in tracked.covered(plain(entry)))
    return [
        pattern
        for pattern in dict.fromkeys(writes)
        if listed.covers(pattern) or anchored.meeting(WriteSet([pattern])) or guarded.covered(plain(pattern))
    ]
