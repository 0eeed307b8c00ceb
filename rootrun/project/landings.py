"""Which nodes' work the branch holds, once a person may have squashed, reworded, edited or reverted it."""

from collections.abc import Container
from dataclasses import dataclass, replace

from rootrun.events import Landed
from rootrun.git.branch import Landing
from rootrun.git.copies import Copies
from rootrun.project.project import Project


@dataclass(frozen=True)
class Question:
    """Only a person can say whether this node's work is still wanted, or is on the branch at all."""

    why: str
    landing: Landing  # what to record if they say that the node is done


def find_landings(
    project: Project, tip: str, base: str, ignore: Container[str]
) -> tuple[dict[str, Landing], dict[str, Question]]:
    """The nodes in `ignore` are known by their trailers alone, because rootrun itself has moved them."""
    landed, lost, state = project.branch.landed(tip, base), {}, project.log.state
    removed = {id for ids in state.removed.values() for id in ids}
    for id, record in state.nodes.items():
        found, logged = landed.get(id), record.last_landed
        if not logged or id in ignore or (found and found.commit == logged.commit and not logged.spec):
            continue
        if not (known := _as_logged(project, logged)):
            continue
        # A follow-up can have the same trailers as the commit before it.
        all_named = found and found.count > len(record.followed)
        if found and all_named and (found.spec, found.reads) == (known.spec, known.reads):
            named = any(t["Node"] == id for t in project.branch.trailers(known.commit))
            landed[id] = replace(found, inside=known.inside and named)
        else:
            lost[id] = known
    copies = Copies(project.branch, project.config.merge)
    # What rootrun has taken off is on the branch again only if the new base has merged it.
    dropped = {id: lost.pop(id) for id in removed & lost.keys()}
    if dropped and state.onto and project.repo.contains(tip, state.onto):
        _find_lost(project, copies, state.onto, base, dropped, landed)
    questions = _find_lost(project, copies, tip, base, lost, landed) if lost else {}
    _find_followed(project, copies, tip, base, landed)
    landed |= {
        id: replace(landed[id], inside=True) for id in landed if _has_grown(project, id, landed[id], tip)
    }
    questions |= _reverted(project, copies, tip, base, landed)
    return landed, {id: found for id, found in questions.items() if not _answered(project, id)}


def _as_logged(project: Project, event: Landed) -> Landing | None:
    if event.commit not in project.repo.objects:
        return None
    if event.spec:
        return Landing(event.commit, event.spec, event.reads, inside=event.inside)
    own = [found for found in project.branch.trailers(event.commit) if found["Node"] == event.node]
    return Landing(event.commit, own[-1]["Spec"], own[-1].get("Reads", "")) if own else None


def _find_lost(
    project: Project,
    copies: Copies,
    tip: str,
    base: str,
    lost: dict[str, Landing],
    landed: dict[str, Landing],
) -> dict[str, Question]:
    """Add to `landed` the nodes whose latest commit the trailers do not show, but whose content is there."""
    repo, ages = project.repo, {commit: age for age, commit in enumerate(project.repo.history(tip, base))}
    holders, questions = _holders(project, copies, tip, base, [known.commit for known in lost.values()]), {}
    for id, known in lost.items():
        older, holder = landed.get(id), holders.get(known.commit)
        if older and holder == older.commit:  # its follow-up was folded into its commit
            landed[id] = replace(older, spec=known.spec, reads=known.reads, inside=known.inside)
        elif holder and not (older and ages.get(holder, len(ages)) > ages[older.commit]):
            inside = known.inside or repo.changed(holder) != repo.changed(known.commit)
            first, age = older.first if older else holder, ages.get(holder, len(ages))
            landed[id] = replace(known, commit=holder, age=age, first=first, inside=inside)
        elif not older and project.log.state.nodes[id].landed:
            # If nobody has touched its files, its commit was simply taken off, and it is built again.
            paths = {path for path in repo.changed(known.commit) if not project.graph.hot.covers(path)}
            for other, changed in copies.others(tip, [known.commit]).items():
                if changed & paths and not project.branch.trailers(other):
                    why = f"Its commit {known.commit[:10]} has left the branch. Commit {other[:10]} changes "
                    why += "the same files in another way, so rootrun cannot tell whether the node is done."
                    questions[id] = Question(why, replace(known, commit=other))
    return questions


