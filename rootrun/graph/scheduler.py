"""Decides which nodes may run now, for the drain, `check` and `status`. It uses no git, clock or model.

Write sets decide which nodes run together, and deps decide only the order of landing. A node needs a *hold*,
which reserves its write set from its start until it lands, and a job, which it keeps while an agent works.

Invariant: a node has a hold only while each of its unlanded deps has one. Following deps from any node with
a hold therefore ends at a node that can land, so there is no deadlock.
"""

import copy
from collections.abc import Iterable, Mapping

from rootrun.base.writeset import WriteSet
from rootrun.graph.nodes import Graph
from rootrun.graph.ready import ReadyNodes


class Scheduler:
    def __init__(self, graph: Graph, jobs: int, landed: Mapping[str, str] = {}, gates: int = 1) -> None:
        self.jobs = jobs
        self.gates = gates
        self.writes: dict[str, WriteSet] = {}
        self.landed = dict(landed)  # each landed node's commit
        self.holding: dict[str, None] = {}  # in order of arrival, so that explanations are stable
        self.working: set[str] = set()  # the nodes that occupy a job
        self.gating: set[str] = set()
        self.aside: set[str] = set()  # escalated or skipped
        self.set_graph(graph)

    def set_graph(self, graph: Graph) -> None:
        """The graph may have gained nodes. A node that has a new dep loses its hold."""
        self.graph, new = graph, graph.nodes.keys() - self.writes.keys()
        self.writes |= {id: graph.writes[id].without(graph.hot) for id in new}
        self._rank = {id: (-graph.depth[id], index) for index, id in enumerate(graph.nodes)}
        self._children: dict[str, list[str]] = {id: [] for id in graph.nodes}
        for id, deps in graph.deps.items():
            for dep in deps:
                self._children[dep].append(id)
        self._ready = ReadyNodes(self._ranked(graph.nodes))
        for id in graph.nodes:
            self._ready.set_writes(id, self.writes[id])
            self._add_if_ready(id)
        for id in [id for id in self.holding if new.intersection(graph.deps[id])]:
            self.end_hold(id)

    def copy(self) -> "Scheduler":
        """A copy of the current state, so that `why` can be asked about this moment later."""
        other = copy.copy(self)
        for name in ("landed", "holding", "working", "gating", "_ready"):
            setattr(other, name, copy.copy(getattr(self, name)))
        return other

    def start(self) -> list[str]:
        """Give free jobs to parked nodes that can continue, then to ready nodes, then to early ones."""
        before = set(self.working)
        for id in self._ranked(self.holding):
            if self._has_free_job() and self._idle(id) and not self.unlanded_deps(id):
                self.working.add(id)
        for id in self._ready.clear_of(self.holding, self.aside):
            if not self._has_free_job() or self._gate_is_backed_up():
                break
            self._try_start(id)
        while self._has_free_job() and any(self._try_start(id) for id in self._early_candidates()):
            pass
        return self._ranked(self.working - before)

    def stop(self, id: str) -> None:
        """The node is doing nothing for now. If it still has a hold, it is parked."""
        self.working.discard(id)
        self.gating.discard(id)

    def gate(self, id: str) -> None:
        self.working.discard(id)
        self.gating.add(id)

    def land(self, id: str, commit: str = "") -> None:
        self.landed[id] = commit
        # A person may have given it a new dep while its commit was being published.
        self.holding.pop(id, None)
        self._ready.discard(id)
        for child in self._children[id]:
            self._add_if_ready(child)

    def set_aside(self, id: str) -> None:
        self.aside.add(id)
        self.end_hold(id)

    def end_hold(self, id: str) -> None:
        """End the node's hold, and the holds of the early nodes that depend on it."""
        todo = [id]
        while todo:
            if (id := todo.pop()) in self.holding:
                del self.holding[id]
                todo += self._children[id]

    def widen(self, id: str, paths: Iterable[str]) -> None:
        """Set the paths that a node may write beyond its own.

        Early nodes that now overlap it lose their holds. If it is early itself, or overlaps a node that is
        not early, it loses its own hold instead.
        """
        self.writes[id] = self.graph.writes[id].without(self.graph.hot) | paths
        self._ready.set_writes(id, self.writes[id])
        if id not in self.holding:
            return
        overlapping = [other for other in self.holding if other != id and self._overlap(id, other)]
        if self.unlanded_deps(id) or not all(map(self.unlanded_deps, overlapping)):
            overlapping = [id] if overlapping else []
        for other in overlapping:
            self.end_hold(other)

    def unlanded_deps(self, id: str) -> list[str]:
        return [dep for dep in self.graph.deps[id] if dep not in self.landed]

    def behind(self, ids: Iterable[str]) -> dict[str, str]:
        """The unlanded nodes that cannot land before one of these, each with the node that blocks it."""
        found: dict[str, str] = {}
        todo = [(id, id) for id in ids]
        for id, cause in todo:
            for child in self._children[id]:
                if child not in found and child not in self.landed:
                    found[child] = cause
                    todo.append((child, cause))
        return found

    def why(self, id: str) -> str:
        """Why an idle node is not working: the rest of a sentence that starts with its id."""
        if id not in self.holding and (obstacle := self._obstacle(id)):
            return obstacle
        if id in self.holding and (deps := self.unlanded_deps(id)):
            return f"is parked until {', '.join(deps)} {'lands' if len(deps) == 1 else 'land'}"
        return "can start" if self._has_free_job() else f"waits for a free job (jobs: {self.jobs})"

    def _obstacle(self, id: str) -> str | None:
        """What keeps this node from getting a hold, apart from the lack of a free job."""
        deps = self.unlanded_deps(id)
        if self._gate_is_backed_up():
            return "waits for the queue at the hook to shorten"
        if deps and not self.graph.nodes[id].overlap:
            return f"waits for {deps[0]} to land: overlap is off"
        for other in self.holding:
            if clash := self._overlap(id, other):
                return f"waits for {other}: {clash}"
        if not deps:
            return None
        for dep in deps:
            if dep not in self.holding:
                return f"waits for {dep} to start"
        if sum(1 for other in self.holding if self.unlanded_deps(other)) >= self.jobs:
            return f"waits for {deps[0]} to land: no room to start early (jobs: {self.jobs})"
        for other in self._ready.near(self.writes[id]):
            if other not in self.holding and other not in self.aside and (clash := self._overlap(id, other)):
                return f"waits for {other}: {clash}"
        return None

    def _add_if_ready(self, id: str) -> None:
        # The last of many deps tends to land last, so looking backwards ends soonest.
        if id not in self.landed and all(dep in self.landed for dep in reversed(self.graph.deps[id])):
            self._ready.add(id)

    def _try_start(self, id: str) -> bool:
        if id in self.holding or id in self.aside or not self._idle(id) or self._obstacle(id):
            return False
        self.holding[id] = None
        self.working.add(id)
        return True

    def _early_candidates(self) -> list[str]:
        children = {child for id in self.holding for child in self._children[id]}
        return self._ranked(children.difference(self.landed))

    def _overlap(self, id: str, other: str) -> str | None:
        if not (pair := self.writes[id].meeting(self.writes[other])):
            return None
        return f"both write {pair[0]}" if pair[0] == pair[1] else f"{pair[0]} overlaps {pair[1]}"

    def _idle(self, id: str) -> bool:
        return id not in self.working and id not in self.gating

    def _gate_is_backed_up(self) -> bool:
        """With agents quicker than the hook, starting more would only fill the disk with worktrees."""
        return len(self.gating) >= self.gates + self.jobs

    def _has_free_job(self) -> bool:
        return len(self.working) < self.jobs

    def _ranked(self, ids: Iterable[str]) -> list[str]:
        return sorted(ids, key=self._rank.__getitem__)
