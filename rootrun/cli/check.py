import json
from dataclasses import asdict

import typer

from rootrun.cli.common import AsJson, ConfigFile, GraphFile, Jobs


def check(graph: GraphFile, jobs: Jobs = None, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Validate a graph and show its schedule. No model is called."""
    from rootrun.graph.preview import preview
    from rootrun.run.project import Project
    from rootrun.terminal import say
    from rootrun.text import plural

    project = Project(graph, config, to_run=True)
    jobs, writes = jobs or project.config.limits.jobs, project.graph.writes
    starts = preview(project.graph, jobs)
    if as_json:
        nodes = {
            id: {**node.text, "writes": writes[id].patterns, "suggested": [], **asdict(starts[id])}
            for id, node in project.graph.nodes.items()
        }
        typer.echo(json.dumps({"branch": project.branch.name, "nodes": nodes}, indent=2))
        return
    say(f"The graph is valid: {plural(len(starts), 'node')}, landing on {project.branch.name}.", "bold")
    say(f"With {plural(jobs, 'job')}, if all nodes take equally long:")
    wave = 0
    for id, start in starts.items():
        if start.wave > wave:
            say(f"\nWave {(wave := start.wave)}", "bold")
        say(f"{id} writes {', '.join(writes[id].patterns)}", indent=2)
        if start.why:
            say(f"{id} {start.why}", "yellow", indent=4)
        if start.beside:
            say(f"starts early, and lands after {', '.join(start.beside)}", "dim", indent=4)
