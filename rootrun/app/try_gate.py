"""`rootrun gate`: running the gate on the worktree of a node that waits for a person."""

from pathlib import Path

from rootrun.errors import RootrunError
from rootrun.git.repo import Repo
from rootrun.landing.gate import Gate
from rootrun.landing.trial import copy_rewrites, has_passed, until_settled, verdict
from rootrun.project.project import Project
from rootrun.project.run_lock import exclusive
from rootrun.project.status import read_status
from rootrun.workspace.local import LocalWorkspace
from rootrun.workspace.pool import Pool, registered
from rootrun.workspace.settings import prepare_workspaces


def node_of_worktree(folder: Path) -> tuple[Project, str]:
    repo = Repo(folder)
    for tree in (tree for tree in registered(repo) if tree.path == repo.root):
        project = Project(Path(tree.label.graph), cwd=repo.git_dir.parent)
        for id in (id for id in project.graph.nodes if project.work_ref(id) == tree.label.holder):
            return project, id
    raise RootrunError("This folder is not a node's worktree.", "Name the node: `rootrun gate GRAPH NODE`.")


async def try_gate(project: Project, id: str) -> tuple[bool, str]:
    """Whether it is green, and what to say. The hook gets a worktree apart, as a drain may be running."""
    repo, node = project.repo, read_status(project).nodes[id]
    tree = Pool(repo, project.graph.name).held_by(project.work_ref(id))
    if node.state != "escalated" or not tree or not tree.label.work:
        hint = "The gate can be run by hand only in the worktree of an escalated node."
        raise RootrunError(f"Node '{id}' has no worktree that waits for you.", hint)
    with exclusive(repo, name := f"{project.graph.name} gate"):
        before, pool, gate = await tree.snapshot(), Pool(repo, name), Gate(repo, project.config)
        try:
            settings = prepare_workspaces(
                repo, project.config, pool, project.branch.tip(), project.branch.name
            )
            workspace = LocalWorkspace(pool.take(name, repo.parent(before)), settings)
            result = await until_settled(lambda work: gate.run(workspace, work, "Try the gate"), before)
            said = await copy_rewrites(repo, before, result.work, workspace, LocalWorkspace(tree, settings))
        finally:
            pool.remove_all()
    return has_passed(result), verdict(result, said)
