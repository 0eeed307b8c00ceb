"""Telling the log of a node's commit that a kill kept from it, or that a person has put on the branch."""

from rootrun import events as ev
from rootrun.base.text import one_line, slug
from rootrun.git.branch import Landing
from rootrun.project.project import Project
from rootrun.project.staleness import was_given_up


def record_found_commit(project: Project, id: str, landing: Landing) -> None:
    """This ends the node's work in hand, so a revision in it is either asked for again or reported."""
    record = project.log.state.nodes[id]
    lifted, unfinished = record.attempt.carried, not record.landed and record.guidance
    replaces = [found.get("Carried") for found in project.branch.trailers(landing.commit)]
    if unfinished and landing.commit == record.commit and (not lifted or was_given_up(project, id, landing)):
        _keep_abandoned_work(project, id)
    elif unfinished and lifted and (record.due or record.attempt.revised) and lifted.commit not in replaces:
        is_same = landing.commit == lifted.commit  # then `Landed` withdraws what is due as well
        for text in record.guidance if is_same else record.attempt.guidance:
            project.log.append(ev.Revised(id, text, is_same, landing.commit))
    project.log.append(ev.Landed(id, landing.commit, landing.spec, landing.reads, landing.inside))


def _keep_abandoned_work(project: Project, id: str) -> None:
    asked = one_line(project.log.state.nodes[id].guidance[-1], 100)
    project.log.append(ev.Notice(f"The earlier commit of {id} stands, without this change: {asked}"))
    if work := project.repo.ref(project.work_ref(id)):
        project.repo.set_ref(backup := f"{project.new_backup()}-work/{slug(id)}", work)
        project.log.append(ev.Notice(f"The unfinished work is kept as {backup}"))
