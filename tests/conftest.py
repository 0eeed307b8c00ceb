import os

import anyio
import pytest

from rootrun.config import Config
from rootrun.git.repo import Repo
from rootrun.workspace.local import LocalWorkspace
from rootrun.workspace.pool import Pool
from rootrun.workspace.settings import prepare_workspaces
from tests.support.forges.team import forge, gitea, team  # noqa: F401 - fixtures
from tests.support.world import World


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
    pool = Pool(repo, "graph")
    made = LocalWorkspace(
        pool.take("refs/rootrun/test", head), prepare_workspaces(repo, Config(), pool, head)
    )
    anyio.run(made.move, repo.snapshot(repo.tree(head), head))
    return made


@pytest.fixture
def page():
    from tests.support.browser import open_page

    with open_page() as opened:
        yield opened


def pytest_terminal_summary(terminalreporter):
    """Say what was missing, since pytest only counts the skipped tests."""
    reasons = {
        report.longrepr[2].removeprefix("Skipped: ") for report in terminalreporter.stats.get("skipped", ())
    }
    if missing := sorted(reason.removeprefix("needs ") for reason in reasons if reason.startswith("needs ")):
        terminalreporter.write_line(f"Tests were skipped for lack of: {', '.join(missing)}. See .ci/run.")


def pytest_xdist_auto_num_workers(config):
    """Stories spend some of their time waiting for other processes, which one more worker makes use of."""
    return (os.cpu_count() or 1) + (not all("unit" in path for path in config.args))


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("ROOTRUN_TEST_SLOW"):
        pytest.skip("set ROOTRUN_TEST_SLOW=1")
