import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

from rootrun.app.report import measure
from rootrun.cli.common import AsJson, ConfigFile, GraphFile, can_ask, print_json
from rootrun.errors import RootrunError
from rootrun.forge.description import describe_run
from rootrun.project.lessons import new_lessons
from rootrun.project.project import Project
from rootrun.project.status import read_status
from rootrun.terminal import report as shown
from rootrun.terminal import say

_OTHER = "A run to compare with: a graph, a saved `report --json`, or `previous` for the one before --fresh."


def report(
    graph: GraphFile,
    other: str | None = typer.Argument(None, metavar="OTHER", help=_OTHER),
    markdown: bool = typer.Option(False, "--markdown", help="Print Markdown, for a pull request."),
    as_json: AsJson = False,
    html: bool = typer.Option(False, "--html", help="Write the browser page as one file."),
    output: Path | None = typer.Option(None, "-o", "--output", metavar="FILE", help="The file for --html."),
    config: ConfigFile = None,
) -> None:
    if html and other and other.endswith(".html"):  # as in `--html out.html`
        output, other = Path(other), None
    if html and (other or markdown or as_json):
        raise RootrunError("--html shows one run, in one format.", "Leave out OTHER, --markdown and --json.")
    if html:
        return _write_page(graph, config, output)
    if output:
        raise RootrunError("--output needs --html.", "Redirect any other format with `>`.")
    project = Project(graph, config)
    this = measure(project)
    that = _other(project, other) if other else None
    if as_json:
        return print_json(this | ({"other": that} if that else {}))
    tables = shown.comparison(this, that, other) if that and other else shown.tables(this)
    if markdown and not other:
        with suppress(RootrunError):  # the plan is read only for a run, and a report does without it
            project = Project(graph, config, to_run=True)
        say(f"{describe_run(project, read_status(project))}\n", wrap=False)
    say(shown.as_markdown(tables) if markdown else shown.as_text(tables), wrap=False)


def _write_page(graph: Path, config: Path | None, output: Path | None) -> None:
    from rootrun.web.export import export
    from rootrun.web.runs import OpenRun

    run = OpenRun(Path.cwd(), graph, config)
    output = output or Path(f"{run.project.folder.name}.report.html")
    page = export(run)
    try:
        output.write_text(page, "utf-8")
    except OSError as error:
        hint = f"Create the folder {output.parent}" if not output.parent.exists() else "Check its permissions"
        raise RootrunError(
            f"Cannot write {output}: {error.strerror}.", f"{hint}, or give -o another file."
        ) from None
    say(f"Wrote {output}")


def _other(project: Project, name: str) -> dict[str, Any]:
    if name == "previous":
        if not (earlier := sorted(project.folder.parent.glob(f"{project.folder.name}.*"))):
            hint = "There is one only after `drain --fresh`, which keeps the run that it replaces."
            raise RootrunError("This graph has no previous run.", hint)
        return measure(project, earlier[-1])
    with suppress(ValueError, OSError):  # then it is a graph, and is judged as one
        if isinstance(saved := json.loads(Path(name).read_bytes()), dict) and "harnesses" in saved:
            return saved
    return measure(Project(Path(name), project.config_path))


def lessons(
    graph: GraphFile,
    apply: bool = typer.Option(False, "--apply", help="Add them without asking."),
    config: ConfigFile = None,
) -> None:
    project = Project(graph, config)
    name, lines = project.config.lessons, new_lessons(project)
    if not lines:
        return say("This run has no new lessons.")
    say(f"To add to {name}, which every later prompt includes:", "bold")
    say("\n".join(f"+{line}" for line in lines), "green")
    if not (apply or (can_ask() and typer.confirm("Add them?"))):
        return say(f"Add them with: {project.command('lessons', flags='--apply')}")
    (file := project.repo.root / name).parent.mkdir(parents=True, exist_ok=True)
    old = file.read_bytes() if file.exists() else b"# Lessons of earlier runs\n\n"
    end = b"\r\n" if b"\r\n" in old else b"\n"
    added = b"".join(line.encode() + end for line in lines)
    file.write_bytes((old if old.endswith(b"\n") else old + end) + added)
    say("Added. Edit them into lasting rules, and commit the file. Only later drains read it.")
