from pathlib import Path

import typer

from rootrun.base.text import plural
from rootrun.cli.common import ConfigFile
from rootrun.git.repo import Repo
from rootrun.project.clean import remove_idle_worktrees
from rootrun.project.project import Project
from rootrun.terminal import say


def clean(
    graph: Path | None = typer.Argument(None, metavar="GRAPH", help="Clean only this graph's worktrees."),
    config: ConfigFile = None,
) -> None:
    cleaned = remove_idle_worktrees(Repo(Path.cwd()), Project(graph, config).graph.name if graph else None)
    say(f"Removed {plural(cleaned.removed, 'worktree')}.")
    for path in cleaned.kept:
        say(f"Kept {path}: it holds work that has not landed.")
    for name in cleaned.running:
        say(f"Left '{name}' alone, because its drain is running.")
