import json

import typer

from rootrun.cli.common import AsJson, ConfigFile, GraphFile, NodeId, open_project


def status(graph: GraphFile, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Show where each node stands, and what needs you."""
    from rootrun.project.status import read_status, status_json
    from rootrun.terminal.report import summary

    project = open_project(graph, config)
    found = read_status(project)
    if not as_json:
        return summary(project, found)
    typer.echo(json.dumps(status_json(project, found), indent=2))


def show(graph: GraphFile, node: NodeId, config: ConfigFile = None) -> None:
    """Show one node's diff, findings, rulings and cost."""
    from rootrun.project.status import read_status
    from rootrun.terminal.report import detail

    project = open_project(graph, config)
    detail(project, node, read_status(project).nodes[project.known(node)])
