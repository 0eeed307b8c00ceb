import json
from collections.abc import Set
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rootrun.cli.common import AsJson, ConfigFile, GraphFile
from rootrun.errors import RootrunError

if TYPE_CHECKING:
    from rootrun.run.project import Project

_OTHER = "A run to compare with: a graph, a saved `report --json`, or `previous` for the one before --fresh."


def report(
    graph: GraphFile,
    other: Annotated[str | None, typer.Argument(metavar="[OTHER]", help=_OTHER)] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Measure a run, or compare two."""
    from rootrun.measure import measure
    from rootrun.run.project import Project
    from rootrun.terminal import measures, say

    project = Project(graph, config)
    this = measure(project)
    that = _other(project, other, this.keys()) if other else None
    if as_json:
        return typer.echo(json.dumps(this | ({"other": that} if that else {}), indent=2))
    tables = measures.comparison(this, that, other) if that and other else measures.tables(this)
    say(measures.as_markdown(tables) if markdown else measures.as_text(tables))


def _other(project: "Project", name: str, keys: Set[str]) -> dict[str, Any]:
    from contextlib import suppress

    from rootrun.measure import measure
    from rootrun.run.project import Project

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
