from rootrun.cli.common import ConfigFile, GraphFile, NodeId


def show(graph: GraphFile, node: NodeId, config: ConfigFile = None) -> None:
    """Show one node's diff, findings, rulings and cost."""
    from rootrun.run.project import Project
    from rootrun.run.status import look
    from rootrun.terminal.report import detail

    project = Project(graph, config)
    detail(project, node, look(project).nodes[project.known(node)])
