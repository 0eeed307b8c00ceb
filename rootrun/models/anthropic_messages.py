"""The Anthropic Messages API."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import anthropic

from rootrun.base.proxy import client_options
from rootrun.events import Usage
from rootrun.models import failures
from rootrun.models import messages as m

_STOPS: dict[str, m.Stop] = {
    "end_turn": "done",
    "tool_use": "done",
    "stop_sequence": "done",
    "max_tokens": "truncated",
    "pause_turn": "unfinished",
    "refusal": "refused",
    "model_context_window_exceeded": "context_full",
}
_NO_ADAPTIVE_THINKING = re.compile(r"claude-(3|\w+-4(-[015])?([-@]\d{8})?(-v\d(:\d)?)?$)")
_CACHE = {"type": "ephemeral"}
_PLACEHOLDER = {"type": "text", "text": "."}


class AnthropicMessages:
    def __init__(self, endpoint: m.Endpoint) -> None:
        self._endpoint = endpoint
        http = anthropic.DefaultAsyncHttpxClient(**client_options(endpoint.url))
        usual = partial(anthropic.AsyncAnthropic, api_key=endpoint.key, base_url=endpoint.url)
        client = endpoint.cloud.anthropic_client if endpoint.cloud else usual
        self._client: anthropic.AsyncAnthropic = client(max_retries=0, http_client=http)
        if not endpoint.sdk_defaults:
            self._client._custom_headers = {}  # from ANTHROPIC_CUSTOM_HEADERS. No option turns that off.

    async def close(self) -> None:
        await self._client.close()

    async def complete(self, system: str, tools: Sequence[m.Tool], history: m.History) -> m.Completion:
        specs = [{"name": t.name, "description": t.description, "input_schema": t.schema} for t in tools]
        request: dict[str, Any] = {
            "model": self._endpoint.served_as,
            "max_tokens": self._endpoint.max_tokens,
            # One cache point after the part that all nodes share, and one that follows the conversation.
            "system": [{"type": "text", "text": system, "cache_control": _CACHE}],
            "cache_control": _CACHE,
            "tools": specs,
            "messages": _messages(history),
        }
        if self._endpoint.cloud:  # not every cloud takes a cache point for the whole request
            last = request["messages"][-1]["content"]
            if "thinking" not in last[-1]["type"]:
                last[-1] = last[-1] | {"cache_control": _CACHE}
            del request["cache_control"]
        if not _NO_ADAPTIVE_THINKING.search(self._endpoint.model):
            request["thinking"] = {"type": "adaptive"}
        if self._endpoint.effort:
            request["output_config"] = {"effort": self._endpoint.effort}
        progress, ended = failures.Progress(), False
        try:
            async with self._client.messages.stream(**request) as stream:
                async for event in stream:
                    if event.type == "message_start" and event.message.usage:
                        progress.input = replace(_usage(event.message.usage), output=0)
                    progress.output |= event.type == "content_block_start"
                    ended |= event.type == "message_stop"
                if not ended:
                    raise failures.cut_short()
                return _completion(await stream.get_final_message())
        except anthropic.APIStatusError as error:
            if error.status_code == 200:
                raise progress.failure(str(error.body)) from None
            raise failures.http_failure(error.status_code, str(error.body), error.response.headers) from None
        except anthropic.APIConnectionError as error:
            raise failures.connection_failure(error) from None
        except (ValueError, RuntimeError) as error:  # the SDK could not parse what was streamed
            raise failures.CallFailed("transient", str(error)) from None


def _messages(history: m.History) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    for entry in history:
        blocks: list[dict[str, Any]]
        match entry:
            case m.Completion():
                role, blocks = "assistant", entry.wire
            case m.Prompt():
                role, blocks = "user", [{"type": "text", "text": entry.text}]
            case m.Result():
                text = entry.text or ("Error." if entry.error else "")  # an empty error is refused
                result = {"tool_use_id": entry.call, "content": text, "is_error": entry.error}
                if image := entry.image:
                    source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
                    result["content"] = [{"type": "text", "text": text}, {"type": "image", "source": source}]
                role, blocks = "user", [{"type": "tool_result", **result}]
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": list(blocks)})
    return messages


def _completion(message: anthropic.types.Message) -> m.Completion:
    if message.stop_reason not in _STOPS:  # schema_enforcement_failed, or a reason newer than this code
        raise failures.discarded(str(message.stop_reason), _usage(message.usage))
    blocks = message.content
    text = [b.text for b in blocks if b.type == "text" and b.text.strip()]
    if message.stop_details and message.stop_details.explanation:
        text.append(message.stop_details.explanation)
    calls = [m.Call(b.id, b.name, json.dumps(b.input)) for b in blocks if b.type == "tool_use"]
    raw = [{k: v for k, v in b.to_dict(exclude_none=True).items() if k != "parsed_output"} for b in blocks]
    stop, region = _STOPS[message.stop_reason], message.usage.inference_geo or ""
    return m.Completion(stop, "\n".join(text), calls, _replayable(raw), _usage(message.usage), region=region)


def _replayable(blocks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The API refuses blank text, a reply that ends with thinking, and thinking that has changed position."""
    kept: list[dict[str, Any]] = []
    for block in reversed(blocks):
        if block["type"] == "text" and not block["text"].strip():
            if any("thinking" in later["type"] for later in kept):
                kept.append(_PLACEHOLDER)
        elif kept or "thinking" not in block["type"]:
            kept.append(block)
    return kept[::-1]


def _usage(counts: anthropic.types.Usage) -> Usage:
    read, written = counts.cache_read_input_tokens or 0, counts.cache_creation_input_tokens or 0
    return Usage((counts.input_tokens or 0) + read + written, counts.output_tokens, read, written)
