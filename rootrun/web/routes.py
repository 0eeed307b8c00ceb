"""The HTTP API.

Every handler is async, so all run on one thread, as pygit2 and the log require. A RootrunError that reaches
the application means that the run's state does not allow the request.
"""

import json
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPBearer

from rootrun.agents.transcripts import every_conversation
from rootrun.base.text import masked_diff
from rootrun.errors import RootrunError
from rootrun.project.answers import changed_since_read
from rootrun.project.line_comments import revision_text
from rootrun.project.node_names import find_node_or_parent
from rootrun.project.project import Project
from rootrun.project.requests import (
    AddNode,
    Amend,
    Approve,
    Drop,
    InvalidRequest,
    Resolve,
    Revise,
    Stop,
    submit,
)
from rootrun.project.revision_diff import diff_since_revision, readable_diff
from rootrun.project.run_lock import is_running
from rootrun.project.runs import list_runs as summaries
from rootrun.project.status import read_status
from rootrun.project.status_json import status_json
from rootrun.project.tasks import saved_task
from rootrun.web import views
from rootrun.web.bodies import Answer, Approval, BoundToCommit, Failure, NewNode, Revision, Start, Task
from rootrun.web.children import start_drain
from rootrun.web.commits import commit_detail, commits, known
from rootrun.web.detail import detail
from rootrun.web.diff import MAX_LINES, MAX_LINES_ON_REQUEST, highlighted
from rootrun.web.runs import OpenRun
from rootrun.web.stream import end_of, stream

_EVENT_STREAM = "text/event-stream"
_FAILURES = {
    400: "The body cannot be read",
    401: "The token is missing or wrong",
    403: "The Host or Origin header is not this server's",
    404: "No such run or node",
    409: "The state of the run or node does not allow this",
    413: "The body is too large",
    422: "The request is not valid",
}
router = APIRouter(
    prefix="/api/runs",
    dependencies=[Depends(HTTPBearer(auto_error=False))],  # only for /openapi.json; guard.py checks the token
    responses={code: {"model": Failure, "description": text} for code, text in _FAILURES.items()},
)


def _name(segment: str) -> str:
    """A browser drops `.` and `..` from a path, so it may add a space, with which no real name ends."""
    return unquote(segment).rstrip(" ")


async def _run(request: Request, name: Annotated[str, Path(description="The graph's name.")]) -> OpenRun:
    run: OpenRun = request.app.state.runs.get(_name(name))
    return run


Run = Annotated[OpenRun, Depends(_run)]


async def _node(run: Run, id: Annotated[str, Path(description="The node's id.")]) -> str:
    return run.node(_name(id))


async def _node_or_parent(run: Run, id: Annotated[str, Path(description="A node's or parent's id.")]) -> str:
    return _name(id) if _name(id) in run.project.graph.parents else run.node(_name(id))


async def _locked_project(request: Request, run: Run) -> AsyncIterator[Project]:
    """Allow one change at a time, so that the second request of a double click is refused."""
    if run.problem:
        raise run.problem
    async with request.app.state.changing:
        run.project.log.refresh()
        yield run.project


NodeId = Annotated[str, Depends(_node)]
Lines = Annotated[int, Query(ge=0, le=MAX_LINES_ON_REQUEST, description="The most lines of a diff to give.")]
_HASH = "^[0-9a-f]{40}$"
LockedProject = Annotated[Project, Depends(_locked_project, scope="function")]


@router.get("")
async def list_runs(
    request: Request,
    status: Annotated[bool, Query(description="Answer as `rootrun status --json` does.")] = False,
) -> Response:
    """Each run's `name`, whether it is `running`, and when it was `updated`."""
    runs = request.app.state.runs
    return _json({"runs": list(map(asdict, summaries(runs.repo))) if status else runs.listing()})


