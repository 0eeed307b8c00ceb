"""What several commands share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rootrun.errors import RootrunError

if TYPE_CHECKING:
    from rootrun.project.project import Project


def _node_ids(context: typer.Context) -> list[str]:
    """For shell completion, where an error would only garble the line."""
    try:
        return list(open_project(Path(context.params["graph"]), None).graph.nodes)
    except RootrunError:
        return []


GraphFile = Annotated[Path, typer.Argument(metavar="GRAPH", help="The graph file.")]
NodeId = Annotated[str, typer.Argument(metavar="NODE", help="The node's id.", autocompletion=_node_ids)]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Use this in place of rootrun.yaml.")
]
Jobs = Annotated[
    int | None, typer.Option("-j", "--jobs", min=1, metavar="N", help="Nodes at work at once (limits.jobs).")
]
Budget = Annotated[
    float | None, typer.Option(min=0, metavar="USD", help="The ceiling on spend (limits.budget_usd).")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def open_project(graph: Path, config: Path | None, to_run: bool = False) -> "Project":
    from rootrun.project.project import Project

    return Project(graph, config, to_run)


def bundled(path: str) -> Path:
    """A file from graphs/ or hooks/: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent.parent
    return (package / "bundled" if (package / "bundled").is_dir() else package.parent) / path


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()
