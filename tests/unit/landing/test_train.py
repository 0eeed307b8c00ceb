"""The train alone: which tree each entry is gated on, and whose run still counts."""

from contextlib import ExitStack

import anyio
import pytest

from rootrun.landing.train import Train


@pytest.mark.parametrize(
    ("gates", "promises", "placed"),
    [
        (3, [], "tip"),
        (3, ["one"], "one"),
        (3, ["one", "two"], "two"),
        (2, ["one", "two"], None),  # the window is full
        (1, ["one"], None),
        (3, ["one", None], None),  # the entry ahead has not said what it will produce
    ],
)
def test_an_entry_is_gated_on_what_those_ahead_promise(gates, promises, placed):
    async def story():
        train = Train(gates, lambda: "tip")
        with ExitStack() as queue:
            for tree in promises:
                await train.place(ahead := queue.enter_context(train.joined()))
                if tree:
                    train.promise(ahead, tree)
            with anyio.move_on_after(0.01):
                return await train.place(queue.enter_context(train.joined()))

    assert anyio.run(story) == placed


@pytest.mark.parametrize(
    ("tip_afterwards", "confirmed"), [("promised", True), ("tip", False), ("other", False)]
)
def test_a_run_counts_only_if_its_prediction_came_true(tip_afterwards, confirmed):
    async def story():
        tips = ["tip"]
        train, first = Train(2, lambda: tips[-1]), ExitStack()
        await train.place(ahead := first.enter_context(train.joined()))
        train.promise(ahead, "promised")
        with train.joined() as behind:
            await train.place(behind)
            tips.append(tip_afterwards)
            first.close()
            return await train.confirmed(behind)

    assert anyio.run(story) is confirmed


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
