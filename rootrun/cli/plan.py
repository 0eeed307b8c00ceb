import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rootrun.cli.common import Budget, ConfigFile, can_ask
from rootrun.errors import RootrunError

if TYPE_CHECKING:
    from rootrun.planning.documents import Documents
    from rootrun.planning.planner import Planner


def plan(
    words: Annotated[
        list[str],
        typer.Argument(metavar="REQUEST", help="A sentence, a file, or a GitHub issue's number or URL."),
    ],
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Ask nothing: record assumptions instead.")
    ] = False,
    revise: Annotated[
        Path | None, typer.Option(metavar="PLAN", help="Change this plan as the request says.")
    ] = None,
    publish: Annotated[
        bool, typer.Option("--publish", help="Open the requirements as a GitHub issue.")
    ] = False,
    commit: Annotated[
        bool | None, typer.Option("--commit/--no-commit", help="Commit the files, or don't.")
    ] = None,
    budget: Budget = None,
    config: ConfigFile = None,
) -> None:
    """Turn a request into requirements and a plan."""
    from rootrun.planning import request as github
    from rootrun.planning.documents import Documents
    from rootrun.terminal import interview, say

    if not yes and not can_ask():
        raise RootrunError(
            "`plan` has questions for you, and there is no terminal.", "Add --yes to record assumptions."
        )
    with planning(config, budget) as planner:
        root = planner.repo.root
        request = github.read_request(" ".join(words), root)
        if publish and request.url and not revise:
            raise RootrunError(f"The request is already an issue: {request.url}", "Leave --publish out.")
        documents = Documents(revise.absolute()) if revise else None
        title, documents = (
            _revise(planner, documents, request.text) if documents else _first(planner, request.text, yes)
        )
        while not yes and (change := interview.review(documents.plan)):
            title, _ = _revise(planner, documents, change)
    files = [os.path.relpath(path) for path in (documents.requirements, documents.plan, documents.index)]
    say(f"Wrote {files[0]} and {files[1]}, listed in {files[2]}.")
    if commit or (commit is None and not yes and interview.confirm("Commit them?", True)):
        _commit(files, f"Plan: {title}")
    if publish and (yes or interview.confirm(f"Open a GitHub issue with the text of {files[0]}?", False)):
        say(f"Opened {github.publish(root, title, documents.requirements)}")
    say(
        f"Next: {shlex.join(['rootrun', 'graph', files[1], *(['--config', str(config)] if config else [])])}",
        "bold",
    )


@contextmanager
def planning(config: Path | None, budget: float | None) -> Iterator["Planner"]:
    """A planner whose activity is shown, and whose spend is told however it ends."""
    from rootrun.git.repo import Repo
    from rootrun.planning.planner import Planner
    from rootrun.project.project import config_for
    from rootrun.terminal import interview, say
    from rootrun.terminal.table import spending, usd

    settings = config_for(repo := Repo(Path.cwd()), config)
    planner = Planner(repo, settings.model_copy(update={"limits": settings.limits.overridden(None, budget)}))
    planner.log.listeners.append(interview.announce)
    try:
        yield planner
    finally:
        if (state := planner.log.state).spend or any(record.subscribed for record in state.nodes.values()):
            say(spending(state, usd(state.spend)), "dim")


def _first(planner: "Planner", request: str, yes: bool) -> tuple[str, "Documents"]:
    import anyio

    from rootrun.base.text import one_line
    from rootrun.planning.documents import as_asked, new_documents
    from rootrun.terminal import interview, say

    say("Reading the code.", "bold")
    survey = anyio.run(planner.survey, request)
    answers, assumed = interview.settle(survey, ask=not yes)
    say("\nWriting the plan.", "bold")
    try:
        plan = anyio.run(planner.plan, request, survey, answers, assumed)
    except BaseException:
        if answers:
            planner.log.folder.mkdir(parents=True, exist_ok=True)
            (kept := planner.log.folder / "request.md").write_text(as_asked(request, answers), "utf-8")
            say(f"Your answers are kept. To go on from them: rootrun plan {shlex.quote(str(kept))}", "yellow")
        raise
    documents = new_documents(planner.repo.root / planner.config.plans, plan.title)
    documents.write(plan, as_asked(request, answers))
    return one_line(plan.title), documents


def _revise(planner: "Planner", documents: "Documents", change: str) -> tuple[str, "Documents"]:
    """From the files as they stand, so that the person's own edits carry over."""
    import anyio

    from rootrun.base.text import one_line
    from rootrun.planning.documents import asked_in
    from rootrun.planning.request import read_document
    from rootrun.terminal import say

    old = read_document(documents.plan)
    requirements = read_document(documents.requirements) if documents.requirements.exists() else ""
    say("Revising the plan.", "bold")
    plan = anyio.run(planner.revise, requirements, old, change)
    planner.log.folder.mkdir(parents=True, exist_ok=True)
    with (kept := planner.log.folder / "before.md").open("a", encoding="utf-8") as file:
        file.write(f"{requirements}\n{old}\n")
    say(f"The earlier text is kept in {kept}", "dim")
    documents.write(plan, asked_in(requirements))
    return one_line(plan.title), documents


def _commit(files: list[str], message: str) -> None:
    """The person's own commit, through their hook, and of these files alone."""
    for command in (["add"], ["commit", "--quiet", "--message", message]):
        if subprocess.run(["git", "--literal-pathspecs", *command, "--", *files]).returncode:
            raise RootrunError(
                "The plan is written, but git did not commit it.", "Mend that, and commit it yourself."
            )
