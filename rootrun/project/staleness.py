"""What the branch says about a run: which nodes have landed, and which of those have gone stale."""

import hashlib
from dataclasses import dataclass, field

from rootrun.base.text import one_line
from rootrun.base.writeset import WriteSet
from rootrun.errors import RootrunError
from rootrun.git.branch import Landing
from rootrun.project.project import Project
from rootrun.project.replay_plan import remaining_picks


@dataclass(frozen=True)
class Stale:
    commit: str  # the node's newest commit
    why: str
    reads: list[str]  # the paths among its reads that others have changed


@dataclass(frozen=True)
class BranchState:
    landed: dict[str, Landing]
    stale: dict[str, Stale] = field(default_factory=dict)
    reads: dict[str, str] = field(default_factory=dict)  # for the trailer: a hash of others' changes to them
    to_replay: int = 0  # the commits that an unfinished --onto has left


def read_branch_state(project: Project) -> BranchState:
    graph, landed, tip, base = project.graph, project.landed(), project.tip(), project.base()
    if not tip or not base:
        return BranchState(landed)
    if project.repo.is_cut_short(tip, base):
        cause = f"This clone is too shallow to show all that has landed on {project.branch.name}."
        raise RootrunError(cause, "Run `git fetch --unshallow`.")
    if picks := remaining_picks(project):
        unfinished = {found["Node"] for pick in picks for found in project.branch.trailers(pick.commit)}
        return BranchState({id: landed[id] for id in landed if id not in unfinished}, to_replay=len(picks))
    foreign = project.branch.foreign_changes(tip, base) if any(n.reads for n in graph.nodes.values()) else []
    age = {landing.commit: number for number, landing in enumerate(landed.values())}
    found = BranchState(dict(landed))
    for id in sorted(graph.nodes, key=lambda id: -graph.depth[id]):  # deps first
        changes = [change for change in foreign if WriteSet(graph.nodes[id].reads).covers(change[0])]
        # Commits store this hash, so `changes` must remain a list of pairs of strings.
        found.reads[id] = hashlib.sha256(repr(changes).encode()).hexdigest()[:16] if changes else ""
        if not (landing := landed.get(id)):
            continue
        paths: list[str] = []
        if found.reads[id] != landing.reads:  # with no changes, the paths are back to what the base has
            paths = [path for path, _ in changes] or list(graph.nodes[id].reads)
        # A dep's follow-up counts once it has landed too, so a kill between the two loses nothing.
        redone = [
            d for d in graph.deps[id] if d not in found.landed or age[landed[d].commit] < age[landing.commit]
        ]
        reasons = ["its text was edited"] if landing.spec != graph.nodes[id].spec else []
        for verb, changed in (("reads", paths), ("depends on", redone)):
            if changed:
                reasons.append(f"it {verb} {one_line(', '.join(changed))}, which changed")
        if reasons:
            found.stale[id] = Stale(found.landed.pop(id).commit, "; ".join(reasons), paths)
    return found
