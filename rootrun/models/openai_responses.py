"""The OpenAI Responses API."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rootrun.events import Usage
from rootrun.models import failures
from rootrun.models import messages as m
from rootrun.models.openai_client import OpenAIClient, function_spec

_ENDS = ("response.completed", "response.incomplete", "response.failed")
_TAKES_BREAKPOINTS = re.compile(r"gpt-(5\.[6-9]|[6-9])")


class OpenAIResponses(OpenAIClient):
    async def complete(self, system: str, tools: Sequence[m.Tool], history: m.History) -> m.Completion:
        request: dict[str, Any] = {
            "model": self._endpoint.served_as,
            "instructions": system,
            "input": [item for entry in history for item in _items(entry)],
            "tools": [{"type": "function", **function_spec(tool), "strict": False} for tool in tools],
            "max_output_tokens": self._endpoint.max_tokens,
            "prompt_cache_key": hashlib.sha256(system.encode()).hexdigest()[:32],
            "store": False,
            "service_tier": "default",  # a project's own default can cost several times the reservation
        }
        if self._endpoint.sdk_defaults and _TAKES_BREAKPOINTS.match(self._endpoint.model):
            # These models cache only the whole request, unless it marks the part that all nodes share.
            shared = {"type": "input_text", "text": request.pop("instructions")}
            shared["prompt_cache_breakpoint"] = {"mode": "explicit"}
            request["input"].insert(0, {"role": "developer", "content": [shared]})
        if self._endpoint.effort:
            request["reasoning"] = {"effort": self._endpoint.effort}
        # The SDK's own stream helper raises on an incomplete reply, and adds fields that the API refuses.
        responses = self._client.responses
        async with self._failures() as progress, await responses.create(stream=True, **request) as stream:
            async for event in stream:
                if event.type == "error":
                    raise progress.failure(str(event.to_dict(warnings=False)))
                if event.type in _ENDS:
                    body: Any = event.to_dict(warnings=False)
                    return _completion(body["response"], progress)
                progress.output |= hasattr(event, "output_index")
        raise failures.cut_short()


def _items(entry: m.Message) -> list[dict[str, Any]]:
    match entry:
        case m.Completion():
            return entry.wire
        case m.Prompt():
            return [{"role": "user", "content": entry.text}]
        case m.Result(image=m.Image() as image):
            shown = {"type": "input_image", "image_url": image.url, "detail": "high"}
            output = [{"type": "input_text", "text": entry.text}, shown]
            return [{"type": "function_call_output", "call_id": entry.call, "output": output}]
        case m.Result():
            return [{"type": "function_call_output", "call_id": entry.call, "output": entry.text}]


def _completion(response: dict[str, Any], progress: failures.Progress) -> m.Completion:
    usage = _usage(response["usage"]) if response.get("usage") else None
    if response["status"] not in ("completed", "incomplete"):
        failure = progress.failure(str(response.get("error") or f"The reply was {response['status']}."))
        raise replace(failure, usage=usage)
    items = list(response.get("output") or [])
    while items and items[-1]["type"] == "reasoning":  # the API refuses it with no item after it
        items.pop()
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    reason = (response.get("incomplete_details") or {}).get("reason")
    refused = reason == "content_filter" or any(part["type"] == "refusal" for part in parts)
    calls = [m.Call(i["call_id"], i["name"], i["arguments"]) for i in items if i["type"] == "function_call"]
    stop: m.Stop = "refused" if refused else "done" if response["status"] == "completed" else "truncated"
    text = "\n".join(part.get("text") or part.get("refusal") or "" for part in parts)
    return m.Completion(stop, text, calls, items, usage, tier=str(response.get("service_tier") or ""))


def _usage(counts: dict[str, Any]) -> Usage:
    cache = counts.get("input_tokens_details") or {}
    read, written = cache.get("cached_tokens") or 0, cache.get("cache_write_tokens") or 0
    return Usage(counts.get("input_tokens") or 0, counts.get("output_tokens") or 0, read, written)
