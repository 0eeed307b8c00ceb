"""What a failed call means: whether to retry, shorten, pause or stop, and what the vendor may charge."""

import email.utils
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from rootrun.events import Usage

# transient: retry. busy: retry, and slow down other calls too. quota: wait or pay.
# setup: every node would meet it. down: the server says that a retry would not help.
Kind = Literal["transient", "busy", "down", "quota", "setup", "rejected", "too_long"]


@dataclass
class CallFailed(Exception):
    kind: Kind
    text: str
    billable: Literal["nothing", "input", "everything"] = "everything"  # if there is no `usage`
    retry_after: float = 0
    usage: Usage | None = None  # the vendor's own count


@dataclass
class Progress:
    """How far a stream has got, which decides what an error event inside it costs."""

    output: bool = False
    input: Usage | None = None  # as the vendor counted it at the start

    def failure(self, detail: str, status: int = 200) -> CallFailed:
        failure = http_failure(status, detail, {})
        if self.output:
            return replace(failure, billable="everything")
        # A limit or an overload turns a request away, but a crash may come after the input was read.
        billable: Literal["input", "nothing"] = "input" if failure.kind == "transient" else "nothing"
        return replace(failure, billable=billable, usage=self.input)


# OpenAI's rate limits link to /billing, and Gemini's mention it: neither means that the money is spent.
_QUOTA = re.compile(
    "insufficient_quota|(?<!/)billing|credit.balance|spend(ing)?.limit|usage.limit|Key limit exceeded"
)
_DAILY = re.compile("PerDay|free-models-per-day|Too many tokens per day")
_TEMPORARY = re.compile("retryDelay|PerMinute")
_TOO_LONG = re.compile(
    r"context.(length|window|size|limit)|(prompt|Input) is too long|maximum prompt length"
    r"|too many tokens|token count.*exceeds"
)
# This comes as a rate limit, but no wait helps: the request alone is larger than a minute's allowance.
_OVER_ALLOWANCE = re.compile(r"Request too large for .*?Limit:? (\d+)")
_REJECTED = re.compile("invalid_request|invalid_prompt|_policy")
_BUSY = re.compile("rate.limit|overloaded|too.many.requests|throttl", re.I)

# Vendors send these with a 400, which otherwise means that one conversation is at fault.
_SETUP_HINTS = {
    "anthropic-workspace-id": (
        "Use a key that belongs to one workspace, or export "
        "ANTHROPIC_CUSTOM_HEADERS='anthropic-workspace-id: ID'"
    ),
    "valid API key|Incorrect API key|API key expired|API_KEY_INVALID": "{key}",
    r"model_not_found|model not exist|(invalid|unknown|not a valid).model|model \S+ does not exist": (
        "Check the agent's model id"
    ),
    "model identifier is invalid|on-demand throughput|DeploymentNotFound|Publisher Model": (
        "Check the agent's model id, `deployment` and `region`"
    ),
    "does not support tools|enable-auto-tool-choice|requires --jinja": (
        "Choose a model that can call tools, or turn tool calls on in its server"
    ),
    r"unsupported_(parameter|value)|max_tokens(: \d+ >| is too large)|does not support (thinking|effort)": (
        "Check that the model takes the agent's `effort` and `max_tokens`"
    ),
    "data_residency_mismatch|location is not supported": "Check the agent's address and the account's region",
    "organization (has been disabled|must be verified)|account_on_hold|verification_required": (
        "See to the account in the vendor's console"
    ),
}

_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
_AMOUNT = r"(\d+(?:\.\d+)?) ?(ms|milli|s|m|h)"
_WAIT = re.compile(rf"(?:(?:try again|retry) (?:in|after) |retryDelay\W+)((?:{_AMOUNT})+)", re.I)
_RESET = re.compile(r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC")


def http_failure(status: int, detail: str, headers: Mapping[str, str]) -> CallFailed:
    """Classify an error response. A status of 200 means an error event inside a stream."""
    kind = failure_kind(status, detail)
    advice = headers.get("x-should-retry")
    if advice == "false" and kind in ("transient", "busy"):
        kind = "down"
    elif advice == "true" and kind in ("setup", "rejected"):
        kind = "transient"
    text = detail if status == 200 else f"HTTP {status}: {detail}"
    return CallFailed(kind, text, "nothing", max(_wait_in_headers(headers), wait_in(detail)))


def failure_kind(status: int, detail: str = "") -> Kind:
    if status == 402 or (status in (200, 429) and _DAILY.search(detail)):
        return "quota"
    if status == 413 or token_allowance(detail):
        return "too_long"
    if status < 500 and _QUOTA.search(detail) and not _TEMPORARY.search(detail):
        return "quota"
    if status in (200, 400) and _TOO_LONG.search(detail):
        return "too_long"
    if status in (401, 403, 404) or (status not in (408, 409, 429) and status < 500 and setup_hint(detail)):
        return "setup"
    if 400 <= status < 500 and status not in (408, 409, 429):
        return "rejected"
    if status in (429, 503, 529) or _BUSY.search(detail):
        return "busy"
    return "rejected" if status == 200 and _REJECTED.search(detail) else "transient"


def setup_hint(detail: str, key: str = "Check the agent's key, or renew it") -> str:
    """The remedy for an error that every node would meet, or '' if its wording is not known."""
    hints = (hint for words, hint in _SETUP_HINTS.items() if re.search(words, detail, re.I))
    return next(hints, "").format(key=key)


def token_allowance(detail: str) -> int | None:
    """The account's tokens per minute, if the error says that one request was larger than that."""
    return int(found[1]) if (found := _OVER_ALLOWANCE.search(detail)) else None


def wait_in(detail: str) -> float:
    """The seconds that an error's text asks for, as in "try again in 1m8.2s"."""
    if _DAILY.search(detail):  # Gemini's daily limit names a short wait, which does not help
        return 0
    if reset := _RESET.search(detail):
        try:
            return max(datetime.fromisoformat(f"{reset[1]}T{reset[2]}Z").timestamp() - time.time(), 0)
        except ValueError:
            return 0
    amounts = re.findall(_AMOUNT, found[1].lower()) if (found := _WAIT.search(detail)) else []
    return sum(float(amount) * _SECONDS[unit] for amount, unit in amounts)


def _wait_in_headers(headers: Mapping[str, str]) -> float:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) / per_second
    if date := email.utils.parsedate_tz(headers.get("retry-after", "")):
        return max(email.utils.mktime_tz(date) - time.time(), 0)
    return 0


def connection_failure(error: Exception) -> CallFailed:
    # Only a request that was never sent is certain to be free.
    never_sent = type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout")
    text = f"{error} {error.__cause__ or ''}".strip()
    return CallFailed("transient", text, "nothing" if never_sent else "everything")


def cut_short() -> CallFailed:
    return CallFailed("transient", "The stream ended before the reply did.")


def discarded(reason: str, usage: Usage | None) -> CallFailed:
    return CallFailed("transient", f"The reply was discarded: it ended with {reason}.", usage=usage)
