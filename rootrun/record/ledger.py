"""All of one user's spend in a calendar month (UTC), across repositories and drains."""

import fcntl
import math
import time
from pathlib import Path

import platformdirs

from rootrun.errors import Paused, RootrunError


class Ledger:
    """One signed amount per line: a reservation, or its later correction to the real cost.

    Every drain writes to it, with a cap or without, so that a cap set later counts them all.
    """

    def __init__(self, cap: float | None) -> None:
        self._cap = cap
        self._read: dict[Path, tuple[int, float]] = {}  # how far each file is read, and its sum so far

    def reserve(self, usd: float) -> Path:
        """Returns the month's file, for the correction. Raises Paused if the cap would be passed."""
        month = platformdirs.user_state_path("rootrun") / "spend" / time.strftime("%Y-%m.txt", time.gmtime())
        month.parent.mkdir(parents=True, exist_ok=True)
        with month.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if self._cap is not None and (spent := self._total(month)) + usd > self._cap:
                raise Paused(
                    f"limits.month_usd (${self._cap:.2f}) is reached: all your runs have spent or reserved "
                    f"${spent:.2f} this month, and the next call could cost up to ${usd:.2f}.",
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
                raise RootrunError(cause, "Mend it: each line is one signed amount in USD.")
            self._read[month] = file.tell(), total
        return total
