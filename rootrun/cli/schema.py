import json
from typing import Annotated, Literal

import typer


def schema(file: Annotated[Literal["graph", "config"], typer.Argument(metavar="graph|config")]) -> None:
    """Print the JSON Schema of a graph or of rootrun.yaml."""
    from rootrun.graph.schema import config_schema, graph_schema

    typer.echo(json.dumps(graph_schema() if file == "graph" else config_schema(), indent=2))
