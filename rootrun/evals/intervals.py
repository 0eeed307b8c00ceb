"""95% intervals. Each value is one case's mean, since the repeats of a case tend to agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float
    cases: int


def level(values: Sequence[float]) -> Interval:
    """Wilson's interval. It assumes values of 0 or 1, which vary most, so for others it is too wide."""
    n, mean = len(values), fmean(values)
    centre = (n * mean + Z**2 / 2) / (n + Z**2)
    half = Z * math.sqrt(max(0, n * mean * (1 - mean)) + Z**2 / 4) / (n + Z**2)
    return Interval(mean, max(0, centre - half), min(1, centre + half), n)


def change(differences: Sequence[float]) -> Interval:
    """Agresti and Min's interval for pairs, with differences that may lie anywhere from -1 to 1.

    It adds two imaginary cases: half of one at -1, half of one at 1, and one at 0. Without them, a few
    cases that happen to agree would give an interval of no width.
    """
    n = len(differences) + 2
    centre = math.fsum(differences) / n
    variance = (math.fsum(d * d for d in differences) + 1) / n - centre**2
    half = Z * math.sqrt(variance / n)
    return Interval(fmean(differences), max(-1, centre - half), min(1, centre + half), len(differences))
