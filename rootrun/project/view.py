"""The one view of a run. The drain loop, `status`, the terminal and the page all read it."""

from collections.abc import Callable, Collection

from rootrun import events as ev
from rootrun.config import Limits
from rootrun.graph.nodes import Graph
from rootrun.graph.scheduler import Scheduler
from rootrun.project.picks import dropped_nodes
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
        self.resets = 0
        self._given_up: set[str] = set()
        self.reset(
            branch, [id for id, r in state.nodes.items() if running and (r.busy or r.state == "waiting")]
        )

    @property
    def graph(self) -> Graph:
        return self.scheduler.graph

    @property
    def landed(self) -> dict[str, str]:
        """The commit of each node that has landed and is not stale."""
        return self.scheduler.landed

    def reset(self, branch: BranchState, holders: Collection[str]) -> None:
        """Start again from a new reading of the branch. Only the `holders` keep their holds."""
        self.resets += 1
        self.tip, self.stale, self.reads, self.questions = (
            branch.tip,
            branch.stale,
            branch.reads,
            branch.questions,
        )
        self.picks = list(branch.picks)
        self.commits = {id: landing.commit for id, landing in branch.commits.items()}
        landed = {id: landing.commit for id, landing in branch.landed.items()}
        self.scheduler = Scheduler(self._graph(), self._limits.jobs, landed, self._limits.gates)
        self._follow_records()
        for id in holders:
            if id in self.graph.nodes and id not in landed and id not in self.scheduler.aside:
                self.scheduler.holding[id] = None
            if self.state.nodes[id].state == "gating":
                self.scheduler.gate(id)
            elif self.state.nodes[id].busy:
                self.scheduler.working.add(id)

    def shows(self, branch: BranchState) -> bool:
        """Whether a new reading of the branch says what this view says already."""
        landed = {id: landing.commit for id, landing in branch.landed.items()}
        same_nodes = self.landed == landed and self.stale.keys() - landed.keys() == set(branch.stale)
        same_commits = (self.tip, self.picks, self.reads) == (branch.tip, branch.picks, branch.reads)
        return same_nodes and same_commits and self.questions == branch.questions

    def apply(self, event: ev.Event) -> None:
        """Follow an event that `state` already includes."""
        if self._graph() is not self.graph:
            self.scheduler.set_graph(self._graph())
            self._follow_records()
        if not isinstance(event, ev.NodeEvent) or event.node not in self.graph.nodes:
            return
        match event:
            case ev.Entered(state="gating"):
                self.scheduler.gate(event.node)
            case ev.Landed():
                self.commits[event.node] = event.commit
                if event.node in self.landed:
                    self.landed[event.node] = event.commit
                else:
                    self.scheduler.land(event.node, event.commit)
            case ev.Lifted():
                self.landed.pop(event.node, None)
            case ev.Dropped() | ev.Restored() | ev.Resolved():
                self._follow_records()
            case ev.Began() if self.dropped:
                self._follow_records()
            case ev.Began() | ev.Ruled() | ev.Widened() | ev.Escalated() | ev.Approved():
                self._follow_record(event.node)

    def unlanded_ancestors(self, id: str) -> list[str]:
        ancestors = self.graph.ancestors(id) if self.scheduler.unlanded_deps(id) else []
        return [ancestor for ancestor in ancestors if ancestor not in self.landed]

    def is_wanted(self, id: str) -> bool:
        """Whether this drain is to work on an unlanded node, unless the node needs a person."""
        left = id in self.graph.left and id not in self.stale
        stopped = id in self.dropped or id in self.questions or id in self._given_up
        return id in self.selected and not left and not stopped

    def give_up(self, id: str) -> None:
        """Leave the node to the next drain."""
        self._given_up.add(id)
        self._follow_record(id)

    def _follow_records(self) -> None:
        only = self.state.drain.only if self.running and self.state.drain else None
        self.selected = self.graph.with_deps(only) if only else set(self.graph.nodes)
        self.dropped = dropped_nodes(self.graph, self.state)
        for id in self.graph.nodes.keys() - self.landed.keys():
            if id in self.state.nodes or id in self.scheduler.aside or not self.is_wanted(id):
                self._follow_record(id)

    def _follow_record(self, id: str) -> None:
        record = self.state.nodes[id]
        self.scheduler.widen(id, record.attempt.widened)
        if record.escalation or record.skipped or not self.is_wanted(id):
            self.scheduler.set_aside(id)
        else:
            self.scheduler.aside.discard(id)


def read_view(project: Project, running: bool) -> RunView:
    project.log.refresh()
    state = project.log.state
    limits = project.config.limits.overridden(state.drain.jobs if state.drain else None, None)
    return RunView(lambda: project.graph, state, read_branch_state(project), limits, running)
