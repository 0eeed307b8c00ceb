"""What only a cluster has. With ROOTRUN_TEST_CLUSTER=1, every other file drains on one too."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from rootrun.system import sandbox
from tests.support.cluster import CAN_ISOLATE, Cluster, certificate, processes_of
from tests.support.loopback import Call, Say
from tests.support.scripts import READY, WIRES, WRITE, in_order, serving
from tests.support.world import AGENTS, BRANCH, LOG, alive, finds, needs, node, rules, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
apart = pytest.mark.skipif(not CAN_ISOLATE, reason="needs root and iproute2")

# The first run on any worker hangs, and says where.
STUCK_HOOK = """
if mkdir "$STAGE/stuck" 2>/dev/null; then echo "$WORKER" > "$STAGE/where"; exec sleep 987; fi
git write-tree >> "$STAGE/green"
"""


@pytest.fixture
def cluster(world, request):
    made = Cluster(world, isolated=getattr(request, "param", False))
    yield made
    made.close()


def stuck(world):
    return any(command.startswith("sleep 987") for command in processes_of(world).values())


def notices(world):
    entries = map(json.loads, (world.repo / ".git" / LOG).read_text().split("\n")[:-1])
    return "\n".join(entry["text"] for entry in entries if entry.get("event") == "Notice")


@apart
@pytest.mark.parametrize("cluster", [True], indirect=True, ids=["apart"])
@pytest.mark.parametrize("fault", ["kill", "cut", "freeze", "coordinator"])
@pytest.mark.slow
def test_each_node_lands_once_and_green_through_a_fault_mid_gate(world, cluster, fault):
    cluster.add("w1", "w2")
    cluster.config(silence=60 if fault in ("kill", "coordinator") else 5)
    world.hook(STUCK_HOOK)
    world.graph(node("a"), node("b"), node("c", "a b", overlap=False))
    drain = world.start()
    wait_for(lambda: stuck(world))
    [victim] = world.lines("where")
    if fault == "coordinator":
        wait_for(lambda: (world.repo / ".git" / LOG).read_text().count('"Reviewed"') == 2)
        drain.kill()
        drain.wait()
        drain = world.start()
    elif fault == "cut":
        cluster.plug(victim, "down")
    else:
        cluster.workers[victim].send_signal(signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
    assert drain.wait(90) == 0, (world.root / "output").read_text()
    assert sorted(world.landed()) == ["a", "b", "c"]
    assert set(world.git("log", "--format=%T", f"main..{BRANCH}").split()) <= set(world.lines("green"))
    assert all(world.steps(id) == ["implement", "review"] for id in "abc")
    assert (f"Worker {victim} is lost" in notices(world)) == (fault != "coordinator")
    cluster.workers[victim].send_signal(signal.SIGCONT)
    wait_for(lambda: all("bin/dask" in command for command in processes_of(world).values()))
    world.git("fsck", "--no-dangling")


@apart
@needs(shutil.which("git-lfs"), "git-lfs")
@pytest.mark.parametrize("cluster", [True], indirect=True, ids=["apart"])
def test_a_worker_with_no_shared_disk_is_sent_all_that_the_gate_needs(world, cluster):
    cluster.add("w1")
    world.sh("git init -q ../library && git -C ../library commit -q --allow-empty -m Start")
    world.sh("cd ../library && echo lent > lib.txt && git add . && git commit -qm Lend")
    world.sh("git -c protocol.file.allow=always submodule -q add ../library && rm -rf ../library")
    world.sh("git lfs install --local --skip-repo && git lfs track '*.bin' && git tag v1")
    world.sh("head -c 9000000 /dev/urandom > old.bin && git add . && git commit -qnm Large")
    world.commit({".worktreeinclude": "env.tmp\n"})
    world.write({"env.tmp": "included\n", ".git/info/exclude": "private\n"})
    world.write({"agent.tmp": "#!/bin/sh\necho large > new.bin; echo a > a.txt; touch private\n"})
    world.hook(
        '{ cat env.tmp library/lib.txt; wc -c < old.bin; git tag; git config user.name; } > "$STAGE/saw"'
    )
    cluster.config(agents=AGENTS | {"writer": {"command": "./agent.tmp", "family": "one"}})
    world.graph(node("a", writes="a.txt new.bin"))
    world.drain()
    assert world.lines("saw") == ["included", "lent", "9000000", "v1", "Test"]
    assert world.touched() == ["a.txt", "new.bin"]
    assert world.file("new.bin").startswith("version https://git-lfs")
    assert world.git("cat-file", "--filters", f"{BRANCH}:new.bin") == "large"


def test_a_conversation_outlives_its_worker_and_no_command_runs_twice(world, cluster):
    cluster.add("w1")
    hang = Call("bash", {"command": 'echo "$WORKER" >> "$STAGE/ran"; exec sleep 987'})
    look = Call("bash", {"command": f'cat a.txt {cluster.tls["key"]}; echo "on $WORKER"'})
    with serving(world, in_order(Say(WRITE), Say(hang), Say(look), Say(READY))) as server:
        cluster.config(agents={"model": {"model": WIRES["anthropic"]}, "reader": AGENTS["reader"]})
        world.graph(node("a"))
        world.on("a.review", 'env > "$STAGE/env"', finds())
        drain = world.start()
        wait_for(lambda: stuck(world))
        cluster.workers["w1"].kill()
        wait_for(lambda: not stuck(world))
        cluster.add("w2")
        assert drain.wait(90) == 0, (world.root / "output").read_text()
    interrupted, seen = server.requests[-1].results[-2:]
    assert "may have run in part" in interrupted
    assert "one\n" in seen
    assert "on w2" in seen
    assert "END PRIVATE KEY" not in seen or sandbox.why_unavailable()
    assert (world.lines("ran"), world.file("a.txt")) == (["w1"], "one")
    assert "API_KEY" not in (world.stage / "env").read_text()
    assert "Worker w2 has joined" in notices(world)


def test_nodes_spread_by_free_slots_and_an_escalated_worktree_comes_home(world, cluster):
    cluster.add("w1")
    cluster.add("w2", slots=2)
    cluster.config(limits={"jobs": 8})
    world.graph(*map(node, "abcd"))
    for id in "abcd":
        arrive = f'echo "$WORKER" >> "$STAGE/where"; echo {id} > {id}.txt'
        world.on(f"{id}.implement", arrive, "await '[ $(wc -l < \"$STAGE/where\") -ge 3 ]'")
    for step in ("review", "recheck"):
        world.on(f"a.{step}", finds("wrong"))
    world.on("a.rule", rules(F1=True, F2=True))
    said = world.drain(code=3)
    assert sorted(world.lines("where")[:3]) == ["w1", "w2", "w2"]
    assert "waiting for a worker" in said
    assert world.worktree("a").is_relative_to(world.env["ROOTRUN_HOME"])
    assert (world.worktree("a") / "a.txt").read_text() == "a\n"
    (world.worktree("a") / "a.txt").write_text("by hand\n")
    world.resolve("a", "--accept")
    world.drain()
    assert world.file("a.txt") == "by hand"


def test_an_interruption_ends_the_command_and_brings_its_work_home(world, cluster):
    cluster.add("w1")
    world.graph(node("a"))
    world.on("a.implement", "echo half > a.txt", 'echo $$ > "$STAGE/pid"', "exec sleep 987")
    drain = world.start()
    wait_for(lambda: stuck(world))
    drain.terminate()
    assert drain.wait(60) == 130
    assert not alive(world.lines("pid")[0])
    assert world.git("show", "refs/rootrun/graph/work/a:a.txt") == "half"


def test_a_cluster_that_cannot_work_says_why(world, cluster):
    world.graph(node("a"))
    cluster.config(wait=0.001)
    assert "has had no worker" in world.drain(code=4)
    (other := world.root / "site/rootrun-0.0.1.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: rootrun\nVersion: 0.0.1\n")
    cluster.add("old", PYTHONPATH=str(other.parent))
    assert "Worker old has rootrun 0.0.1, and this machine has" in world.drain(code=2)
    cluster.config(tls=certificate(world.root, "foreign") | {"ca": cluster.tls["ca"]})
    assert "No Dask scheduler answers" in world.drain(code=2)
    assert world.lines("turns") == []


@pytest.mark.slow
def test_a_cluster_that_cannot_be_reached_leaves_the_run_as_it_was(world):
    world.graph(node("a"))
    world.drain()
    before = world.git("for-each-ref"), (world.repo / ".git" / LOG).read_text()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        world.where = ["--cluster", f"127.0.0.1:{closed.getsockname()[1]}"]
        assert "No Dask scheduler answers" in world.drain("--fresh", code=2)
    assert (world.git("for-each-ref"), (world.repo / ".git" / LOG).read_text()) == before


def test_waiting_for_a_worker_names_a_time_that_is_still_to_come(world, cluster):
    world.graph(node("a"))
    cluster.config(wait=0.001)
    began, drain, log = time.time(), world.start("--wait"), world.repo / ".git" / LOG
    wait_for(lambda: log.exists() and '"Slept"' in log.read_text())
    [slept] = (json.loads(line) for line in log.read_text().splitlines() if '"Slept"' in line)
    assert slept["until"] > began
    drain.terminate()
    assert drain.wait(30) == 130


@pytest.mark.parametrize(
    ("where", "settings", "said"),
    [
        ("local:0", {}, "is not a cluster"),
        ("local", {}, "is not a cluster"),
        ("", {}, "is not a cluster"),
        ("tcp://scheduler.invalid:8786", {}, "needs mutual TLS"),
        ("scheduler.invalid:8786", {}, "needs mutual TLS"),
        ("tls://127.0.0.1:8786", {}, "needs mutual TLS"),
        ("127.0.0.1:8786", {"mcp": {"files": {"command": "true"}}}, "The MCP server 'files' is a program"),
    ],
)
def test_a_bad_cluster_is_refused_before_anything_is_recorded(world, where, settings, said):
    world.graph(node("a"))
    world.config(**settings)
    world.where = ["--cluster", where]
    assert said in world.drain(code=2)
    assert not (world.repo / ".git" / LOG).exists()


def test_local_workers_end_with_a_killed_drain_and_keep_its_unfinished_edits(world):
    world.where = ["--cluster", "local:2"]
    world.graph(node("a"))
    world.on("a.implement.1", "echo half > a.txt", "exec sleep 987")
    world.on("a.implement", "echo whole >> a.txt")
    drain = world.start()
    wait_for(lambda: stuck(world))
    drain.kill()
    wait_for(lambda: not processes_of(world))
    world.drain()
    assert world.file("a.txt") == "half\nwhole"
    wait_for(lambda: not processes_of(world))
    world.rootrun("clean")
    assert not [path for path in (world.root / "work trees").rglob("*") if path.is_file()]


def test_a_plain_drain_never_imports_dask(world):
    world.graph(node("a"))
    command = [sys.executable, "-X", "importtime", "-m", "rootrun", "drain", "graph.yaml"]
    said = subprocess.run(command, cwd=world.repo, env=world.env, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in said.stderr.splitlines()}
    assert "rootrun.cluster" in imported
    assert not imported & {"dask", "distributed"}


@pytest.mark.slow
def test_notify_hears_that_the_cluster_cannot_be_reached(world):
    world.config(notify=["sh", "-c", 'cat >> "$STAGE/told"'])
    world.graph(node("a"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        world.where = ["--cluster", f"127.0.0.1:{closed.getsockname()[1]}"]
        world.drain(code=2)
    assert [json.loads(line)["exit_code"] for line in world.lines("told")] == [2]


def test_a_commit_made_while_the_cluster_starts_stays_on_the_branch(world):
    world.where = []
    world.graph(node("a"))
    world.drain()
    world.graph(node("a"), node("b"))
    drain = world.start("--cluster", "local:1")
    wait_for(lambda: list(Path(world.env["ROOTRUN_HOME"]).glob("*/*/dask")))
    mine = world.git("commit-tree", "-p", BRANCH, "-m", "Mine", f"{BRANCH}^{{tree}}")
    world.git("update-ref", f"refs/heads/{BRANCH}", mine, f"{mine}^")
    assert (drain.wait(180), world.git("rev-parse", f"{BRANCH}^")) == (0, mine)
