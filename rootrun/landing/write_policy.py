"""Which paths a node's commit may change, and when a person must approve it first."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from rootrun.base.writeset import WriteSet


@dataclass(frozen=True)
class WritePolicy:
    writes: WriteSet  # declared and implied
    gate_files: WriteSet
    shared: WriteSet = field(default_factory=WriteSet)  # the `merge` paths, which any node may write
    widened: Collection[str] = ()
    replayed: Collection[str] = ()  # the paths that the commit changed when it first landed
    deny: WriteSet = field(default_factory=WriteSet)  # empty, unless the node was added during the run
    approve: bool = False
    from_foreman: bool = False
    approved: str = ""  # the fingerprint of the diff that a person has approved

    def unnamed_gate_files(self, paths: Iterable[str]) -> list[str]:
        """A node may change a file of the gate only if its writes name that file without a wildcard."""
        named = self.writes.without_wildcards()
        return [path for path in paths if self.gate_files.covers(path) and not named.covers(path)]

    def outside(self, changed: Iterable[str]) -> list[str]:
        """The changed paths that the node may not write."""
        new = set(changed).difference(self.replayed)
        outside = {path for path in new if not (self.writes.covers(path) or self.shared.covers(path))}
        return sorted(outside.difference(self.widened).union(self.unnamed_gate_files(new)))

    def why_approval(self, changed: Sequence[str]) -> str | None:
        """Why this diff needs approval, if it is not the one that was approved."""
        gate_files = [path for path in changed if self.gate_files.covers(path)]
        denied = any(map(self.deny.covers, changed))  # a wildcard or a widening can reach the deny list
        if not (gate_files or denied or self.approve):
            return None
        if self.approved:
            return "Its diff has changed since it was approved."
        if gate_files:
            return f"It changes the gate's own files: {', '.join(gate_files)}."
        if denied or self.from_foreman:
            return "It was added during the run, so a person must agree to it."
        return "It has `approve: true`."
