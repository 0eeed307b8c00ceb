"""Commands that a model leaves running for its turn."""

import re
import sys

import anyio
import pytest

from rootrun.agents.tools import shell
from rootrun.system import sandbox
from tests.support.tools import ASK, SERVE, Tools, confine, is_served

needs_bubblewrap = pytest.mark.skipif(
    sys.platform != "linux" or bool(sandbox.why_unavailable()), reason="needs bubblewrap"
)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(shell, "START_SECONDS", 0.3)


def turn(tool, steps):
    async def call(command, **options):
        return (await tool.call("bash", command=command, **options)).text

    async def take():
        try:
            await steps(call)
        finally:
            await tool.context.close()

    anyio.run(take)


@pytest.mark.parametrize("mode", ["off", pytest.param("auto", marks=needs_bubblewrap)])
def test_a_server_is_reachable_until_the_turn_ends(workspace, mode):
    async def steps(bash):
        assert "It is still running" in await bash(f"{SERVE} &", background=True)
        assert await bash(ASK) == "served\n\n[exit 0]"
        assert is_served(tool.path)

    turn(tool := Tools(confine(workspace, mode, network=False)), steps)
    assert not is_served(tool.path)
    assert (tool.path / ".git").read_text() == f"gitdir: {workspace.tree.git_dir}\n"


def test_a_failure_is_shown_and_a_job_can_be_killed(workspace, monkeypatch):
    async def steps(bash):
        await bash(SERVE, background=True)
        await bash(ASK)
        started = await bash("exec sleep 600", background=True)
        said = await bash(re.search("`(kill .*)`", started)[1])
        while "`exec sleep 600` exited 143" not in said:
            said = await bash("true")
        assert await bash(ASK) == "served\n\n[exit 0]"
        monkeypatch.setattr(shell, "START_SECONDS", 60)
        assert await bash("echo no port; exit 3", background=True) == "no port\n\n[exit 3]"

    turn(Tools(workspace), steps)


@needs_bubblewrap
def test_commands_that_join_a_job_are_as_confined_as_any(workspace, world):
    async def steps(bash):
        await bash("sleep 600", background=True)
        await tool.call("search")
        for path in (".git", world.repo / "README"):
            assert "Read-only file system" in await bash(f"echo x >> '{path}'")
        assert "Stopped after 1 s" in await bash("sleep 600", timeout=1)
        await reader.call("bash", command="sleep 600", background=True)
        assert "Read-only" in (await reader.call("bash", command="touch new")).text
        await reader.context.close()
        assert await bash("touch new $TMPDIR/new") == "[exit 0]"

    reader = Tools(workspace, "researcher")
    turn(tool := Tools(workspace), steps)


def test_the_gate_runs_without_jobs_and_the_model_is_told(workspace):
    async def steps(bash):
        await bash(SERVE, background=True)
        await bash(ASK)
        await workspace.run_tests(workspace.work, "true")
        assert not is_served(tool.path)
        assert "was stopped for the gate" in await bash("true")
        assert "It is still running" in await bash("sleep 600", background=True)

    turn(tool := Tools(workspace), steps)


@needs_bubblewrap
def test_the_shell_recovers_if_a_command_kills_the_jobs_sandbox(workspace):
    async def steps(bash):
        await bash("sleep 600", background=True)
        said = await bash("read -r _ _ _ server _ < /proc/$PPID/stat; kill -9 $server; sleep 600")
        said += await bash("echo alive")
        assert "`sleep 600` exited 137" in said and "alive" in said
        assert "It is still running" in await bash("sleep 600", background=True)

    turn(Tools(workspace), steps)
