"""What a CLI prints, translated into events that are the same for every CLI."""

import json
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from rootrun.events import Usage
from rootrun.models.failures import failure_kind, wait_in

Json = dict[str, Any]
FailureKind = Literal["limit", "outage", "setup", "rejected", "too_long", "endless", "unknown"]

# For an agent that passes on a vendor's words without the status. The first pattern that matches decides.
_WORDINGS: dict[FailureKind, str] = {
    "limit": (
        "rate.?limit|limit (reached|exceeded)|quota|too many (requests|tokens, please wait)|throttl"
        "|insufficient (balance|credit)"
    ),
    "setup": r"api.?key|unauthori[sz]ed|forbidden|authenticat|\b(sign|log)(ged)?.?in\b|model.{0,80}not found",
    "outage": "overloaded|unavailable|server error|at capacity|timed out|fetch failed|connect|ECONN",
}


@dataclass(frozen=True)
class Started:
    session: str
    fresh: bool = False  # it is new, even if the CLI has given it the id of an earlier one


@dataclass(frozen=True)
class Activity:
    text: str = ""  # empty for progress that is not worth showing


@dataclass(frozen=True)
class Used:
    total: Usage  # of the whole session
    region: str = ""  # where the vendor says that it ran the model
    usd: float = 0  # the cost of the whole session, if the CLI reports one


@dataclass(frozen=True)
class Called:
    """A call to the model, from a CLI that reports its usage only when the run ends."""

    tokens: int = 0  # input and output together, if known


@dataclass(frozen=True)
class BetweenTools:
    """No tool is running, so stopping the CLI now would cut no command short."""


@dataclass(frozen=True)
class Failed:
    kind: FailureKind
    text: str
    until: float | None = None
    retrying: bool = False  # the CLI will try again by itself

    def while_retrying(self) -> "Failed":
        return replace(self, retrying=True)


@dataclass(frozen=True)
class Finished:
    answer: str


CliEvent = Started | Activity | Used | Called | BetweenTools | Failed | Finished
Reader = Callable[[Json], Iterator[CliEvent]]


def kind_of_status(status: int) -> FailureKind:
    if (kind := failure_kind(status)) == "quota" or status == 429:
        return "limit"
    return "setup" if kind == "setup" else "outage" if kind in ("transient", "busy") else "rejected"


def kind_of_text(text: str) -> FailureKind | None:
    """A CLI passes on its vendor's wording, which says more than the status, as it does for an API agent."""
    kinds: dict[str, FailureKind] = {"quota": "limit", "setup": "setup", "too_long": "too_long"}
    return kinds.get(failure_kind(400, text))


def failure_in(text: str, otherwise: FailureKind, status: int | None = None) -> Failed:
    worded = (kind for kind, words in _WORDINGS.items() if re.search(words, text, re.I))
    if status:
        kind = (kind_of_text(text) if status == 400 else None) or kind_of_status(status)
    else:
        kind = kind_of_text(text) or next(worded, otherwise)
    return Failed(kind, text, reset_time(text))


def reset_time(text: str) -> float | None:
    return time.time() + seconds if (seconds := wait_in(text)) else None


def json_object(text: str | bytes) -> Json:
    """Returns {} for other text. A CLI may print a notice among its events, and a kill leaves half a line."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
