"""`report --html`: the page with a run's data inside it."""

import json
import time

from rootrun.agents.transcripts import conversations
from rootrun.project.status import read_status
from rootrun.web import views
from rootrun.web.detail import detail
from rootrun.web.document import document
from rootrun.web.runs import OpenRun

ROOM_BYTES = 8_000_000  # for the nodes' details and transcripts
DIFF_LINES = 2000  # of each node


def export(run: OpenRun) -> str:
    """Space goes to escalated nodes first and to transcripts last. The page says what is left out."""
    status, room = read_status(run.project), ROOM_BYTES
    data: views.Json = {
        "written": time.time(),
        "overview": views.overview(run),
        "timeline": views.timeline(run),
        "council": views.council(run),
        "report": views.report(run),
    }
    ids = sorted(status.nodes, key=lambda id: status.nodes[id].state != "escalated")
    for part in ("node", "transcript"):
        data[part] = {}
        for id in ids:
            if part == "node":
                found = detail(run, status, id, DIFF_LINES) | {"worktree": None}
            else:
                found = {"conversations": conversations(run.project.log.transcripts(id))}
            if (size := len(json.dumps(found).replace("<", "\\u003c"))) <= room:
                data[part][id], room = found, room - size
    return document(data)
