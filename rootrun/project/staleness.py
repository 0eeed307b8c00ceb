"""What git says of a run: which nodes have landed, which are stale, and what is yet to be carried."""

import hashlib
from dataclasses import dataclass, field

from rootrun.base.text import one_line
from rootrun.base.writeset import WriteSet
from rootrun.errors import RootrunError
from rootrun.git.branch import Landing
from rootrun.project.project import Project


@dataclass(frozen=True)
class Stale:
    commit: str  # the node's newest
    why: str
    reads: list[str]  # the paths among its reads that others have changed


@dataclass(frozen=True)
class BranchState:
    landed: dict[str, Landing]
    stale: dict[str, Stale] = field(default_factory=dict)
    reads: dict[str, str] = field(default_factory=dict)  # for the trailer: what others have made of them


def read_branch_state(project: Project) -> BranchState:
    graph, landed, tip, base = project.graph, project.landed(), project.tip(), project.base()
    if not tip or not base:
        return BranchState(landed)
    if project.repo.is_cut_short(tip, base):
        cause = f"This clone is too shallow to show all that has landed on {project.branch.name}."
        raise RootrunError(cause, "Run `git fetch --unshallow`.")
    if waiting := to_carry(project):
        unfinished = {found["Node"] for commit in waiting for found in project.branch.trailers(commit)}
        return BranchState({id: landing for id, landing in landed.items() if id not in unfinished})
    foreign = project.branch.foreign_changes(tip, base) if any(n.reads for n in graph.nodes.values()) else []
    age = {landing.commit: number for number, landing in enumerate(landed.values())}
    found = BranchState(dict(landed))
    for id in sorted(graph.nodes, key=lambda id: -graph.depth[id]):  # deps first
        changes = [change for change in foreign if WriteSet(graph.nodes[id].reads).covers(change[0])]
        found.reads[id] = hashlib.sha256(repr(changes).encode()).hexdigest()[:16] if changes else ""
        if not (landing := landed.get(id)):
            continue
        paths = [path for path, _ in changes] or list(
            graph.nodes[id].reads
        )  # or they are as at the base again
        paths *= found.reads[id] != landing.reads
        # A dep's follow-up counts once it has landed too, so a kill between the two loses nothing.
        redone = [
            d for d in graph.deps[id] if d not in found.landed or age[landed[d].commit] < age[landing.commit]
        ]
        reasons = ["its text was edited"] * (landing.spec != graph.nodes[id].spec)
        reasons += [f"it reads {one_line(', '.join(paths))}, which changed"] * bool(paths)
        reasons += [f"it depends on {one_line(', '.join(redone))}, which changed"] * bool(redone)
        if reasons:
            found.stale[id] = Stale(found.landed.pop(id).commit, "; ".join(reasons), paths)
    return found


def to_carry(project: Project) -> list[str]:
    """The old branch's commits that the new one lacks, oldest first."""
    carrying, tip = project.log.state.carrying, project.tip()
    if not carrying or not carrying.commits or not tip:
        return []
    return project.branch.absent(carrying.commits, project.repo.own_commits(tip, carrying.onto))
