from typing import Annotated

import typer

from rootrun.cli.common import ConfigFile, GraphFile, NodeId


def approve(
    graph: GraphFile,
    node: NodeId,
    fingerprint: Annotated[
        str | None, typer.Argument(metavar="[FINGERPRINT]", help="Of the diff that you read.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Approve the diff that a node now holds, and no other."""
    import anyio

    from rootrun.project.project import Project
    from rootrun.project.requests import approve
    from rootrun.project.status import read_status
    from rootrun.terminal import say

    project = Project(graph, config)
    approved = anyio.run(approve, project, node, fingerprint)
    then = (
        "The running drain will land it."
        if read_status(project).running
        else f"Continue with: {project.command('drain')}"
    )
    say(f"Approved the diff {approved}. {then}")
