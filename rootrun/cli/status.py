from rootrun.cli.common import AsJson, ConfigFile, GraphFile, NodeId, print_json
from rootrun.project.project import Project
from rootrun.project.status import read_status, status_json
from rootrun.terminal.status import detail, summary


def status(graph: GraphFile, as_json: AsJson = False, config: ConfigFile = None) -> None:
    project = Project(graph, config)
    found = read_status(project)
    if not as_json:
        return summary(project, found)
    print_json(status_json(project, found))


def show(graph: GraphFile, node: NodeId, config: ConfigFile = None) -> None:
    project = Project(graph, config)
    detail(project, node, read_status(project).nodes[project.known(node)])