@router.post("", status_code=202)
async def do(request: Request, task: Task) -> Response:
    """As `rootrun do`. Returns the run's `name` and its status, once its drain has begun."""
    repo = request.app.state.runs.repo
    async with request.app.state.changing:
        with saved_task(repo, task.text, task.name, task.writes) as file:
            await _start(project := Project(file, cwd=repo.root), Start(budget_usd=task.budget_usd))
    return _json({"name": project.graph.name} | status_json(project, read_status(project)), 202)


@router.get("/{name}/overview")
async def overview(run: Run) -> Response:
    """The status, with dependencies, limits and notices. Pass `last_event` to /events to follow it."""
    last = end_of(run.project.log.path)  # read first, so that the client misses no event
    return _json(views.overview(run) | {"last_event": last})


@router.get("/{name}/timeline")
async def timeline(run: Run) -> Response:
    """Each node's spans as kind, step, start and end, in seconds of draining."""
    return _json(views.timeline(run))


@router.get("/{name}/council")
async def council(run: Run) -> Response:
    """The verdicts, rebuttal and outcome of each time that the council met."""
    return _json(views.council(run))


@router.get("/{name}/report")
async def report(run: Run) -> Response:
    """As `rootrun report --json`, with the `tables` that it prints."""
    return _json(views.report(run))


@router.get("/{name}/commits")
async def list_commits(run: Run) -> Response:
    """The branch's commits, oldest first."""
    return _json({"commits": commits(run, read_status(run.project))})


@router.get("/{name}/commits/{hash}")
async def commit(run: Run, hash: Annotated[str, Path(pattern=_HASH)], lines: Lines = MAX_LINES) -> Response:
    """A commit's message, diff and findings, and what its node's latest revision changed."""
    return _json(commit_detail(run, read_status(run.project), known(run, hash), lines))


@router.get("/{name}/changes")
async def changes(
    run: Run,
    since: Annotated[str, Query(pattern=_HASH)],
    until: Annotated[str, Query(pattern=_HASH)],
    lines: Lines = MAX_LINES,
) -> Response:
    """How one version of a commit, or of a node's `work`, differs from an earlier one."""
    return _json(highlighted(readable_diff(run.project, known(run, until), known(run, since)), lines))


@router.get("/{name}/events", response_class=Response, responses={200: {"content": {_EVENT_STREAM: {}}}})
async def events(
    request: Request,
    run: Run,
    last_event_id: Annotated[str, Header(max_length=100, description="Resume after this event.")] = "",
    follow: Annotated[bool, Query(description="Stay open for new events.")] = True,
) -> Response:
    """The log's events. `reset` means that the log was replaced, and `changed` that other state changed."""
    path, is_open = run.project.log.path, request.app.state.open
    found = stream(path, last_event_id, run.outside_state, lambda: follow and is_open())
    return StreamingResponse(found, media_type=_EVENT_STREAM)


@router.get("/{name}/nodes/{id}")
async def node(run: Run, id: NodeId, lines: Lines = MAX_LINES) -> Response:
    """The node's definition, findings, hook runs and diff, and the `identity` that an answer may carry."""
    return _json(detail(run, read_status(run.project), id, lines))


@router.get("/{name}/nodes/{id}/transcript")
async def transcript(run: Run, id: NodeId) -> Response:
    """The node's conversations with models."""
    return _json({"conversations": every_conversation(run.project.log.transcripts(id))})


@router.post("/{name}/nodes/{id}/resolve")
async def resolve(project: LockedProject, id: NodeId, answer: Answer) -> Response:
    """As `rootrun resolve`. Returns the status."""
    if answer.action != "amend":
        await submit(project, Resolve(id, answer.action, answer.guidance), answer.seen)
    elif answer.guidance.strip():
        raise InvalidRequest("`amend` takes no guidance.", "Leave it out.")
    else:
        await submit(project, Amend(id), answer.seen)
        project = project.reopened()
    return _status(project)


@router.post("/{name}/nodes/{id}/revise")
async def revise(project: LockedProject, id: NodeId, revision: Revision) -> Response:
    """As `rootrun revise`. Returns the status."""
    _refuse_if_replaced(project, id, revision)
    text = revision_text(revision.text.strip(), revision.comments)
    await submit(project, Revise(id, text, revision.follow_up), revision.seen)
    return _status(project)


