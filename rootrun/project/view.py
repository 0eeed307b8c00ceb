"""The one view of a run. The drain loop, `status`, the terminal and the page all read it."""

from collections.abc import Callable

from rootrun import events as ev
from rootrun.config import Limits
from rootrun.graph.nodes import Graph
from rootrun.graph.scheduler import Scheduler
from rootrun.project.project import Project
from rootrun.project.staleness import BranchState, read_branch_state
from rootrun.record.state import RunState


class RunView:
    """It joins what the branch says with what the log says, and keeps the scheduler in step with both."""

    def __init__(
        self, graph: Callable[[], Graph], state: RunState, branch: BranchState, limits: Limits, running: bool
    ) -> None:
        self._graph, self._limits = graph, limits
        self.state, self.running = state, running
        self.reset(branch)

    @property
    def graph(self) -> Graph:
        return self.scheduler.graph

    @property
    def landed(self) -> dict[str, str]:
        """The commit of each node that has landed and is not stale."""
        return self.scheduler.landed

    def reset(self, branch: BranchState) -> None:
        """A drain reads the branch only at its start and after a replay, so it cannot chase it for ever."""
        self.stale, self.reads, self.to_replay = branch.stale, branch.reads, branch.to_replay
        landed = {id: landing.commit for id, landing in branch.landed.items()}
        self.scheduler = Scheduler(self._graph(), self._limits.jobs, landed, self._limits.gates)
        for id, record in self.state.nodes.items():
            if id in self.graph.nodes and id not in landed:
                self._follow_record(id)
                if self.running and (record.busy or record.state == "waiting"):
                    self.scheduler.holding[id] = None
                    if record.state == "gating":
                        self.scheduler.gate(id)
                    elif record.busy:
                        self.scheduler.working.add(id)

    def apply(self, event: ev.Event) -> None:
        """Follow an event that `state` already includes."""
        if self._graph() is not self.graph:
            self.scheduler.set_graph(self._graph())
        if not isinstance(event, ev.NodeEvent) or event.node not in self.graph.nodes:
            return
        match event:
            case ev.Entered(state="gating"):
                self.scheduler.gate(event.node)
            case ev.Landed():
                self.scheduler.land(event.node, event.commit)
            case ev.Lifted():
                self.landed.pop(event.node, None)
            case ev.Began() | ev.Ruled() | ev.Widened() | ev.Escalated() | ev.Resolved() | ev.Approved():
                self._follow_record(event.node)

    def unlanded_ancestors(self, id: str) -> list[str]:
        ancestors = self.graph.ancestors(id) if self.scheduler.unlanded_deps(id) else []
        return [ancestor for ancestor in ancestors if ancestor not in self.landed]

    def _follow_record(self, id: str) -> None:
        record = self.state.nodes[id]
        self.scheduler.widen(id, record.attempt.widened)
        if record.escalation or record.skipped:
            self.scheduler.set_aside(id)
        else:
            self.scheduler.aside.discard(id)


def read_view(project: Project, running: bool) -> RunView:
    project.log.refresh()
    state = project.log.state
    limits = project.config.limits.overridden(state.drain.jobs if state.drain else None, None)
    return RunView(lambda: project.graph, state, read_branch_state(project), limits, running)
