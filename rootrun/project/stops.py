"""Why a run is not moving, and what to do about that. Every front end shows these same words."""

from dataclasses import dataclass

from rootrun.base.text import without_colours
from rootrun.errors import INTERRUPTED
from rootrun.project.project import Project
from rootrun.project.status import Status


@dataclass(frozen=True)
class Stopped:
    cause: str
    hint: str
    command: str  # continues the run
    exit_code: int | None = None  # of the last drain, if an error or a pause ended it


def why_stopped(project: Project, status: Status) -> Stopped | None:
    """None if a drain is running, if none has run, or if a drain would have nothing to do."""
    state, command = project.log.state, project.command("drain")
    if status.running or not state.drain or why_nothing_to_drain(status):
        return None
    usual = "The work is saved, and the next drain continues it."
    if not (ended := state.ended):
        return Stopped("The last drain was killed.", usual, command)
    if ended.exit_code == INTERRUPTED:
        return Stopped("The last drain was stopped.", usual, command)
    if not ended.reason:
        return Stopped(
            "No drain is running, and there is work to do.", "Start a drain to have it done.", command
        )
    hint = ended.hint or "Deal with that, and drain again. The work is saved."  # an older log has none
    return Stopped(without_colours(ended.reason), hint, command, ended.exit_code)


def why_nothing_to_drain(status: Status) -> str:
    escalated = status.having("escalated")
    # A replay stops at a commit whose node needs a person.
    is_held = status.to_replay and status.to_replay[0].node in escalated
    if not is_held and (status.having("pending", "stale") or status.to_replay or status.to_drop):
        return ""
    if escalated:
        return f"A drain can do nothing until you have answered {', '.join(escalated)}."
    return "Every node has landed or is skipped."