@router.post("/{name}/nodes/{id}/drop")
async def drop(
    project: LockedProject, id: Annotated[str, Depends(_node_or_parent)], bound: BoundToCommit | None = None
) -> Response:
    """As `rootrun drop`. Returns the status."""
    _refuse_if_replaced(project, id, bound := bound or BoundToCommit())
    await submit(project, Drop(id), bound.seen)
    return _status(project)


def _refuse_if_replaced(project: Project, id: str, bound: BoundToCommit) -> None:
    if bound.commit and read_status(project).nodes[project.known(id)].commit != bound.commit:
        raise changed_since_read(id)


@router.get("/{name}/nodes/{id}/since-revision")
async def since_revision(run: Run, id: NodeId) -> Response:
    """As `rootrun show --since-revision`. Returns the `diff` as text."""
    return _json(
        {"diff": masked_diff(diff_since_revision(run.project, id, read_status(run.project).nodes[id]))}
    )


@router.post("/{name}/nodes/{id}/approve")
async def approve(project: LockedProject, id: NodeId, approval: Approval) -> Response:
    """As `rootrun approve`. Returns the status."""
    await submit(project, Approve(id, approval.fingerprint), approval.seen)
    return _status(project)


@router.post("/{name}/nodes", status_code=201)
async def add(project: LockedProject, node: NewNode) -> Response:
    """Add a node that lands after its deps. Returns the status."""
    await submit(project, AddNode(node))
    return _status(project, 201)


@router.post("/{name}/nodes/{id}/subtasks", status_code=201)
async def add_subtask(project: LockedProject, id: NodeId, node: NewNode) -> Response:
    """Add a node that lands after this one and before its dependants. Returns the status."""
    await submit(project, AddNode(node, id))
    return _status(project, 201)


@router.post("/{name}/drain", status_code=202)
async def start(project: LockedProject, options: Start | None = None) -> Response:
    """Start `rootrun drain`. Returns the status once it has begun, or a 422 if it refuses to start."""
    await _start(project, options or Start())
    return _status(project, 202)


async def _start(project: Project, options: Start) -> None:
    if is_running(project.repo, project.graph.name):
        raise RootrunError(f"A drain of '{project.graph.name}' is running.", "Watch it, or stop it first.")
    values = {"jobs": options.jobs, "budget": options.budget_usd}
    flags = [f"--{flag}={value}" for flag, value in values.items() if value is not None]
    try:
        flags += [f"--only={find_node_or_parent(project, id)}" for id in options.only]
    except RootrunError as unknown:
        raise InvalidRequest(unknown.cause, unknown.hint) from None
    await start_drain(project, *flags, *(["--wait"] if options.wait else []))


@router.delete("/{name}/drain")
async def interrupt(
    request: Request,
    run: Run,
    stay: Annotated[bool, Query(description="Keep the server of `drain --serve` up afterwards.")] = False,
) -> Response:
    """Stop the drain, as Ctrl-C would. Returns the status once its work is saved."""
    if stay:
        request.app.state.ask_to_stay()
    await submit(run.project, Stop())
    return _status(run.project)


@router.get("/{name:path}")  # last, since it also takes a name whose slash is not escaped
async def status(run: Run) -> Response:
    """As `rootrun status --json`. If the graph is unreadable, returns the log's nodes and a `problem`."""
    problem = {"problem": views.error_json(run.problem)} if run.problem else {}
    return _json(status_json(run.project, read_status(run.project)) | problem)


def _status(project: Project, code: int = 200) -> Response:
    return _json(status_json(project, read_status(project)), code)


def _json(value: dict[str, Any], code: int = 200) -> Response:
    """FastAPI's own encoder takes many times as long on a large run, and fails on a lone surrogate."""
    return Response(json.dumps(value, separators=(",", ":")), code, media_type="application/json")
