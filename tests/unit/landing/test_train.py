import random
from types import SimpleNamespace as Namespace

import anyio
import pytest

from rootrun import events as ev
from rootrun.landing import lander as gating
from rootrun.landing.train import Train
from rootrun.workspace import Verdict


class Line:
    """Stands for git and the hook under gating.land. A tree is a set of words; a commit is (tree, parent)."""

    def __init__(self, seed, gates):
        self.rng, self.gates = random.Random(seed), gates
        self.head, self.green, self.running, self.runs = (frozenset({"base"}), None), set(), 0, 0
        self.clashes = []  # sets of words that are red together
        self.train = Train(gates, lambda: self.head[0])

    def tree(self, commit):
        return commit[0]

    def parent(self, commit):
        return commit[1]

    def snapshot(self, tree, parent, *_):
        return tree, parent

    def changed(self, commit, since=None):
        return commit[0] ^ (since or commit[1])[0]

    def move(self, work, onto):
        return (onto[0] | self.changed(work), onto), []

    def part(self, after, before, words):
        return before[0] ^ frozenset(words), before

    def publish(self, commit, _):
        assert commit[1] == self.head
        assert commit[0] in self.green
        self.head = commit
        return True

    async def ticks(self, most):
        for _ in range(self.rng.randrange(most)):
            await anyio.lowlevel.checkpoint()

    async def hook(self, work, message):
        self.running, self.runs = self.running + 1, self.runs + 1
        try:
            assert self.running <= self.gates
            await self.ticks(12)
        finally:
            self.running -= 1
        tree = frozenset(word for word in work[0] if not word.startswith("ugly"))
        if green := tree == work[0] and not any(clash <= tree for clash in self.clashes):
            self.green.add(tree)
        return Verdict(green, (tree, work[1]), message, "", hook_ran=False)

    async def ride(self, id, words, kills):
        """A node that is killed `kills` times, and whose specialist mends a red by dropping its flaws."""
        job = Namespace(id=id, repo=self, work=(self.head[0] | words, self.head), step="commit")

        def record(event):
            if isinstance(event, ev.Gated) and event.result == "red":
                assert any(clash <= self.head[0] | self.changed(job.work) for clash in self.clashes)
                job.step = "fix"

        async def commit(tree, parent, _):
            await self.ticks(3)
            return tree, parent

        branch = Namespace(tip=lambda: self.head, publish=self.publish)
        project = Namespace(branch=branch, config=Namespace(merge={}, forbid=()))
        job.run = Namespace(project=project, merger=self, landed={}, committer=Namespace(commit=commit))
        job.run.scheduler, job.node = Namespace(holding=[id]), Namespace(spec="")
        job.log, job.workspace = Namespace(append=record), Namespace(commit=self.hook)
        job.attempt, job.strays, job.refuse_full_disk = Namespace(message=""), lambda _: [], lambda: None
        job.awaits_approval = lambda _: None
        job.keep = lambda work: setattr(job, "work", work)
        while not job.run.landed:
            await self.ticks(30)
            if job.step == "fix":
                job.step, job.work = "commit", (self.head[0] | {id}, self.head)
            async with anyio.create_task_group() as tasks:
                if kills:
                    kills -= 1
                    tasks.start_soon(self.kill, tasks.cancel_scope)
                await gating.land(job, self.train)
                tasks.cancel_scope.cancel()

    async def kill(self, scope):
        await self.ticks(25)
        scope.cancel()


@pytest.fixture
def no_git(monkeypatch):
    for name in ("commit_message", "trailers", "note", "forbidden"):
        monkeypatch.setattr(gating, name, lambda *_: "")


async def ride_all(seed, faults):
    rng = random.Random(seed)
    line, ids = Line(seed, rng.randint(1, 6)), [f"n{n}" for n in range(rng.randint(1, 10))]
    with anyio.fail_after(60):
        async with anyio.create_task_group() as tasks:
            for id in ids:
                words = {id, *(f"{kind} {id}" for kind in ("bad", "ugly", "odd") if rng.random() < faults)}
                line.clashes += [{f"bad {id}"}, {f"odd {id}", f"odd {rng.choice(ids)}"}]
                tasks.start_soon(line.ride, id, words, rng.randint(1, 2) * (rng.random() < faults))
    assert set(ids) <= line.head[0]
    commits, commit = 0, line.head
    while commit := commit[1]:
        commits += 1
    assert commits == len(ids)
    return line.runs / len(ids)


@pytest.mark.usefixtures("no_git")
def test_with_random_reds_rewrites_and_kills_each_node_lands_once_on_a_green_tree():
    """Line also asserts the bound on hooks, and that nobody is blamed for another's red."""
    assert max(anyio.run(ride_all, seed, 0.3) for seed in range(300)) > 2


@pytest.mark.usefixtures("no_git")
def test_with_no_fault_the_hook_runs_once_per_node():
    assert {anyio.run(ride_all, seed, 0) for seed in range(100)} == {1}


def test_the_window_halves_when_a_prediction_fails_and_grows_with_landings():
    async def story():
        train = Train(8, lambda: "tip")
        with train.joined() as first, train.joined() as second:
            for window, tree in ((4, "one"), (2, "two"), (1, "three"), (1, "four")):
                await train.place(first)
                train.promise(first, tree)
                train.window = max(train.window, 2)
                assert await train.place(second) == tree
                train.promise(first, "tip")
                assert (train.window, second.on) == (window, None)
        for _ in range(20):
            train.landed()
        assert train.window == 8

    anyio.run(story)
