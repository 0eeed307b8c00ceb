"""What a CLI prints, translated into events that are the same for every CLI."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from rootrun.events import Usage
from rootrun.models.failures import failure_kind

Json = dict[str, Any]
FailureKind = Literal["limit", "outage", "setup", "rejected", "endless"]


@dataclass(frozen=True)
class Started:
    session: str


@dataclass(frozen=True)
class Activity:
    text: str = ""  # empty for progress that is not worth showing


@dataclass(frozen=True)
class Used:
    total: Usage  # of the whole session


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


def json_object(text: str | bytes) -> Json:
    """Returns {} for other text. A CLI may print a notice among its events, and a kill leaves half a line."""
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
