"""The run's commits for review, as JSON."""

import hashlib
from collections import Counter

from rootrun.base.text import one_line
from rootrun.git import trailers, walks
from rootrun.project.decisions import decision, what_comes_back, what_goes_with
from rootrun.project.picks import Pick, picks_of
from rootrun.project.revision_diff import readable_diff
from rootrun.project.status import Status
from rootrun.web.detail import findings, revision
from rootrun.web.diff import MAX_LINES, highlighted
from rootrun.web.runs import OpenRun, Unknown
from rootrun.web.views import Json, sanitized


def commits(run: OpenRun, status: Status) -> list[Json]:
    """Oldest first, with people's own commits, and then those that a replay has yet to put back.

    A commit's `key` stays the same when it is replaced, and its `identity` when it is only replayed.
    """
    project, repo = run.project, run.project.repo
    tip, bases = project.tip(), list(filter(None, [project.base(), project.log.state.onto]))
    landed = project.landed()
    # If the branch is gone, as after a merge, the log still names each node's commit.
    remembered = dict.fromkeys(found.commit for found in landed.values() if found.commit in repo.objects)
    on_branch = picks_of(project, walks.first_parents(repo, tip, *bases) if tip else remembered, landed)
    counts, found = Counter[str](), []
    for place, pick in enumerate([*on_branch, *status.to_replay]):
        subject, identity = _summary(run, pick.commit)
        counts[name := pick.node or subject] += 1
        found.append(
            {
                "key": f"{counts[name]}:{name}",
                "commit": pick.commit,
                "identity": identity,
                "subject": subject,
                "nodes": sorted(pick.nodes & project.graph.nodes.keys()),
                "to_replay": place >= len(on_branch),
            }
        )
    return found


def commit_detail(run: OpenRun, status: Status, commit: str, lines: int = MAX_LINES) -> Json:
    project = run.project
    [pick] = picks_of(project, [commit])
    id = pick.node if _is_latest(run, pick) else None
    return {
        "commit": commit,
        "message": sanitized(trailers.strip(project.repo.message(commit))),
        "diff": highlighted(readable_diff(project, commit), lines),
        "findings": sanitized(findings(run, id, commit)) if id else [],
        "if_dropped": " ".join(
            what_goes_with(project, node) for node in pick.nodes & project.graph.nodes.keys()
        ),
        "revision": revision(run, id, decision(project, id, status.nodes[id]).work, lines) if id else None,
        "if_revised": what_comes_back(project, id) if id else "",
    }


def known(run: OpenRun, commit: str) -> str:
    if not run.project.repo.resolve(f"{commit}^"):
        raise Unknown(
            f"This repository has no commit {commit[:10]} with a parent.", "Git may have removed it."
        )
    return commit


def _is_latest(run: OpenRun, pick: Pick) -> bool:
    return pick.node is not None and run.project.log.state.nodes[pick.node].commit == pick.commit


def _summary(run: OpenRun, commit: str) -> tuple[str, str]:
    """The commit's subject and identity. They are kept, since the list is asked for after every event."""
    if commit not in run.commit_summaries:
        message = trailers.strip(run.project.repo.message(commit))
        words = message.replace(trailers.CARRIED, "").split()
        identity = hashlib.sha256(f"{run.project.repo.fingerprint(commit)}{words}".encode()).hexdigest()[:32]
        run.commit_summaries[commit] = one_line(message.partition("\n")[0]), identity
    return run.commit_summaries[commit]
