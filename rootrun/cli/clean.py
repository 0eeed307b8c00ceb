from pathlib import Path
from typing import Annotated

import typer

from rootrun.cli.common import ConfigFile


def clean(
    graph: Annotated[Path | None, typer.Argument(metavar="[GRAPH]", help="Only this graph's.")] = None,
    config: ConfigFile = None,
) -> None:
    """Remove idle worktrees. Unlanded work, branches and logs stay."""
    from rootrun.base.text import plural
    from rootrun.git.repo import Repo
    from rootrun.project.clean import clean
    from rootrun.project.project import Project
    from rootrun.terminal import say

    cleaned = clean(Repo(Path.cwd()), Project(graph, config).graph.name if graph else None)
    say(f"Removed {plural(cleaned.removed, 'worktree')}.")
    for path in cleaned.kept:
        say(f"Kept {path}: it holds work that has not landed.")
    for name in cleaned.running:
        say(f"Left '{name}' alone: its drain is running.")
