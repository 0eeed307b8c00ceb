import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from rootrun.cli.common import AsJson, ConfigFile, GraphFile, Jobs

if TYPE_CHECKING:
    from rootrun.project.project import Project


def check(
    graph: GraphFile,
    jobs: Jobs = None,
    as_json: AsJson = False,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print the graph as a Mermaid chart.")] = False,
    fix: Annotated[
        bool, typer.Option("--fix", help="Write implied and suggested paths into the file.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Validate a graph, and show its schedule and what holds it back. No model is called."""
    from rootrun.graph import advice
    from rootrun.project.check import add_missing_writes, checked
    from rootrun.project.project import Project
    from rootrun.terminal import say

    project = Project(graph, config, to_run=True)
    if fix:
        added = add_missing_writes(project)
        if not (as_json or mermaid):
            for id, paths in added.items():
                say(f"Added to {id}: {', '.join(paths)}", "green")
            say("" if added else "There is nothing to add.\n")
        project = Project(graph, config, to_run=True)
    if mermaid:
        typer.echo(advice.mermaid(project.graph, checked(project, jobs).advice))
    elif as_json:
        found, nodes = checked(project, jobs), {}
        for id, node in project.graph.nodes.items():
            written = {"writes": project.graph.writes[id].patterns, "suggested": list(found.suggested[id])}
            evidence = project.graph.implied[id] | found.suggested[id]
            nodes[id] = {**node.text, **written, "evidence": evidence, **asdict(found.starts[id])}
        whole = {"branch": project.branch.name, "nodes": nodes, **asdict(found.advice)}
        typer.echo(json.dumps(whole, indent=2))
    else:
        describe(project, jobs)


def describe(project: "Project", jobs: int | None = None) -> None:
    from rootrun.base.text import plural
    from rootrun.project.check import checked
    from rootrun.terminal import advice, say

    found = checked(project, jobs)
    say(f"The graph is valid: {plural(len(found.starts), 'node')}, landing on {project.branch.name}.", "bold")
    say(f"With {plural(found.jobs, 'job')}, if all nodes take equally long:")
    advice.schedule(project.graph, found.starts, found.suggested)
    advice.counsel(found.advice)
    if any(found.suggested.values()):
        say("\n`rootrun check --fix` writes the suggested paths into the graph.")
