from functools import partial
from pathlib import Path

import typer

from rootrun.app.try_gate import node_of_worktree, try_gate
from rootrun.cli.common import ConfigFile
from rootrun.cli.signals import until_signal
from rootrun.errors import RootrunError, Undecided
from rootrun.project.node_names import find_node
from rootrun.project.project import Project
from rootrun.terminal import say_output


def gate(
    graph: Path | None = typer.Argument(None, metavar="GRAPH", help="Not needed inside the node's worktree."),
    node: str | None = typer.Argument(None, metavar="NODE", help="The node's id."),
    config: ConfigFile = None,
) -> None:
    if not graph:
        project, id = node_of_worktree(Path.cwd())
    elif node:
        id = find_node(project := Project(graph, config), node)
    else:
        raise RootrunError("The node is missing.", "Run `rootrun gate GRAPH NODE`.")
    green, said = until_signal(partial(try_gate, project, id))
    say_output(said)
    raise typer.Exit(0 if green else Undecided.exit_code)
