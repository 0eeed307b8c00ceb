import pytest

from rootrun.evals.intervals import change, level


def test_the_intervals_match_their_formulas():
    assert (level([1] * 8 + [0] * 2).low, level([1] * 8 + [0] * 2).high) == pytest.approx(
        (0.490, 0.943), abs=1e-3
    )
    assert (change([0] * 10).low, change([0] * 10).high) == pytest.approx((-0.163, 0.163), abs=1e-3)
