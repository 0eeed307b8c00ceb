"""What a CLI prints, translated into events that are the same for every CLI."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from rootrun.events import Usage
from rootrun.models.failures import failure_kind, wait_in

Json = dict[str, Any]
FailureKind = Literal["limit", "outage", "setup", "rejected", "too_long", "endless"]


@dataclass(frozen=True)
class Started:
    session: str


@dataclass(frozen=True)
class Activity:
    text: str = ""  # empty for progress that is not worth showing


@dataclass(frozen=True)
class Used:
    total: Usage  # of the whole session
    region: str = ""  # where the vendor says that it ran the model


@dataclass(frozen=True)
class Failed:
    kind: FailureKind
    text: str
    until: float | None = None
    retrying: bool = False  # the CLI will try again by itself


@dataclass(frozen=True)
class Finished:
    answer: str


CliEvent = Started | Activity | Used | Failed | Finished
Reader = Callable[[Json], Iterator[CliEvent]]


def kind_of_status(status: int) -> FailureKind:
    if (kind := failure_kind(status)) == "quota" or status == 429:
        return "limit"
    return "setup" if kind == "setup" else "outage" if kind in ("transient", "busy") else "rejected"


def kind_of_text(text: str) -> FailureKind | None:
    """A CLI passes on its vendor's wording, which says more than the status, as it does for an API agent."""
    kinds: dict[str, FailureKind] = {"quota": "limit", "setup": "setup", "too_long": "too_long"}
    return kinds.get(failure_kind(400, text))


def reset_time(text: str) -> float | None:
    return time.time() + seconds if (seconds := wait_in(text)) else None


def json_object(text: str | bytes) -> Json:
    """Returns {} for other text. A CLI may print a notice among its events, and a kill leaves half a line."""
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
