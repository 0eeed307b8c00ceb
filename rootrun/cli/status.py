import json

import typer

from rootrun.cli.common import AsJson, ConfigFile, GraphFile


def status(graph: GraphFile, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Show where each node stands, and what needs you."""
    from rootrun.project.project import Project
    from rootrun.project.status import read_status, status_json
    from rootrun.terminal.report import summary

    project = Project(graph, config)
    found = read_status(project)
    if not as_json:
        return summary(project, found)
    typer.echo(json.dumps(status_json(project, found), indent=2))
