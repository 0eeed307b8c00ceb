"""What the branch says about a run: which nodes have landed, and which of those have gone stale."""

import hashlib
from dataclasses import dataclass, field, replace

from rootrun.base.text import one_line
from rootrun.base.writeset import WriteSet
from rootrun.errors import RootrunError
from rootrun.git.branch import Landing
from rootrun.project.landings import Question, find_landings
from rootrun.project.picks import Pick, Rewritable, dropped_nodes, remaining_picks
from rootrun.project.project import Project
from rootrun.record.state import NodeRecord

EDITED = "its text was edited"
REVISED = "a person asked for a change"


@dataclass(frozen=True)
class Stale:
    commit: str  # the node's newest commit
    why: str
    reads: list[str]  # the paths among its reads that others have changed

    @property
    def revised(self) -> bool:
        """Whether a revision is the only reason. That does not make its dependants stale."""
        return self.why == REVISED


@dataclass(frozen=True)
class BranchState:
    landed: dict[str, Landing]
    stale: dict[str, Stale] = field(default_factory=dict)
    reads: dict[str, str] = field(default_factory=dict)  # for the trailer: a hash of others' changes to them
    picks: list[Pick] = field(default_factory=list)  # the commits that an unfinished replay has left
    commits: dict[str, Landing] = field(default_factory=dict)  # of all nodes on the branch, stale or not
    questions: dict[str, Question] = field(default_factory=dict)
    tip: str | None = None

    @property
    def replaying(self) -> set[str]:
        return {id for pick in self.picks for id in pick.nodes}


def read_branch_state(project: Project) -> BranchState:
    state, tip, base = project.log.state, project.tip(), project.base()
    if not tip or not base:
        return BranchState(project.landed())
    if project.repo.is_cut_short(tip, base):
        cause = f"This clone is too shallow to show all that has landed on {project.branch.name}."
        raise RootrunError(cause, "Run `git fetch --unshallow`.")
    found = BranchState({}, picks=remaining_picks(project), tip=tip)
    replaying, dropped = found.replaying, dropped_nodes(project.graph, state)
    commits, questions = find_landings(project, tip, base, replaying)
    found = replace(found, landed={id: commits[id] for id in commits if id not in replaying}, commits=commits)
    if not found.picks:  # until a replay ends, the branch says little about reads and deps
        _find_stale(project, base, found)
    for id, landing in list(found.landed.items()):
        record = state.nodes[id]
        if found.picks and record.attempt.stale and not record.attempt.follows and not record.landed:
            found.stale[id] = Stale(found.landed.pop(id).commit, record.attempt.stale, [])
        elif found.picks and _was_edited(project, id, landing):
            found.stale[id] = Stale(found.landed.pop(id).commit, EDITED, [])
        elif _is_to_be_revised(project, id, landing):
            found.stale[id] = Stale(found.landed.pop(id).commit, REVISED, [])
    found.questions.update(
        {id: q for id, q in questions.items() if id not in dropped and id not in replaying}
    )
    if to_drop := dropped.keys() & commits.keys():
        line = rewritable(project, found)
        for id in to_drop:
            if why := line.why_not_drop(id, dropped):
                found.questions[id] = Question(f"It was dropped, but it stays because {why}.", commits[id])
    for id in found.questions:
        found.landed.pop(id, None)
        found.stale.pop(id, None)
    return found


def rewritable(project: Project, branch: BranchState) -> Rewritable:
    return Rewritable(project, branch.tip, branch.commits)


def is_following_up(record: NodeRecord, landing: Landing) -> bool:
    """Whether the node has begun a follow-up for a revision, which is not on the branch yet."""
    return record.follows not in ("", landing.follows)


def was_given_up(project: Project, id: str, landing: Landing) -> bool:
    """For a node that no replay has left to do: whether a person has put its old commit back instead."""
    record, onto = project.log.state.nodes[id], project.log.state.onto
    is_back = not record.landed and record.attempt.carried and record.attempt.carried.commit == landing.commit
    return bool(is_back and not (onto and project.repo.contains(onto, landing.commit)))


def _is_to_be_revised(project: Project, id: str, landing: Landing) -> bool:
    record = project.log.state.nodes[id]
    withdrawn = record.due if was_given_up(project, id, landing) else []
    return len(record.revisions) > len(withdrawn) or is_following_up(record, landing)


def _was_edited(project: Project, id: str, landing: Landing) -> bool:
    """A running drain lands the text that it began with, even if a person accepted it after an edit."""
    if id not in project.graph.nodes or id in project.graph.left:
        return False
    spec = project.graph.nodes[id].spec
    return landing.spec != spec and project.log.state.nodes[id].accepted_as != (landing.spec, spec)


def _find_stale(project: Project, base: str, found: BranchState) -> None:
    """Move the stale nodes from `found.landed` to `found.stale`."""
    graph, commits, foreign = project.graph, found.commits, []
    # After --onto, a clone may lack the run's first base, and then nothing can be compared with it.
    if (comparable := base in project.repo.objects) and any(node.reads for node in graph.nodes.values()):
        ours = {commit for landing in commits.values() for commit in (landing.commit, *landing.unnamed)}
        foreign = project.branch.foreign_changes(str(found.tip), base, ours)
    for id in sorted(graph.nodes, key=lambda id: -graph.depth[id]):  # deps first
        changes = [change for change in foreign if WriteSet(graph.nodes[id].reads).covers(change[0])]
        # Commits store this hash, so `changes` must remain a list of pairs of strings.
        found.reads[id] = hashlib.sha256(repr(changes).encode()).hexdigest()[:16] if changes else ""
        if not (landing := commits.get(id)) or id in graph.left:
            continue
        paths: list[str] = []
        if not comparable:
            found.reads[id] = landing.reads
        elif found.reads[id] != landing.reads:  # with no changes, the paths are back to what the base has
            paths = [path for path, _ in changes] or list(graph.nodes[id].reads)
        # A dep's follow-up counts once it has landed too, so a kill between the two loses nothing.
        redone = [d for d in graph.deps[id] if d not in found.landed or commits[d].age < landing.age]
        reasons = [EDITED] if _was_edited(project, id, landing) else []
        pull = project.log.state.publication.pull_of(id)
        for verb, changed in (("reads", paths), ("depends on", redone)):
            if changed and not (pull and pull.state == "merged"):
                reasons.append(f"it {verb} {one_line(', '.join(changed))}, which changed")
        if reasons:
            found.stale[id] = Stale(found.landed.pop(id).commit, "; ".join(reasons), paths)
