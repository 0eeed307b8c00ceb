"""Taking in a run as another clone has published it, whether or not this clone has had it before."""

import shlex
from dataclasses import replace

from rootrun import __version__
from rootrun import events as ev
from rootrun.config import Config
from rootrun.errors import RootrunError, Undecided
from rootrun.forge.incoming import ask_again, stop_work
from rootrun.forge.manifest import GRAPH, Manifest, manifest_ref, read_manifest, save_graph
from rootrun.forge.pushes import identity
from rootrun.forge.remote_run import RemoteRun, open_remote
from rootrun.git import walks
from rootrun.git.repo import NOTES, Repo
from rootrun.project.graph_files import fetched_file
from rootrun.project.replay_plan import start_replay
from rootrun.project.staleness import BranchState, read_branch_state

OTHER_CLONES = "(other clones)"  # takes the place of a node id in the log, for what they have spent


async def fetch_graph(repo: Repo, config: Config, name: str, remote_name: str | None) -> None:
    """For a run that this clone knows only by name."""
    async with open_remote(repo, config, remote_name, f"rootrun/{name}") as (remote, _):
        if not (commit := (await remote.fetch(manifest_ref(name))).get(manifest_ref(name))):
            cause = f"There is no graph or run '{name}', here or on {remote.name}."
            raise RootrunError(cause, "Check the name. If it was published to another remote, add --remote.")
    save_graph(repo, name, commit)


def take_graph(run: RemoteRun) -> None:
    """With another text than the other clone's, this one would take that clone's work for stale."""
    repo, graph, commit = run.repo, run.project.graph, str(run.manifest_commit)
    last = repo.ref(manifest_ref(graph.name))
    if last and graph.source != repo.read(last, GRAPH):
        return
    if graph.path == fetched_file(repo, graph.name):
        save_graph(repo, graph.name, commit)
    elif last and repo.read(commit, GRAPH) != graph.source:
        hint = f"Read it with `git show {commit[:12]}:{GRAPH}`, and bring its edits into "
        raise Undecided(
            "Another clone has published an edited graph.", f"{hint}{shlex.quote(str(graph.path))}."
        )


def take_over(run: RemoteRun) -> None:
    """Move the branch to the published tip. What this clone has not published is replayed or made again.

    The manifest is marked as seen last, so after a kill all of this is done again.
    """
    project, repo, manifest = run.project, run.repo, run.manifest
    assert manifest
    project.branch.refuse_if_in_the_way()
    project.branch.refuse_if_checked_out()
    if manifest.tip not in repo.objects:
        raise RootrunError(
            f"{run.remote.name} lacks the run's commits.", "Publish it again where it was made."
        )
    repo.fetch_files(manifest.tip)
    tip = repo.ref(project.branch.ref)
    _refuse_other_run(run, manifest, tip)
    last = repo.ref(manifest_ref(project.graph.name))
    earlier = read_manifest(repo, last) if last and tip and project.log.state.drain else None
    branch = read_branch_state(project) if tip else BranchState({})
    has_moved = not earlier or earlier.tip != manifest.tip
    own = _unpublished(run, manifest, earlier, branch) if tip and has_moved else []
    _log_run(run, manifest, earlier)
    if has_moved:
        if manifest.onto and manifest.onto != project.log.state.onto:
            project.log.append(ev.Carrying(manifest.onto, [pick.commit for pick in branch.picks]))
        if not tip:
            repo.set_ref(project.branch.ref, manifest.tip)
        elif (tip, branch.picks) != (manifest.tip, []):
            start_replay(project, ev.Carrying(manifest.tip, own, in_place=True), branch)
        _log_landings(run, manifest)
    _copy_notes(run, manifest)
    run.see_manifest()
    repo.set_ref(manifest_ref(project.graph.name), str(run.manifest_commit))


