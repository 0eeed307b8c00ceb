"""What the tool loop and the adapters say to each other. No vendor's types get past this border."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from rootrun.events import Usage

# done: ended by itself. truncated: hit the output limit. unfinished: send it back to have it go on.
Stop = Literal["done", "truncated", "unfinished", "refused", "context_full"]


@dataclass(frozen=True)
class Prompt:
    text: str
    turn: int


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
    error: bool = False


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
    # transient: retry. quota: wait or pay. setup: the key or model is wrong. rejected: the request is.
    kind: Literal["transient", "quota", "setup", "rejected"]
    text: str
    billable: bool = True  # whether the vendor may have generated tokens
    retry_after: float = 0


_QUOTA = ("insufficient_quota", "billing", "credit balance", "spend_limit", "usage limit")
_REJECTED = ("invalid_request", "invalid_prompt", "context_length", "_policy")


def http_failure(status: int, detail: str, headers: Mapping[str, str]) -> CallFailed:
    """The meaning of an error. A status of 200 is an error event inside a stream."""
    text = f"HTTP {status}: {detail}" if status != 200 else detail
    if status == 402 or (status in (200, 400, 403, 429) and any(word in detail for word in _QUOTA)):
        # Gemini's per-minute limits mention billing too, but say when to come back.
        if "retryDelay" not in detail:
            return CallFailed("quota", text, billable=status == 200)
    elif status in (401, 403, 404):
        return CallFailed("setup", text, billable=False)
    elif status == 200:
        return CallFailed("rejected" if any(word in detail for word in _REJECTED) else "transient", text)
    elif status < 500 and status not in (408, 409, 429):
        return CallFailed("rejected", text, billable=False)
    wait = headers.get("retry-after", "")
    return CallFailed("transient", text, billable=False, retry_after=int(wait) if wait.isdecimal() else 0)


def connection_failure(error: Exception) -> CallFailed:
    # Only a request that never left is certain to be free.
    never_sent = type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout")
    return CallFailed("transient", f"{error} {error.__cause__ or ''}".strip(), billable=not never_sent)


def cut_short() -> CallFailed:
    return CallFailed("transient", "The stream ended before the reply did.")
