"""Planning and starting the one replay that serves --onto, revise and drop. drain/replay.py does the rest."""

from dataclasses import replace

from rootrun.base.text import plural
from rootrun.errors import Undecided
from rootrun.events import Carrying, Notice
from rootrun.git.copies import Copies
from rootrun.project.picks import dropped_nodes, picks_of
from rootrun.project.project import Project
from rootrun.project.staleness import BranchState, rewritable


def plan_replay(project: Project, branch: BranchState, new_base: str | None) -> Carrying | None:
    """None if nothing has been asked for beyond what the stored plan does already."""
    repo, state, tip, base = project.repo, project.log.state, str(branch.tip), str(project.base())
    dropped = dropped_nodes(project.graph, state).keys() - branch.questions.keys()

    if new_base:
        own = repo.own_commits(tip, base, new_base, state.onto or base)
        onto, picks = new_base, [*picks_of(project, own, branch.commits), *branch.picks]
        merged = Copies(project.branch, project.config.merge).find([p.commit for p in picks], new_base)
        picks = [
            pick for pick in picks if pick.commit not in merged and not repo.contains(new_base, pick.commit)
        ]
    else:
        onto, picks = tip, branch.picks
        revised = {stale.commit for id, stale in branch.stale.items() if _replaces(project, branch, id)}
        if revised or dropped & branch.commits.keys():
            line = list(rewritable(project, branch).picks.values())
            changing = [
                p for p in line if p.is_dropped(dropped) or (p.commit in revised and p.node in branch.stale)
            ]
            if changing:
                onto, picks = repo.parent(changing[0].commit), [*line[line.index(changing[0]) :], *picks]
    present = branch.commits.keys() | branch.replaying | dropped
    restored = [
        commit
        for commit, ids in state.removed.items()
        if present.isdisjoint(ids) and project.graph.nodes.keys() >= set(ids) and commit in repo.objects
    ]
    removed = {pick.commit: sorted(pick.nodes) for pick in picks if pick.is_dropped(dropped)}
    if onto == tip and not (removed or restored):
        return None
    commits = [pick.commit for pick in picks if pick.commit not in removed] + restored
    return Carrying(onto, commits, in_place=not new_base, removed=removed)


def start_replay(project: Project, plan: Carrying, branch: BranchState) -> None:
    """In this order, a kill at any point leaves either the old branch or a replay that can continue."""
    log, tip, text, backup = project.log, str(branch.tip), [], ""
    project.branch.refuse_if_checked_out()
    if plan.removed:
        nodes = dict.fromkeys(id for ids in plan.removed.values() for id in ids)
        text.append(f"Taking {', '.join(nodes)} off the branch.")
    if plan.commits:
        text.append(f"Replaying {plural(len(plan.commits), 'commit')} onto {plan.onto[:10]}.")
    elif not plan.in_place:
        text.append(f"The branch moves to {plan.onto[:10]}, and has no commit to replay.")
    if plan.onto != tip:
        project.repo.set_ref(backup := project.new_backup(), tip)
        text.append(f"The old branch is kept as {backup}")
    # A half-replayed tip is nothing to go back to, so an unfinished replay keeps its first backup.
    log.append(plan if branch.picks and log.state.backup else replace(plan, backup=backup))
    if not project.branch.move(tip, plan.onto, "replay"):
        raise Undecided(f"Someone has just moved {project.branch.name}.", "Run the same command again.")
    log.append(Notice(" ".join(text)))


def _replaces(project: Project, branch: BranchState, id: str) -> bool:
    """A node that is stale for another reason too gets its revision in the follow-up that it needs anyway."""
    record = project.log.state.nodes[id]
    in_place = any(not revision.follow_up for revision in record.revisions)
    return in_place and bool(record.landed) and branch.stale[id].revised and not branch.commits[id].inside
