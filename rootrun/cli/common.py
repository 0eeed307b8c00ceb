"""What several commands share."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from rootrun.errors import RootrunError
from rootrun.project.project import Project
from rootrun.project.status import Status


def _node_ids(context: typer.Context) -> list[str]:
    """For shell completion, where an error would only garble the line."""
    try:
        return list(Project(Path(context.params["graph"]), None).graph.nodes)
    except RootrunError:
        return []


GraphFile = Annotated[Path, typer.Argument(metavar="GRAPH", help="The graph file, or a run's name.")]
NodeId = Annotated[
    str, typer.Argument(metavar="NODE", help="The node's id, or its commit.", autocompletion=_node_ids)
]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Use this file, not rootrun.yaml.")
]
Jobs = Annotated[
    int | None, typer.Option("-j", "--jobs", min=1, metavar="N", help="The most nodes with an agent at work.")
]
Budget = Annotated[float | None, typer.Option(min=0, metavar="USD", help="The most to spend, in USD.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def bundled(path: str) -> Path:
    """A file from graphs/ or hooks/: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent.parent
    return (package / "bundled" if (package / "bundled").is_dir() else package.parent) / path


def what_happens_next(project: Project, status: Status) -> str:
    if status.running:
        return "The running drain will act on it."
    return f"Continue with: {project.command('drain')}"


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def confirmed(flag: bool | None, question: str) -> bool:
    """A flag decides. Without one the user is asked, and without a terminal the answer is no."""
    return typer.confirm(question, default=True) if flag is None and can_ask() else bool(flag)


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()
