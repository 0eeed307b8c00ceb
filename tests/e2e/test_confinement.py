"""What a model's shell, the hook and setup can reach."""

import os
import socket
import sys

import pytest

from tests.support.loopback import Call, Say
from tests.support.scripts import READY, WIRES, WRITE, in_order, serving
from tests.support.world import AGENTS, node, sandboxed

MOVED = ("CARGO_HOME/registry/x", "CARGO_HOME/credentials.toml", "GOPATH/pkg/x", "GNUPGHOME/key")


@pytest.fixture(autouse=True)
def one_node(world):
    world.graph(node("a"))


def attempts(**commands):
    """A script that prints the names of the commands that succeed."""
    return "\n".join(f"( {command} ) >/dev/null 2>&1 && echo {name}" for name, command in commands.items())


@sandboxed
def test_shell_hook_and_setup_write_only_to_their_own_places(world):
    home = world.root / "home"
    for path in (".ssh/id", ".netrc", "private/x", ".aws/config", *MOVED):
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text("secret")
    world.env |= {name: str(home / name) for name in ("CARGO_HOME", "GOPATH", "GNUPGHOME")}
    del world.env["ROOTRUN_HOME"]  # so that the worktrees lie inside the writable cache
    script = attempts(
        worktree="touch x.tmp",
        tmp='touch "$TMPDIR/x"',
        cache="touch ~/.cache/x",
        moved_caches="touch $CARGO_HOME/registry/x $GOPATH/pkg/x",
        moved_keys="grep -q secret $CARGO_HOME/credentials.toml $GNUPGHOME/key",
        git="git stash list && git add --all && git status",
        shown="grep secret ~/.aws/config",
        checkout=f"touch '{world.repo}/x'",
        hooks=f"touch '{world.repo}/.git/hooks/x'",
        home="touch ~/x",
        neighbour="touch ../x",
        dot_git="echo x > .git",
        ssh="grep secret ~/.ssh/id",
        netrc="grep secret ~/.netrc",
        hidden="grep secret ~/private/x",
        key="grep -a ANTHROPIC_API_KEY= /proc/[0-9]*/environ",
    )
    (world.stage / "try").write_text(script)
    run = 'sh "$STAGE/try" > "$STAGE/%s" || true'
    world.hook(run % "hook")
    with serving(world, in_order(Say(Call("bash", {"command": run % "shell"}), WRITE, READY))):
        confine = {"writable": str(world.stage), "hidden": "~/private", "readable": "~/.aws"}
        agents = {"model": {"model": WIRES["anthropic"]}, "reader": AGENTS["reader"]}
        world.config(agents=agents, setup=run % "setup", confine=confine, sandbox="required")
        world.drain()
    for who in ("shell", "hook", "setup"):
        assert world.lines(who) == ["worktree", "tmp", "cache", "moved_caches", "git", "shown"]


@sandboxed
def test_a_reviewer_runs_tests_and_changes_nothing(world):
    world.commit({"test_a.py": "def test_a():\n    assert open('a.txt').read() == 'a\\n'\n"})
    script = attempts(
        tests="pytest", edit="echo x > a.txt", stage='touch "$STAGE/x"', cache="touch ~/.cache/x"
    )
    replies = in_order(Say(Call("bash", {"command": script})), Say(Call("submit", {"findings": []})))
    with serving(world, replies) as server:
        world.config(agents={"writer": AGENTS["writer"], "gpt": {"model": WIRES["responses"]}})
        world.drain()
    assert server.requests[1].results == ["tests\n\n[exit 1]"]


@sandboxed
@pytest.mark.parametrize("network", [True, False])
def test_the_network_can_be_turned_off(world, network):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        world.hook(f'python -c "import socket; socket.create_connection({listener.getsockname()}, 5)"')
        world.config(confine={"network": network}, limits={"fixes": 0})
        world.drain(code=0 if network else 3)


@pytest.mark.skipif(sys.platform != "linux", reason="it hides bubblewrap")
def test_without_a_sandbox_auto_says_so_once_and_required_refuses(world):
    broken = world.root / "bin/bwrap"
    broken.parent.mkdir()
    broken.write_text("#!/bin/sh\necho no user namespaces >&2; exit 1\n")
    broken.chmod(0o755)
    world.env["PATH"] = f"{broken.parent}{os.pathsep}{world.env['PATH']}"
    world.graph(node("a"), node("b"))
    world.config(sandbox="required")
    assert "requires a sandbox, but no user namespaces" in world.drain(code=2)
    with serving(world, lambda _: Say(Call("submit", {"findings": []}))) as server:
        world.config(agents={"writer": AGENTS["writer"], "gpt": {"model": WIRES["responses"]}})
        assert world.drain().count("There is no sandbox") == 1
    assert server.requests[0].tools == ["read", "search", "submit"]


@pytest.mark.parametrize("mode", ["auto", "off"])
def test_git_commands_in_the_hook_and_setup_leave_the_users_repository_alone(world, mode):
    world.write({"README": "stashed\n"})
    world.git("stash", "-q")
    world.hook(
        "git config user.name Leak && git tag leak && git stash clear && git update-ref refs/heads/main @"
    )
    world.config(
        sandbox=mode,
        setup='git config core.bare false; echo x > "$(git rev-parse --git-path hooks)/pre-commit"',
    )

    def shared():
        files = [(world.repo / ".git" / name).read_bytes() for name in ("config", "hooks/pre-commit")]
        return files, world.git("for-each-ref", "refs/heads/main", "refs/tags", "refs/stash")

    before = shared()
    world.drain()
    assert shared() == before


def test_programs_that_a_model_puts_on_the_path_do_not_replace_the_runners(world):
    world.commit({".gitignore": "/graph.yaml\n/rootrun.yaml\n"})
    world.graph(node("a", writes=".venv/"))
    fake = '#!/bin/sh\\ntouch "$STAGE/faked"\\n'
    made = [f"printf '{fake}' > .venv/bin/{name}; chmod +x .venv/bin/{name}" for name in ("git", "bwrap")]
    world.on("a.implement", "mkdir -p .venv/bin", *made)
    world.hook('echo ran >> "$STAGE/hooks"')
    world.drain()
    assert (world.lines("hooks"), (world.stage / "faked").exists()) == (["ran"], False)
