"""The lander, the train and the gate on a real repository. Only the worktree is replaced.

Each file of a tree is empty, and its name is a word. The hook deletes words that start with `ugly`, as a
formatter would, and fails on any of the sets of words in `clashes`.
"""

import random

import anyio
import pygit2
import pytest

from rootrun import events as ev
from rootrun.base.writeset import WriteSet
from rootrun.config import Config, Limits
from rootrun.git.branch import Branch
from rootrun.git.committer import Committer
from rootrun.git.repo import Repo
from rootrun.landing.lander import Candidate, CandidateNode, Lander, Published
from rootrun.landing.write_policy import WritePolicy
from rootrun.workspace.results import Green, Red, Rewrote


class Trial:
    """It is also the workspace of every node."""

    path = "."

    def __init__(self, repo, committer, seed, gates):
        self.repo, self.rng, self.gates = repo, random.Random(seed), gates
        self.branch, self.events = Branch(repo, str(seed)), []
        self.green, self.clashes, self.running, self.runs = set(), [], 0, 0
        self.base = self.snapshot({"base"}, repo.nothing())
        repo.set_ref(self.branch.ref, self.base)
        self.lander = Lander(self.branch, committer, Config(limits=Limits(gates=gates)), self.events.append)
        self.lander.gate.base_failure = ""

    def words(self, commit):
        return {entry.name for entry in self.repo.objects[commit].tree}

    def snapshot(self, words, parent):
        tree, empty = self.repo.objects.TreeBuilder(), self.repo.objects.create_blob(b"")
        for word in words:
            tree.insert(word, empty, pygit2.enums.FileMode.BLOB)
        return self.repo.snapshot(str(tree.write()), parent)

    def invalidate(self):
        pass

    def free_bytes(self):
        return 2**40

    async def run_hooks(self, work, message):
        self.running, self.runs = self.running + 1, self.runs + 1
        try:
            assert self.running <= self.gates
            await self.ticks(12)
        finally:
            self.running -= 1
        words = self.words(work)
        if ugly := {word for word in words if word.startswith("ugly")}:
            return Rewrote(self.snapshot(words - ugly, self.repo.parent(work)), "")
        if any(clash <= words for clash in self.clashes):
            return Red(work, "")
        self.green.add(self.repo.tree(work))
        return Green(work, "", {}, message)

    async def ticks(self, most):
        for _ in range(self.rng.randrange(most)):
            await anyio.lowlevel.checkpoint()

    async def land(self, id, words, kills):
        """A node that is killed `kills` times, and whose specialist fixes a failure by dropping its flaws."""
        node = CandidateNode(id, f"refs/work/{id}", WritePolicy(WriteSet(["."]), WriteSet()), "", "")
        self.write(node, words)
        outcome = None
        while not isinstance(outcome, Published):
            await self.ticks(30)
            outcome = None
            async with anyio.create_task_group() as tasks:
                if kills:
                    kills -= 1
                    tasks.start_soon(self.kill, tasks.cancel_scope)
                with self.lander.train.joined() as entry:
                    while not isinstance(outcome, Published | Red):
                        candidate = Candidate(self.repo.ref(node.ref), id, node=node)
                        outcome = await self.lander.land(candidate, self, entry)
                if isinstance(outcome, Red):
                    own = set(self.repo.changed(self.repo.ref(node.ref)))
                    assert any(clash <= self.words(self.branch.tip()) | own for clash in self.clashes)
                    self.write(node, {id})
                tasks.cancel_scope.cancel()

    def write(self, node, words):
        tip = self.branch.tip()
        self.repo.set_ref(node.ref, self.snapshot(self.words(tip) | words, tip))

    async def kill(self, scope):
        await self.ticks(25)
        scope.cancel()


@pytest.fixture
def git(world, monkeypatch):
    monkeypatch.setenv("HOME", world.env["HOME"])
    return (repo := Repo(world.repo)), Committer(repo)


async def hook_runs_per_node(git, seed, faults):
    rng = random.Random(seed)
    trial, ids = Trial(*git, seed, rng.randint(1, 6)), [f"n{n}" for n in range(rng.randint(1, 10))]
    with anyio.fail_after(60):
        async with anyio.create_task_group() as tasks:
            for id in ids:
                words = {id, *(f"{kind} {id}" for kind in ("bad", "ugly", "odd") if rng.random() < faults)}
                trial.clashes += [{f"bad {id}"}, {f"odd {id}", f"odd {rng.choice(ids)}"}]
                tasks.start_soon(trial.land, id, words, rng.randint(1, 2) * (rng.random() < faults))
    commits = list(trial.repo.history(trial.branch.tip(), trial.base))
    assert set(ids) <= trial.words(trial.branch.tip())
    assert len(commits) == len(ids)
    assert set(map(trial.repo.tree, commits)) <= trial.green
    return trial.runs / len(ids)


def test_with_random_failures_rewrites_and_kills_each_node_lands_once_on_a_green_tree(git):
    """Trial also asserts the bound on hooks, and that nobody is blamed for another's failure."""
    assert max(anyio.run(hook_runs_per_node, git, seed, 0.3) for seed in range(300)) > 2


def test_with_no_fault_the_hook_runs_once_per_node(git):
    assert {anyio.run(hook_runs_per_node, git, seed, 0) for seed in range(100)} == {1}


def test_a_commit_is_gated_again_if_someone_moves_the_branch_under_it(git):
    class Overtaken(Trial):
        async def run_hooks(self, work, message):
            if not self.runs:
                self.repo.set_ref(self.branch.ref, self.snapshot({"base", "theirs"}, self.base))
            return await super().run_hooks(work, message)

    async def story():
        trial = Overtaken(*git, 0, 1)
        await trial.land("a", {"a"}, kills=0)
        assert trial.words(trial.branch.tip()) == {"base", "theirs", "a"}
        assert [event.result for event in trial.events if isinstance(event, ev.Gated)] == ["void", "green"]

    anyio.run(story)
