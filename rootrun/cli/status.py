from dataclasses import asdict
from pathlib import Path

import typer

from rootrun.cli.common import AsJson, ConfigFile, GraphFile, NodeId, print_json
from rootrun.git.repo import Repo
from rootrun.project.node_names import find_node
from rootrun.project.project import Project
from rootrun.project.revision_diff import diff_since_revision
from rootrun.project.runs import list_runs
from rootrun.project.status import read_status
from rootrun.project.status_json import status_json
from rootrun.terminal import say
from rootrun.terminal.runs import print_runs
from rootrun.terminal.status import detail, print_diff, print_why_stopped, summary


def status(
    graph: Path | None = typer.Argument(None, metavar="GRAPH", help="The graph file, or a run's name."),
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    if not graph:
        runs = list_runs(Repo(Path.cwd()))
        if not as_json:
            return print_runs(runs)
        return print_json({"runs": list(map(asdict, runs))})
    project = Project(graph, config)
    found = read_status(project)
    if not as_json:
        summary(project, found)
        return print_why_stopped(project, found)
    print_json(status_json(project, found))


def show(
    graph: GraphFile,
    node: NodeId,
    config: ConfigFile = None,
    since_revision: bool = typer.Option(False, "--since-revision", help="Show only what a revision changed."),
) -> None:
    project = Project(graph, config)
    found, id = read_status(project), find_node(project, node)
    if not since_revision:
        return detail(project, found, id)
    if diff := diff_since_revision(project, id, found.nodes[id]):
        print_diff(diff)
    else:
        say(f"Nothing in {id} has changed since the revision was asked for.")
