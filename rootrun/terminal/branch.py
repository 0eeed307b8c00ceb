"""The end of a summary: how the branch differs from what was asked for, and what to do with it."""

from rootrun.base.text import one_line, plural
from rootrun.git.remote import remote_names
from rootrun.project.graph_files import has_lost
from rootrun.project.lessons import new_lessons
from rootrun.project.project import Project
from rootrun.project.remote_copy import unseen_remote_work
from rootrun.project.status import Status
from rootrun.terminal import say


def print_what_is_lacking(project: Project, status: Status) -> None:
    if status.to_replay:
        left = plural(len(status.to_replay), "commit")
        say(f"A replay is not finished. The branch lacks {left} still to replay:", "yellow")
        for pick in status.to_replay:
            subject = one_line(project.repo.message(pick.commit).partition("\n")[0], 72)
            say(f"{pick.commit[:10]}  {', '.join(sorted(pick.nodes)) or '(no node)'}: {subject}", indent=2)
        _print_way_back(project)
    if names := ", ".join(status.to_drop):
        say(f"These are dropped, but are on the branch until the next drain: {names}.", "yellow")
    print_file_changes(project)
    if remote := unseen_remote_work(project):
        say(remote.advice, "yellow")


def print_file_changes(project: Project) -> None:
    if not project.file_differs():
        return
    file = project.graph.path
    if has_lost(project.repo, file, project.graph.name):
        fate = "holds another graph now" if file.exists() else "is gone"
        text = f"The file {file} {fate}. This is the graph as it was drained."
    else:
        text = f"The file {file} differs from the graph that was drained, which is shown here."
        text += " The next drain reads the file."
    say(f"{text} To change a node at any time, use `rootrun revise` or `rootrun drop`.", "yellow")


def _print_way_back(project: Project) -> None:
    repo, state, tip = project.repo, project.log.state, project.branch.tip()
    backup = project.latest_backup() if state.backup is None else state.backup  # older logs do not name it
    if not backup or not (old := repo.ref(backup)):
        return say("To leave a node's commit off the branch, use `rootrun drop`.", indent=2)
    say(f"To give the replay up: git branch -f {project.branch.name} {backup}", indent=2)
    replayed = set(map(repo.message, repo.own_commits(old, tip)))
    since = repo.own_commits(tip, old, state.onto or old)
    if new := [c[:10] for c in since if repo.message(c) not in replayed and not project.branch.trailers(c)]:
        say(f"That would also take off what you have committed since: {', '.join(new)}.", indent=2)


def print_next_steps(project: Project, status: Status) -> None:
    tip, nodes = project.repo.ref(project.branch.ref), project.graph.nodes
    if not tip or not status.having("landed") or status.to_replay or status.to_drop:
        return
    onto, pulls = (
        project.log.state.onto,
        list(map(project.log.state.publication.pull_of, status.having("landed"))),
    )
    if status.done and all(pull and pull.state == "merged" for pull in pulls):
        return say("All of it is merged. `rootrun clean` removes its worktrees.", indent=2)
    base = onto if onto and project.repo.contains(tip, onto) else str(project.base())
    node = next(iter(nodes)) if len(nodes) == 1 else "NODE"
    say(f"Read:   git log --stat {base[:10]}..{project.branch.name}", indent=2)
    say(f'Change: {project.command("revise", node)} "what to change"', indent=2)
    if project.log.state.publication.settings:
        say(f"Sync:   {project.command('sync')}", indent=2)
    elif not any(node.state == "stale" or node.question for node in status.nodes.values()):
        say(f"Merge:  git merge {project.branch.name}", indent=2)
        if remote_names(project.repo):
            say(f"Share:  {project.command('publish')}", indent=2)
    if not status.running and new_lessons(project):
        say(f"Learn:  {project.command('lessons')}", indent=2)
