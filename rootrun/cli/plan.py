import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import anyio
import typer

from rootrun.base.text import one_line
from rootrun.cli.check import describe
from rootrun.cli.common import Budget, ConfigFile, can_ask
from rootrun.errors import RootrunError
from rootrun.git.repo import Repo
from rootrun.planning import request as github
from rootrun.planning.documents import Documents, as_asked, asked_in, new_documents
from rootrun.planning.graphing import read_source, write_graph
from rootrun.planning.planner import Planner
from rootrun.planning.request import read_document
from rootrun.project.project import Project, config_for
from rootrun.terminal import interview, say
from rootrun.terminal.table import spending, usd


def plan(
    words: list[str] = typer.Argument(metavar="REQUEST", help="A sentence, a file, or a GitHub issue."),
    yes: bool = typer.Option(False, "--yes", "-y", help="Ask nothing, and record assumptions instead."),
    revise: Path | None = typer.Option(None, metavar="PLAN", help="Change this plan as the request says."),
    publish: bool = typer.Option(False, "--publish", help="Open the requirements as a GitHub issue."),
    commit: bool | None = typer.Option(None, "--commit/--no-commit", help="Commit the files, or don't."),
    budget: Budget = None,
    config: ConfigFile = None,
) -> None:
    if not yes and not can_ask():
        hint = "Add --yes, and the planner will record its assumptions instead."
        raise RootrunError("`plan` has questions for you, and there is no terminal.", hint)
    with planning(config, budget) as planner:
        root = planner.repo.root
        request = github.read_request(" ".join(words), root)
        if publish and request.url and not revise:
            raise RootrunError(f"The request is already an issue: {request.url}", "Leave --publish out.")
        if revise:
            title, documents = _revise(planner, Documents(revise.absolute()), request.text)
        else:
            title, documents = _first(planner, request.text, yes)
        while not yes and (change := interview.review(documents.plan)):
            title, _ = _revise(planner, documents, change)
    files = [os.path.relpath(path) for path in (documents.requirements, documents.plan, documents.index)]
    say(f"Wrote {files[0]} and {files[1]}, listed in {files[2]}.")
    if commit := commit or (commit is None and not yes and interview.confirm("Commit them?", True)):
        _commit(files, f"Plan: {title}")
    if publish and (yes or interview.confirm(f"Open a GitHub issue with the text of {files[0]}?", False)):
        say(f"Opened {(url := github.publish(root, title, documents.requirements))}")
        with documents.requirements.open("a", encoding="utf-8") as file:
            file.write(f"\nIssue: {url}\n")
        say(f"Added that address to {files[0]}, so that the pull request can close the issue.")
        if commit:
            _commit(files, f"Name the issue of the plan: {title}")
    named = ["--config", str(config)] if config else []
    say(f"Next: {shlex.join(['rootrun', 'graph', files[1], *named])}", "bold")


@contextmanager
def planning(config: Path | None, budget: float | None) -> Iterator[Planner]:
    """Show what the planner does, and say what it spent however the command ends."""
    settings = config_for(repo := Repo(Path.cwd()), config)
    planner = Planner(repo, settings.with_limits(None, budget))
    planner.log.listeners.append(interview.announce)
    try:
        yield planner
    finally:
        if (state := planner.log.state).spend or any(record.subscribed for record in state.nodes.values()):
            say(spending(state, usd(state.spend)), "dim")


def _first(planner: Planner, request: str, yes: bool) -> tuple[str, Documents]:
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
            say(
                f"Your answers are kept. To continue from them: rootrun plan {shlex.quote(str(kept))}",
                "yellow",
            )
        raise
    documents = new_documents(planner.repo.root / planner.config.plans, plan.title)
    documents.write(plan, as_asked(request, answers))
    return one_line(plan.title), documents


def _revise(planner: Planner, documents: Documents, change: str) -> tuple[str, Documents]:
    """Start from the files as they are now, so that the person's own edits are kept."""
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
    """Commit only these files, as the person and through their hook."""
    for command in (["add"], ["commit", "--quiet", "--message", message]):
        if subprocess.run(["git", "--literal-pathspecs", *command, "--", *files]).returncode:
            hint = "Fix what git reports, and commit the plan yourself."
            raise RootrunError("The plan is written, but git did not commit it.", hint)


def graph(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="A plan, or a spec-kit tasks.md.")],
    output: Path | None = typer.Option(None, "-o", "--output", metavar="FILE", help="The graph to write."),
    force: bool = typer.Option(False, "--force", help="Replace the file if it exists."),
    budget: Budget = None,
    config: ConfigFile = None,
) -> None:
    source, target = read_source(plan), output or plan.with_suffix(".yaml")
    if target.exists() and (not force or target.is_dir() or target.samefile(plan)):
        hint = "Name another file with -o, or replace an old graph with --force."
        raise RootrunError(f"{target} exists already.", hint)
    with planning(config, budget) as planner:
        say("Writing the graph.", "bold")
        anyio.run(write_graph, planner, source, target)
    say(f"Wrote {target}, which covers all of: {', '.join(source.items)}.\n")
    describe(project := Project(target, config, to_run=True))
    say(f"\nNext: {project.command('drain')}", "bold")
