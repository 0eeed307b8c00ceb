from rootrun.cli.common import ConfigFile, GraphFile, NodeId


def show(graph: GraphFile, node: NodeId, config: ConfigFile = None) -> None:
    """Show one node's diff, findings, rulings and cost."""
    from rootrun.project.project import Project
    from rootrun.project.status import read_status
    from rootrun.terminal.report import detail

    project = Project(graph, config)
    detail(project, node, read_status(project).nodes[project.known(node)])
