"""Whose a worktree's folder and slot are, across runs, moves and deletions."""

import json
import shutil

import pytest

from rootrun.git.repo import Repo
from rootrun.workspace.pool import Pool
from tests.support.world import answer, local_only, node

BLOCKED = answer(status="blocked", message="I cannot.")


@pytest.fixture
def repo(world, monkeypatch):
    monkeypatch.setenv("ROOTRUN_HOME", world.env["ROOTRUN_HOME"])
    return Repo(world.repo)


def take(repo, holder, graph="graph"):
    return Pool(repo, graph).take(f"refs/rootrun/{holder}", repo.resolve("HEAD"))


@pytest.mark.parametrize("where", [[], ["--cluster", "local:1"]])
def test_two_graphs_get_different_slots(world, where):
    world.hook('echo "$ROOTRUN_SLOT" >> "$STAGE/slots"')
    world.graph(node("a"))
    world.write({"other.yaml": json.dumps({"nodes": [node("b")]})})
    world.on("b.implement", 'echo "$ROOTRUN_SLOT" > "$STAGE/agent"', "echo b > b.txt")
    world.rootrun("drain", "graph.yaml")
    world.rootrun("drain", "other.yaml", *where)
    assert world.lines("slots") == ["1", "2"]
    assert world.lines("agent") == ["2"]


def test_worktrees_from_before_slots_were_recorded_get_different_ones_and_keep_them(repo):
    assert [take(repo, "a", graph).path.name for graph in "xy"] == ["1", "1"]
    shutil.rmtree(repo.folder / "slots")
    assert [take(repo, "a", graph).slot for graph in "yxxy"] == [1, 2, 2, 1]
    Pool(repo, "y").remove_all()
    assert take(repo, "a", "z").slot == 1


@local_only
def test_a_clone_at_a_moved_repositorys_path_leaves_its_edits(world):
    world.graph(node("a"))
    world.on("a.implement", "echo a > a.txt", BLOCKED)
    world.drain(code=3)
    (world.worktree("a") / "a.txt").write_text("mine\n")
    old = world.repo.rename(world.root / "old")
    world.git("clone", "-q", "--no-local", old, world.repo, cwd=world.root)
    world.hook("true")
    world.config()
    world.graph(node("b"))
    world.drain()
    assert "Removed 1 worktree" in world.rootrun("clean")
    world.repo = old
    world.resolve("a", "--accept")
    world.drain()
    assert world.file("a.txt") == "mine"


def test_a_copy_leaves_a_worktree_that_is_on_its_private_git_folder(world, repo):
    tree = take(repo, "a")
    tree.point_at(tree.private / "git")
    copy = Repo(shutil.copytree(world.repo, world.root / "copy", symlinks=True))
    Pool(copy, "graph").remove_all()
    assert tree.exists()


@local_only
def test_two_escalations_never_name_one_worktree(world):
    for id in "ab":
        world.on(f"{id}.implement", f"echo {id} > {id}.txt", BLOCKED)
    world.graph(node("a"))
    world.drain(code=3)
    shutil.rmtree(world.env["ROOTRUN_HOME"])
    world.git("worktree", "prune")
    world.rootrun("clean")
    world.graph(node("a"), node("b"))
    world.drain(code=3)
    assert world.worktree("a") != world.worktree("b")


def test_a_vanished_worktree_comes_back_at_its_path(repo):
    paths = {holder: take(repo, holder).path for holder in "abc"}
    shutil.rmtree(paths["a"].parent)
    assert take(repo, "d").path not in paths.values()
    assert {holder: take(repo, holder).path for holder in "cba"} == paths
    assert all((path / ".git").is_file() for path in paths.values())


def test_releasing_a_vanished_worktree_frees_its_path(repo):
    shutil.rmtree(path := take(repo, "a").path)
    (pool := Pool(repo, "graph")).release(*pool.given_to("refs/rootrun/a"))
    assert take(repo, "b").path == path


def test_a_vanished_worktree_does_not_displace_another_repositorys(world, repo):
    shutil.rmtree(path := take(repo, "a").path)
    old = world.repo.rename(world.root / "old")
    world.git("clone", "-q", old, world.repo, cwd=world.root)
    assert take(Repo(world.repo), "b").path == path
    assert take(Repo(old), "a").path != path
    assert (path / ".git").is_file()
