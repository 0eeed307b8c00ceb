import anyio
import pytest

from rootrun.git.gate import Gate
from rootrun.git.repo import Repo
from rootrun.git.worktrees import Pool
from rootrun.paths import WriteSet
from rootrun.workspace.environment import Environment
from rootrun.workspace.local import Fittings, LocalWorkspace
from tests.world import World


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path.resolve())
    yield made
    for drain in made.started:
        drain.terminate()
        drain.wait()


@pytest.fixture
def workspace(world, monkeypatch):
    """A worktree of the world's repository, for use in this process."""
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    repo = Repo(world.repo)
    head = repo.resolve("HEAD")
    fittings = Fittings(Gate(world.root, {}, WriteSet()), {}, (), Environment(repo.root, []), 60)
    made = LocalWorkspace(Pool(repo, "graph").take(None, head), fittings)
    anyio.run(made.move, repo.snapshot(repo.tree(head), head))
    return made
