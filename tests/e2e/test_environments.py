"""Tools and variables that people have in their shells."""

import os
import shutil
import socket
import threading
from contextlib import contextmanager, suppress

import pytest

from tests.support.loopback import Say
from tests.support.scripts import READY, THREE, WRITE, in_order, serving
from tests.support.world import local_only, needs, needs_tool, node, sandboxed


@pytest.fixture(autouse=True)
def one_node(world):
    world.graph(node("a"))


@contextmanager
def socks_proxy(port):
    """Takes every connection to this local port, and notes the hosts that were asked for."""
    hosts = []

    def relay(source, target):
        with suppress(OSError), source, target:
            while data := source.recv(65536):
                target.sendall(data)

    def serve():
        with suppress(OSError):
            while client := listener.accept()[0]:
                client.recv(100)
                client.sendall(b"\5\0")
                hosts.append(client.recv(300)[5:-2].decode())
                client.sendall(b"\5\0\0\1" + bytes(6))
                server = socket.create_connection(("127.0.0.1", port))
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=relay, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1], hosts


@pytest.mark.parametrize("wire", THREE)
@pytest.mark.parametrize("host", ["vendor.test", "127.0.0.1"])
def test_a_vendor_is_reached_through_a_socks_proxy_and_a_local_server_directly(world, wire, host):
    with (
        serving(world, in_order(Say(WRITE, READY)), wire) as server,
        socks_proxy(int(server.url.rpartition(":")[2])) as (port, hosts),
    ):
        world.env = {name: value.replace("127.0.0.1", host) for name, value in world.env.items()}
        world.env["ALL_PROXY"] = f"socks://127.0.0.1:{port}/"
        world.drain()
    assert set(hosts) == {host} - {"127.0.0.1"}


@sandboxed
def test_a_tool_under_the_runtime_folder_runs_and_the_sockets_beside_it_stay_hidden(world):
    """As fnm lays out Node.js."""
    tool = '#!/bin/sh\ncat "$(dirname "$0")/../lib/file"\n'
    world.write(
        {
            "../node/bin/mytool": tool,
            "../node/lib/file": "",
            "../run/bus": "",
            "../run/bin/other": "#!/bin/sh\n",
        }
    )
    (world.root / "run/shell").symlink_to(world.root / "node")
    world.env["XDG_RUNTIME_DIR"] = str(world.root / "run")
    world.env["PATH"] = os.pathsep.join(
        [f"{world.root}/run/shell/bin", f"{world.root}/run/bin", world.env["PATH"]]
    )
    world.hook('mytool && other && test ! -e "$XDG_RUNTIME_DIR/bus"')
    world.drain()


@sandboxed
@needs_tool("mise")
@pytest.mark.parametrize("setup", [[], "mise trust"])
def test_mise_trusts_the_worktree_but_only_inside_the_sandbox(world, setup):
    world.use("mise")
    world.env["MISE_OFFLINE"] = "1"
    world.commit({"mise.toml": '[env]\nFROM_MISE = "{{ 1 + 1 }}"\n'})
    world.sh("mise trust")
    trusted = set(world.root.glob("home/.local/state/mise/trusted-configs/*"))
    world.config(setup=setup)
    world.hook("mise exec -- sh -c 'test $FROM_MISE = 2'")
    world.drain()
    assert set(world.root.glob("home/.local/state/mise/trusted-configs/*")) == trusted != set()


@local_only
@sandboxed
@needs(shutil.which("direnv"), "direnv")
def test_direnv_allow_in_setup_lasts_from_node_to_node_and_only_inside_the_sandbox(world):
    world.commit({".envrc": "export FROM_DIRENV=1\n"})
    world.config(setup="direnv allow")
    world.hook("direnv exec . sh -c 'test $FROM_DIRENV = 1'")
    world.graph(node("a", writes="README"), node("b", "a", "README"))
    for id in "ab":
        world.on(f"{id}.implement", f"echo {id} > README")
    world.drain()
    assert not list(world.root.glob("home/.local/share/direnv/allow/*"))


@sandboxed
def test_a_write_that_the_sandbox_refuses_names_the_setting(world):
    world.config(setup="touch ~/marker")
    assert "confine.writable" in world.drain(code=2)
