"""The messages between the tool loop and the API adapters. No vendor's own types leave an adapter."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from rootrun.events import Usage
from rootrun.models.clouds.cloud import Cloud

# done: the reply ended normally. truncated: it hit the output limit. unfinished: resend it to get the rest.
# malformed: the vendor could not parse the model's tool call.
Stop = Literal["done", "truncated", "malformed", "unfinished", "refused", "rejected", "context_full"]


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
    # As the reply names them. An account's default for either can cost more than the list price.
    tier: str = ""
    region: str = ""


@dataclass(frozen=True)
class Image:
    media_type: str
    base64: str

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


@dataclass(frozen=True)
class Result:
    call: str
    text: str
    error: bool = False  # the tool could not run the call
    failed: bool = False  # `error` is set, or the call's command did not exit 0
    image: Image | None = None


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
    cloud: Cloud | None = None

    @property
    def served_as(self) -> str:
        """The model's name in a request."""
        return self.cloud.model if self.cloud else self.model


class Adapter(Protocol):
    async def complete(self, system: str, tools: Sequence[Tool], history: History) -> Completion:
        """One streamed call, with no retry. Raises CallFailed unless the stream reached a proper end."""

    async def close(self) -> None: ...