def _refuse_other_run(run: RemoteRun, manifest: Manifest, tip: str | None) -> None:
    project, own = run.project, run.project.log.state.publication.settings
    if own and own.run == manifest.settings.run:
        return
    is_its_copy = (
        not own and tip and run.repo.contains(tip, manifest.tip) and project.base() == manifest.start
    )
    if tip and not (is_its_copy or run.repo.contains(manifest.tip, tip)):
        name = project.branch.name
        hint = "Give your graph another `name`. "
        hint += f"To take that run over instead, run `git branch -m {name} old-{name}`, and sync again."
        raise Undecided(f"Another run called '{project.graph.name}' is published on {run.remote.name}.", hint)
    if project.log.state.drain and (own or not tip or project.base() != manifest.start):
        project.log.restart(
            project.folder.with_name(f"{project.folder.name}.{project.new_backup().rpartition('/')[2]}")
        )


def _unpublished(
    run: RemoteRun, manifest: Manifest, earlier: Manifest | None, branch: BranchState
) -> list[str]:
    """This clone's commits that are to go on top: a person's, and those of nodes that the remote lacks."""
    project, repo = run.project, run.repo
    if earlier and branch.tip != manifest.tip and project.branch.was_rewritten_since(earlier.tip):
        cause = f"You have rewritten {project.branch.name}, and another clone has published it meanwhile."
        back = f"git branch -f {project.branch.name} {earlier.tip[:12]}"
        raise Undecided(cause, f"Go back with `{back}`, sync, and make your change again.")
    tips = [manifest.tip, *([earlier.tip] if earlier else [])]
    published = {identity(project, c) for tip in tips for c in walks.with_parents(repo, tip, manifest.start)}
    landed, own = {found.node for found in manifest.landed}, []
    for commit in [*run.own_commits(str(branch.tip)), *(pick.commit for pick in branch.picks)]:
        if run.has_seen(commit) or repo.contains(manifest.tip, commit) or walks.merged_by(repo, commit):
            continue
        nodes = {found["Node"] for found in project.branch.trailers(commit)}
        if identity(project, commit) not in published and nodes.isdisjoint(landed):
            own.append(commit)
    return own


def _log_run(run: RemoteRun, manifest: Manifest, earlier: Manifest | None) -> None:
    project, log, limits = run.project, run.project.log, run.project.config.limits
    if not log.state.drain:  # a run's name and base are known from the start of its last drain
        where = *project.whereabouts(), project.graph.branch or ""
        log.append(
            ev.DrainStarted(
                manifest.start, limits.jobs, limits.budget_usd, {}, __version__, "", {}, {}, *where
            )
        )
        log.append(ev.DrainEnded(0, ""))
    run.remember_settings()
    for added in manifest.added:
        if added.fields["id"] not in project.graph.nodes.keys() - project.graph.left:
            log.append(added)
    for pull in manifest.merged:
        if pull != log.state.publication.pulls.get(pull.number):
            log.append(pull)
    for concluded in manifest.concluded:
        if concluded.source not in log.state.publication.concluded:
            log.append(concluded)
    if (more := round(manifest.spend_usd - log.state.spend, 6)) > 0:
        log.append(ev.Charged(OTHER_CLONES, "", more, "other clones", ""))
    for id in sorted(set(earlier.dropped if earlier else ()) ^ set(manifest.dropped)):
        if log.state.nodes[id].dropped != (id in manifest.dropped):
            log.append(ev.Dropped(id) if id in manifest.dropped else ev.Restored(id))


def _log_landings(run: RemoteRun, manifest: Manifest) -> None:
    project, log, replaced = run.project, run.project.log, []
    for landed in (landed for landed in manifest.landed if landed.commit in run.repo.objects):
        record, has_trailers = log.state.nodes[landed.node], project.branch.trailers(landed.commit)
        # Work in hand on the same commit can go on, unless it was part of the replay that has just ended.
        if record.commit != landed.commit or (record.attempt.carried and not record.landed):
            stop_work(project, landed.node)
            log.append(replace(landed, spec="", reads="") if has_trailers and not landed.inside else landed)
            replaced.append(landed.node)
    ask_again(project, replaced)


def _copy_notes(run: RemoteRun, manifest: Manifest) -> None:
    if notes := run.refs.get(NOTES):
        run.repo.set_ref(ref := f"{run.project.refs}/notes", notes)
        for commit in (landed.commit for landed in manifest.landed):
            if (note := run.repo.note(commit, ref)) and not run.repo.note(commit):
                run.repo.add_note(commit, note)
