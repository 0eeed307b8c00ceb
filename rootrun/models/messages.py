"""What the tool loop and the adapters say to each other. No vendor's types get past this border."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from rootrun.events import Usage

# done: ended by itself. truncated: hit the output limit. unfinished: send it back to have it go on.
Stop = Literal["done", "truncated", "unfinished", "refused", "rejected", "context_full"]


@dataclass(frozen=True)
class Prompt:
    text: str
    turn: int
    purpose: Literal["", "hand-over", "fresh"] = ""  # fresh: nothing before it is sent any more


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: str  # JSON, as the model wrote it


@dataclass(frozen=True)
class Completion:
    stop: Stop
    text: str
    calls: list[Call]
    wire: list[dict[str, Any]]  # the reply in the vendor's own form, reasoning included: replayed verbatim
    usage: Usage | None


@dataclass(frozen=True)
class Result:
    call: str
    text: str
    error: bool = False  # the call could not be carried out
    failed: bool = False  # that, or its command did not exit 0


Message = Prompt | Completion | Result


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Endpoint:
    model: str
    family: str
    url: str
    key: str = field(repr=False)
    max_tokens: int
    effort: str | None


class Wire(Protocol):
    async def complete(self, system: str, tools: Sequence[Tool], history: Sequence[Message]) -> Completion:
        """One streamed call, with no retry. Raises CallFailed unless the stream reached a proper end."""

    async def close(self) -> None: ...


@dataclass
class CallFailed(Exception):
    # transient: retry. busy: retry, and slow everyone. quota: wait or pay. setup: a wrong key or model.
    kind: Literal["transient", "busy", "quota", "setup", "rejected", "too_long"]
    text: str
    billable: bool = True  # whether the vendor may have generated tokens
    retry_after: float = 0


_QUOTA = re.compile("insufficient_quota|billing|credit balance|spend_limit|usage limit")
_TOO_LONG = re.compile(
    r"context.(length|window|size)|prompt is too long|too many tokens|token count.*exceeds"
)
_REJECTED = re.compile("invalid_request|invalid_prompt|_policy")
_BUSY = re.compile("rate_limit|overloaded")


def http_failure(status: int, detail: str, headers: Mapping[str, str]) -> CallFailed:
    """The meaning of an error. A status of 200 is an error event inside a stream."""
    text, billable = detail if status == 200 else f"HTTP {status}: {detail}", status == 200
    # Gemini's per-minute limits mention billing too, but say when to come back.
    if status == 402 or (status < 500 and _QUOTA.search(detail) and "retryDelay" not in detail):
        return CallFailed("quota", text, billable)
    if status in (401, 403, 404):
        return CallFailed("setup", text, billable)
    if status == 413 or (status in (200, 400) and _TOO_LONG.search(detail)):
        return CallFailed("too_long", text, billable)
    if _REJECTED.search(detail) if status == 200 else status < 500 and status not in (408, 409, 429):
        return CallFailed("rejected", text, billable)
    wait = headers.get("retry-after", "")
    busy = status in (429, 503, 529) or _BUSY.search(detail)
    return CallFailed("busy" if busy else "transient", text, billable, int(wait) if wait.isdecimal() else 0)


def connection_failure(error: Exception) -> CallFailed:
    # Only a request that never left is certain to be free.
    never_sent = type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout")
    return CallFailed("transient", f"{error} {error.__cause__ or ''}".strip(), billable=not never_sent)


def cut_short() -> CallFailed:
    return CallFailed("transient", "The stream ended before the reply did.")
