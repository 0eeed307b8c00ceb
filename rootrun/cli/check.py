from dataclasses import asdict
from typing import Annotated, Literal

import typer

from rootrun.base.text import plural
from rootrun.cli.common import AsJson, ConfigFile, GraphFile, Jobs, print_json
from rootrun.graph.advice import mermaid as mermaid_chart
from rootrun.project.check import add_missing_writes, checked
from rootrun.project.project import Project
from rootrun.terminal import advice, say


def check(
    graph: GraphFile,
    jobs: Jobs = None,
    as_json: AsJson = False,
    mermaid: bool = typer.Option(False, "--mermaid", help="Print the graph as a Mermaid chart."),
    fix: bool = typer.Option(False, "--fix", help="Add implied and suggested paths to the file."),
    config: ConfigFile = None,
) -> None:
    project = Project(graph, config, to_run=True)
    if fix:
        added = add_missing_writes(project)
        if not (as_json or mermaid):
            for id, paths in added.items():
                say(f"Added to {id}: {', '.join(paths)}", "green")
            say("" if added else "There is nothing to add.\n")
        project = Project(graph, config, to_run=True)
    planned = project.planned_graph()
    if mermaid:
        typer.echo(mermaid_chart(planned, checked(project, jobs).advice))
    elif as_json:
        found, nodes = checked(project, jobs), {}
        for id, node in planned.nodes.items():
            written = {"writes": planned.writes[id].patterns, "suggested": list(found.suggested[id])}
            evidence = planned.implied[id] | found.suggested[id]
            nodes[id] = {**node.text, **written, "evidence": evidence, **asdict(found.starts[id])}
        advised = asdict(found.advice) | {"same_numbers": found.same_numbers}
        print_json({"branch": project.branch.name, "nodes": nodes, **advised})
    else:
        describe(project, jobs)


def describe(project: Project, jobs: int | None = None) -> None:
    found = checked(project, jobs)
    say(f"The graph is valid: {plural(len(found.starts), 'node')}, landing on {project.branch.name}.", "bold")
    say(f"With up to {plural(found.jobs, 'agent')} and equally long nodes, they would run in these waves:")
    advice.schedule(project.graph, found.starts, found.suggested)
    advice.slowdowns(found.advice)
    advice.same_numbers(found.same_numbers)
    if any(found.suggested.values()):
        say("\n`rootrun check --fix` writes the suggested paths into the graph.")


def schema(
    file: Annotated[Literal["graph", "config"], typer.Argument(metavar="FILE", help="graph or config.")],
) -> None:
    from rootrun.graph.schema import config_schema, graph_schema

    print_json(graph_schema() if file == "graph" else config_schema())