def _find_followed(project: Project, copies: Copies, tip: str, base: str, landed: dict[str, Landing]) -> None:
    """Add what the trailers no longer show of the commits that came before a node's follow-ups."""
    repo, records = project.repo, project.log.state.nodes
    ids = [id for id in landed if 0 < len(records[id].followed) >= landed[id].count]
    old = [event.commit for id in ids for event in records[id].followed if event.commit in repo.objects]
    if not (holders := _holders(project, copies, tip, base, old)):
        return
    ages = {commit: age for age, commit in enumerate(repo.history(tip, base))}
    for id in ids:
        unnamed = {
            holder: event.inside or not set(repo.changed(holder)) <= set(repo.changed(event.commit))
            for event in records[id].followed
            if (holder := holders.get(event.commit)) and holder != landed[id].commit
            if all(found["Node"] != id for found in project.branch.trailers(holder))
        }
        dated = holders.get(records[id].only_revised_since or "")
        landed[id] = replace(
            landed[id], unnamed=unnamed, age=ages.get(dated, len(ages)) if dated else landed[id].age
        )


def _has_grown(project: Project, id: str, landing: Landing, tip: str) -> bool:
    """Whether a person has squashed other files into the node's commit, and kept its trailers."""
    repo, records = project.repo, project.log.state.nodes
    logged = records[id].landed
    if not logged or logged.commit == landing.commit or logged.commit not in repo.objects:
        return False
    named = [
        records[name] for name in {id, *(found["Node"] for found in project.branch.trailers(landing.commit))}
    ]
    events = (event for record in named for event in (*record.followed, record.last_landed) if event)
    known = {path for event in events if event.commit in repo.objects for path in repo.changed(event.commit)}
    return not known.issuperset(repo.changed(landing.commit)) and not repo.contains(tip, logged.commit)


def _holders(project: Project, copies: Copies, tip: str, base: str, commits: list[str]) -> dict[str, str]:
    repo, onto = project.repo, project.log.state.onto or base
    holders = {commit: commit for commit in commits if repo.contains(tip, commit)}
    searched = set(holders)
    for commit in (commit for commit in reversed(commits) if commit not in searched):
        # A squash also holds the commits that came after this one, and the reflog knows which those were.
        head = next((old for old in project.branch.earlier_tips() if repo.contains(old, commit)), commit)
        old = repo.own_commits(head, tip, base, onto)
        holders = copies.find(old if commit in old else [commit], tip) | holders
        searched.update(old)
    return holders


def _reverted(
    project: Project, copies: Copies, tip: str, base: str, landed: dict[str, Landing]
) -> dict[str, Question]:
    """What happened to a node's work after it was merged into a new base is not the run's concern."""
    repo, questions = project.repo, {}
    nodes = {landing.commit: id for id, landing in landed.items() if not landing.inside}
    later: list[str] = []
    for commit in reversed(repo.own_commits(tip, base, project.log.state.onto or base)):
        if commit not in nodes:
            later += [] if project.branch.trailers(commit) else [commit]
            continue
        for place, other in enumerate(later):
            if not copies.reverts(other, commit):
                continue
            if any(copies.holds(c, commit) for c in later[:place]):
                # A person's commit has brought it back, so taking the node's own off would not remove it.
                landed[nodes[commit]] = replace(landed[nodes[commit]], inside=True)
            else:
                why = f"Its commit {commit[:10]} was reverted by {other[:10]}."
                questions[nodes[commit]] = Question(why, landed[nodes[commit]])
    return questions


def _answered(project: Project, id: str) -> bool:
    record = project.log.state.nodes[id]
    return bool(record.revisions or record.follows)
