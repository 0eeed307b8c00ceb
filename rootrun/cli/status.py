import json

import typer

from rootrun.cli.common import AsJson, ConfigFile, GraphFile


def status(graph: GraphFile, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Show where each node stands, and what needs you."""
    from rootrun.run.project import Project
    from rootrun.run.status import look, status_json
    from rootrun.terminal.report import summary

    project = Project(graph, config)
    found = look(project)
    if not as_json:
        return summary(project, found)
    typer.echo(json.dumps(status_json(project, found), indent=2))
