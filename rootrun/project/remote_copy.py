"""Commits that someone else has pushed to the run's branch. Only what git has fetched is known."""

from dataclasses import dataclass

from rootrun.base.text import plural
from rootrun.errors import Undecided
from rootrun.git import walks
from rootrun.project.project import Project
from rootrun.project.staleness import read_branch_state


@dataclass(frozen=True)
class RemoteCopy:
    name: str
    tip: str
    is_ahead: bool  # the branch can be fast-forwarded to it
    nodes: list[str]  # those that have landed there but not here
    advice: str

    def refuse_if_diverged(self) -> None:
        if self.nodes and not self.is_ahead:
            raise Undecided(f"A drain would build {', '.join(self.nodes)} a second time.", self.advice)


def once_had(project: Project) -> list[str]:
    """Commits that lead to all that the branch has held, or that `sync` has taken account of."""
    refs = [*project.repo.refs(f"{project.refs}/backup/"), f"{project.refs}/seen"]
    return [*filter(None, map(project.repo.ref, refs)), *project.branch.earlier_tips()]


def unseen_remote_work(project: Project) -> RemoteCopy | None:
    """Commits that the branch once had do not count, since they were dropped or replaced on purpose."""
    repo, branch, tip = project.repo, project.branch, project.repo.ref(project.branch.ref)
    for ref in branch.remote_refs() if tip else ():
        name, remote = ref.removeprefix("refs/remotes/"), str(repo.ref(ref))
        if not tip or repo.contains(tip, remote):
            continue
        if not (new := walks.with_parents(repo, remote, tip, *once_had(project))):
            continue
        state = read_branch_state(project)
        here = {(id, landing.spec) for id, landing in state.commits.items()}
        theirs = ((found["Node"], found["Spec"]) for commit in new for found in branch.trailers(commit))
        nodes = sorted({id for id, spec in theirs if (id, spec) not in here} - state.replaying)
        is_ahead = (
            repo.contains(remote, tip) and new == walks.with_parents(repo, remote, tip) and not state.picks
        )
        advice = f"{name} has {plural(len(new), 'commit')} that {branch.name} lacks. "
        if project.log.state.publication.settings:
            advice += f"Take them in with `{project.command('sync')}`."
        elif is_ahead:
            advice += "The next drain will fast-forward to it."
        else:
            advice += f"Take them with `git rebase --fork-point {name} {branch.name}` or `git cherry-pick`."
        return RemoteCopy(name, remote, is_ahead, nodes, advice)
    return None
