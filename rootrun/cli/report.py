import json
from collections.abc import Set
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rootrun.cli.common import AsJson, ConfigFile, GraphFile
from rootrun.errors import RootrunError

if TYPE_CHECKING:
    from rootrun.project.project import Project

_OTHER = "A run to compare with: a graph, a saved `report --json`, or `previous` for the one before --fresh."


def report(
    graph: GraphFile,
    other: Annotated[str | None, typer.Argument(metavar="[OTHER]", help=_OTHER)] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")] = False,
    as_json: AsJson = False,
    html: Annotated[bool, typer.Option("--html", help="Write the browser page as one file.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="For --html; by default NAME.report.html."),
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Measure a run, or compare two."""
    from rootrun.app.report import measure
    from rootrun.project.project import Project
    from rootrun.terminal import measures, say

    if html and other and other.endswith(".html"):  # as in `--html out.html`
        output, other = Path(other), None
    if html and (other or markdown or as_json):
        raise RootrunError("--html shows one run, in one format.", "Leave out OTHER, --markdown and --json.")
    if html:
        return _write_page(graph, config, output)
    if output:
        raise RootrunError("--output goes with --html.", "Redirect any other format with `>`.")
    project = Project(graph, config)
    this = measure(project)
    that = _other(project, other, this.keys()) if other else None
    if as_json:
        return typer.echo(json.dumps(this | ({"other": that} if that else {}), indent=2))
    tables = measures.comparison(this, that, other) if that and other else measures.tables(this)
    say(measures.as_markdown(tables) if markdown else measures.as_text(tables))


def _write_page(graph: Path, config: Path | None, output: Path | None) -> None:
    from rootrun.terminal import say
    from rootrun.web.export import export
    from rootrun.web.runs import OpenRun

    run = OpenRun(Path.cwd(), graph, config)
    output = output or Path(f"{run.project.folder.name}.report.html")
    output.write_text(export(run), "utf-8")
    say(f"Wrote {output}")


def _other(project: "Project", name: str, keys: Set[str]) -> dict[str, Any]:
    from contextlib import suppress

    from rootrun.app.report import measure
    from rootrun.project.project import Project

    if name == "previous":
        if not (earlier := sorted(project.folder.parent.glob(f"{project.folder.name}.*"))):
            raise RootrunError(
                "This graph has no previous run.", "`drain --fresh` keeps the run that it replaces."
            )
        return measure(project, earlier[-1])
    with suppress(ValueError, OSError):  # then it is a graph, and is judged as one
        if isinstance(saved := json.loads(Path(name).read_bytes()), dict) and saved.keys() >= keys:
            return saved
    return measure(Project(Path(name), project.config_path))
