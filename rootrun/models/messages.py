"""The messages between the tool loop and the API adapters. No vendor's own types leave an adapter."""

import email.utils
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from rootrun.events import Usage

# done: the reply ended normally. truncated: it hit the output limit. unfinished: resend it to get the rest.
Stop = Literal["done", "truncated", "unfinished", "refused", "rejected", "context_full"]


@dataclass(frozen=True)
class Prompt:
    text: str
    turn: int
    purpose: Literal["", "hand-over", "fresh"] = ""  # fresh: earlier messages are no longer sent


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
    wire: list[dict[str, Any]]  # the reply in the vendor's format, with reasoning, to be sent back verbatim
    usage: Usage | None


@dataclass(frozen=True)
class Result:
    call: str
    text: str
    error: bool = False  # the tool could not run the call
    failed: bool = False  # `error` is set, or the call's command did not exit 0


Message = Prompt | Completion | Result
History = Sequence[Message]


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
    vendor: str = ""
    # True if the SDK would pick this address and key itself, so its other environment variables apply too.
    sdk_defaults: bool = False


class Adapter(Protocol):
    async def complete(self, system: str, tools: Sequence[Tool], history: History) -> Completion:
        """One streamed call, with no retry. Raises CallFailed unless the stream reached a proper end."""

    async def close(self) -> None: ...


Kind = Literal["transient", "busy", "down", "quota", "setup", "rejected", "too_long"]


@dataclass
class CallFailed(Exception):
    # transient: retry. busy: retry, and slow down other calls too. quota: wait or pay.
    # setup: the key or model is wrong. down: the server says that a retry would not help.
    kind: Kind
    text: str
    billable: bool = True  # whether the vendor may have generated tokens
    retry_after: float = 0


# OpenAI's rate limits link to /billing, and Gemini's mention it: neither means that the money is spent.
_QUOTA = re.compile("insufficient_quota|(?<!/)billing|credit.balance|spend(ing)?.limit|usage.limit")
_TEMPORARY = re.compile("retryDelay|PerMinute")
_GEMINI_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
_SETUP = re.compile("valid API key|Incorrect API key|data_residency_mismatch")  # Gemini and xAI send a 400
_TOO_LONG = re.compile(
    r"context.(length|window|size|limit)|prompt is too long|maximum prompt length"
    r"|too many tokens|token count.*exceeds"
)
_REJECTED = re.compile("invalid_request|invalid_prompt|_policy")
_BUSY = re.compile("rate_limit|overloaded")


def http_failure(status: int, detail: str, headers: Mapping[str, str]) -> CallFailed:
    """Classify an error response. A status of 200 means an error event inside a stream."""
    kind = failure_kind(status, detail)
    advice = headers.get("x-should-retry")
    if advice == "false" and kind in ("transient", "busy"):
        kind = "down"
    elif advice == "true" and kind in ("setup", "rejected"):
        kind = "transient"
    text = detail if status == 200 else f"HTTP {status}: {detail}"
    return CallFailed(kind, text, status == 200, _retry_after(detail, headers))


def failure_kind(status: int, detail: str = "") -> Kind:
    if status == 402 or (status == 429 and "PerDay" in detail):  # Gemini's daily limit has a retryDelay too
        return "quota"
    if status < 500 and _QUOTA.search(detail) and not _TEMPORARY.search(detail):
        return "quota"
    if status in (401, 403, 404) or (status in (200, 400) and _SETUP.search(detail)):
        return "setup"
    if status == 413 or (status in (200, 400) and _TOO_LONG.search(detail)):
        return "too_long"
    if _REJECTED.search(detail) if status == 200 else status < 500 and status not in (408, 409, 429):
        return "rejected"
    return "busy" if status in (429, 503, 529) or _BUSY.search(detail) else "transient"


def _retry_after(detail: str, headers: Mapping[str, str]) -> float:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) / per_second
    if date := email.utils.parsedate_tz(headers.get("retry-after", "")):
        return max(email.utils.mktime_tz(date) - time.time(), 0)
    return float(delay[1]) if (delay := _GEMINI_DELAY.search(detail)) and "PerDay" not in detail else 0


def connection_failure(error: Exception) -> CallFailed:
    # Only a request that was never sent is certain to be free.
    never_sent = type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout")
    return CallFailed("transient", f"{error} {error.__cause__ or ''}".strip(), billable=not never_sent)


def cut_short() -> CallFailed:
    return CallFailed("transient", "The stream ended before the reply did.")
