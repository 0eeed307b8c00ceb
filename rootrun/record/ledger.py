"""All of one user's spend in a calendar month (UTC), across repositories and drains."""

import fcntl
import math
import time
from pathlib import Path

import platformdirs

from rootrun.errors import Paused, RootrunError

UNKNOWN_COST = 1e-6  # a token amount, which fails to be reserved only when a limit has been reached


class Ledger:
    """A file with one signed amount per line: a reservation, or its later correction to the real cost.

    Every drain writes to it, even without a cap, so that a cap that is set later counts all of them.
    """

    def __init__(self, cap: float | None) -> None:
        self._cap = cap
        self._read: dict[Path, tuple[int, float]] = {}  # for each file, the bytes read and their total

    def reserve(self, usd: float) -> Path:
        """Returns the month's file, to pass to `correct`. Raises Paused if the cap would be exceeded."""
        month = platformdirs.user_state_path("rootrun") / "spend" / time.strftime("%Y-%m.txt", time.gmtime())
        month.parent.mkdir(parents=True, exist_ok=True)
        with month.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if self._cap is not None and (spent := self._total(month)) + usd > self._cap:
                raise Paused(
                    f"limits.month_usd (${self._cap:.2f}) is reached: all your runs have spent or reserved "
                    f"${spent:.2f} this month, and the next call {describe_cost(usd)}.",
                    "The work is saved. Raise the limit, or run the same command next month.",
                )
            file.write(f"{usd:+.9f}\n")
        return month

    def correct(self, month: Path, usd: float) -> None:
        with month.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(f"{usd:+.9f}\n")

    def _total(self, month: Path) -> float:
        offset, total = self._read.get(month, (0, 0))
        with month.open("rb") as file:
            file.seek(offset)
            try:
                total += math.fsum(map(float, file))
            except ValueError:
                total = math.nan
            if not math.isfinite(total):
                cause = f"{month} is damaged, so this month's spend is unknown."
                raise RootrunError(cause, "Fix the file. Each line must be one signed amount in USD.")
            self._read[month] = file.tell(), total
        return total


def describe_cost(usd: float) -> str:
    return "would add to that" if usd == UNKNOWN_COST else f"could cost up to ${usd:.2f}"
