"""`report --html`: the page with a run's data inside it."""

import json
import time
from collections.abc import Callable

from rootrun.agents.transcripts import every_conversation
from rootrun.project.status import read_status
from rootrun.web import views
from rootrun.web.commits import commit_detail, commits
from rootrun.web.detail import detail
from rootrun.web.document import document
from rootrun.web.runs import OpenRun

ROOM_BYTES = 8_000_000  # for the nodes' details, the commits and the transcripts
DIFF_LINES = 2000  # of each diff


def export(run: OpenRun) -> str:
    """Space goes to escalated nodes first, and to transcripts last. The page says what is left out."""
    status, room = read_status(run.project), ROOM_BYTES
    data: views.Json = {
        "written": time.time(),
        "overview": views.overview(run),
        "timeline": views.timeline(run),
        "council": views.council(run),
        "report": views.report(run),
        "commits": {"commits": (listed := commits(run, status))},
    }
    ids = sorted(status.nodes, key=lambda id: status.nodes[id].state != "escalated")
    hashes = [found["commit"] for found in listed]
    parts: dict[str, tuple[list[str], Callable[[str], views.Json]]] = {
        "node": (ids, lambda id: detail(run, status, id, DIFF_LINES) | {"worktree": None}),
        "commit": (hashes, lambda commit: commit_detail(run, status, commit, DIFF_LINES)),
        "transcript": (
            ids,
            lambda id: {"conversations": every_conversation(run.project.log.transcripts(id))},
        ),
    }
    for part, (keys, read) in parts.items():
        data[part] = {}
        for key in keys:
            if (size := len(json.dumps(found := read(key)).replace("<", "\\u003c"))) <= room:
                data[part][key], room = found, room - size
    return document(data)
