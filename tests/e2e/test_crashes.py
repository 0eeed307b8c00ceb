"""Faults from outside: kills, stale locks and a full disk. test_faults.py kills at every event."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.world import AGENTS, BRANCH, answer, node, wait_for


@pytest.fixture(autouse=True)
def one_node(world):
    world.graph(node("a"))


def running(marker):
    listed = subprocess.run(["ps", "-A", "-o", "args="], capture_output=True, text=True).stdout
    return [line for line in listed.splitlines() if line == f"sleep {marker}"]


@pytest.mark.skipif(sys.platform != "linux", reason="macOS has no subreaper")
@pytest.mark.parametrize("mode", ["auto", "off"])
def test_no_child_survives_a_kill(world, mode):
    marker = 100_000 + os.getpid()
    spawn = f"(setsid env -i sleep {marker} &); sleep {marker}"
    world.config(sandbox=mode)
    world.graph(node("a"), node("b"))
    world.hook(spawn)
    world.on("b.implement", spawn)
    drain = world.start()
    wait_for(lambda: len(running(marker)) == 4)
    drain.kill()
    wait_for(lambda: not running(marker))


def test_gits_leftover_locks_are_removed(world):
    world.on("a.implement", "echo a > a.txt", answer(status="blocked", message="?"))
    world.drain(code=3)
    world.resolve("a", "--accept")
    [tree] = (world.repo / ".git/worktrees").iterdir()
    locks = [f"refs/heads/{BRANCH}", "refs/rootrun/graph/work/a", "refs/notes/rootrun", "index"]
    for path in (*locks, f"worktrees/{tree.name}/index"):
        (world.repo / ".git" / path).parent.mkdir(exist_ok=True)
        (world.repo / f".git/{path}.lock").touch()
    world.drain()
    assert [lock.name for lock in (world.repo / ".git").rglob("index.lock")] == ["index.lock"]  # the user's


def test_when_a_snapshot_fails_the_worktree_stays(world):
    world.on("a.implement", "echo precious > a.txt; dd if=/dev/null of=huge bs=1 seek=600000000")
    assert "could not be saved" in world.drain(code=3)
    assert "Kept" in world.rootrun("clean")
    assert "could not be saved" in world.drain("--fresh", code=2)
    (world.worktree("a") / "huge").unlink()
    world.resolve("a", "--accept")
    world.drain()
    assert world.file("a.txt") == "precious"


def test_a_half_removed_worktree_never_replaces_the_snapshot(world):
    world.on("a.implement", "echo a > a.txt", answer(status="blocked", message="?"))
    world.drain(code=3)
    tree = world.worktree("a")
    world.resolve("a", "--skip")
    world.drain()
    dying = """
import os, shutil, sys, rootrun.cli
def half(path, **_):
    for name in ("a.txt", "README"):
        os.remove(os.path.join(path, name))
    os._exit(9)
shutil.rmtree, sys.argv = half, ["rootrun", "clean"]
rootrun.cli.main()
"""
    assert subprocess.run([sys.executable, "-c", dying], cwd=world.repo, env=world.env).returncode == 9
    assert (tree / ".git").exists()
    world.resolve("a", "--accept")
    world.drain()
    assert (world.touched(), world.file("a.txt")) == (["a.txt"], "a")


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("where", ["repository", "worktrees"])
@pytest.mark.parametrize("when", ["implement", "review", "hook"])
def test_a_full_disk_stops_the_run_and_loses_nothing(world, small_disk, where, when):
    if where == "repository":
        shutil.move(world.repo, small_disk)
        world.repo = small_disk / "my répo"
    else:
        world.env["ROOTRUN_HOME"] = str(small_disk)
    world.config(sandbox="off")
    fill = f"mkdir \"$STAGE/once\" 2>/dev/null && cat /dev/zero > '{small_disk}/filler'; true"
    world.on("a.implement", "test -e a.txt || echo precious > a.txt", *[fill] * (when == "implement"))
    world.on("a.review", *[fill] * (when == "review"), answer(findings=[]))
    world.hook(fill if when == "hook" else "true")
    drain = world.start()
    if drain.wait(60) != 0:  # it may have got by on blocks that it already had
        assert drain.wait() == 2, (world.root / "output").read_text()
    elif where == "repository":
        pytest.fail("a commit cannot have landed on a full disk")
    (small_disk / "filler").unlink()
    world.drain()
    assert (world.landed(), world.file("a.txt")) == (["a"], "precious")
    world.git("fsck", "--no-dangling")


def test_a_huge_prompt_and_a_talkative_program_do_not_deadlock(world):
    world.graph(node("a", intent="Add a.\n" + "word " * 400_000))
    talker = ["sh", "-c", "yes | head -c 3000000; yes | head -c 3000000 >&2; wc -c > a.txt"]
    world.config(agents={"talker": {"command": talker, "family": "x"}, "reader": AGENTS["reader"]})
    world.drain()
    assert int(world.file("a.txt")) > 2_000_000


def test_a_hook_that_prints_megabytes_gives_an_excerpt_and_a_path(world):
    world.hook("grep -q good a.txt || { head -c 5000000 /dev/zero | tr '\\0' x; exit 1; }")
    world.on("a.fix", "echo good > a.txt")
    world.drain()
    output = world.request("a.fix")["gate_output"]
    assert len(output) < 31_000
    assert "The whole output is in" in output


def test_a_file_too_large_to_commit_is_refused(world):
    world.on("a.implement", f"{sys.executable} -c \"open('a.txt', 'w').truncate(600_000_000)\"")
    assert "a.txt is over 500,000,000 bytes" in world.drain(code=3)


def test_sixteen_worktrees_at_once_each_with_its_own_slot(world):
    ids = [f"n{n}" for n in range(16)]
    world.graph(*map(node, ids))
    for id in ids:
        together = "await '[ $(grep -c implement \"$STAGE/turns\") = 16 ]'"
        world.on(f"{id}.implement", together, f'echo "$ROOTRUN_SLOT" > {id}.txt')
    world.hook('mkdir "$STAGE/port" && test -n "$ROOTRUN_SLOT" && rmdir "$STAGE/port"')
    world.config(limits={"gates": 1, "fixes": 0})
    world.drain("-j", "16")
    assert len({world.file(f"{id}.txt") for id in ids}) == 16
