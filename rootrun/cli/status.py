import json
from dataclasses import asdict

import typer

from rootrun.cli.common import AsJson, ConfigFile, GraphFile


def status(graph: GraphFile, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Show where each node stands, and what needs you."""
    from rootrun.run.project import Project
    from rootrun.run.status import look
    from rootrun.terminal.report import summary

    project = Project(graph, config)
    found = look(project)
    if not as_json:
        return summary(project, found)
    nodes: dict[str, dict[str, object]] = {
        id: {"state": n.state, "commit": n.commit, "reason": n.reason, "worktree": n.worktree}
        | {"spend_usd": n.record.spend, "subscription": n.record.subscribed and asdict(n.record.subscribed)}
        for id, n in found.nodes.items()
    }
    for id, state in found.parents.items():
        blank = dict.fromkeys(("commit", "reason", "worktree"))
        nodes[id] = {"state": state, **blank, "nodes": project.graph.members[id]}
    run = {"branch": project.branch.name, "running": found.running, "spend_usd": project.log.state.spend}
    typer.echo(json.dumps(run | {"nodes": nodes}, indent=2))
