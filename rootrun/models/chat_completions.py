"""Chat Completions, as Gemini, xAI, DeepSeek, Mistral, OpenRouter, Ollama and llama.cpp speak it."""

import json
import secrets
from collections.abc import Sequence
from typing import Any

from rootrun.events import Usage
from rootrun.models import messages as m
from rootrun.models.openai_client import OpenAIClient

_STOPS: dict[str, m.Stop] = {
    "stop": "done",
    "tool_calls": "done",
    "function_call": "done",
    "length": "truncated",
    "content_filter": "refused",
    "model_length": "context_full",
}


class ChatCompletions(OpenAIClient):
    async def complete(
        self, system: str, tools: Sequence[m.Tool], history: Sequence[m.Message]
    ) -> m.Completion:
        family = self._endpoint.family
        # OpenAI's own service has dropped `max_tokens`; most other servers know nothing else.
        closed_gpt = family == "openai" and "gpt-oss" not in self._endpoint.model
        request: dict[str, Any] = {
            "model": self._endpoint.model,
            "messages": [{"role": "system", "content": system}, *_messages(history, family)],
            "tools": [
                {
                    "type": "function",
                    "function": {"name": t.name, "description": t.description, "parameters": t.schema},
                }
                for t in tools
            ],
            "max_completion_tokens" if closed_gpt else "max_tokens": self._endpoint.max_tokens,
            "stream_options": {"include_usage": True},
        }
        if self._endpoint.effort:
            request["reasoning_effort"] = self._endpoint.effort
        reply = _Reply()
        # The SDK's own stream helper fails on tool calls that have no index.
        async with (
            self._failures(),
            await self._client.chat.completions.create(stream=True, **request) as stream,
        ):
            async for chunk in stream:
                reply.add(chunk.to_dict(warnings=False))
        return reply.completion()


def _messages(history: Sequence[m.Message], family: str) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    for entry in history:
        last = messages[-1]["role"] if messages else None
        match entry:
            case m.Completion():
                messages += entry.wire
            case m.Result():
                messages.append({"role": "tool", "tool_call_id": entry.call, "content": entry.text})
            case m.Prompt() if last == "user":  # many chat templates insist that roles alternate
                messages[-1]["content"] += f"\n\n{entry.text}"
            case m.Prompt():
                if last == "tool" and family == "mistral":  # it refuses a user straight after a tool
                    messages.append({"role": "assistant", "content": "Done."})
                messages.append({"role": "user", "content": entry.text})
    return messages


class _Reply:
    """Joins streamed deltas into one assistant message."""

    def __init__(self) -> None:
        self.message: dict[str, Any] = {"role": "assistant", "content": ""}
        self.calls: list[dict[str, Any]] = []
        self.by_index: dict[int | None, dict[str, Any]] = {}
        self.finish: str | None = None
        self.usage: Usage | None = None

    def add(self, chunk: dict[str, Any]) -> None:
        if counts := chunk.get("usage"):
            prompt, cache = counts.get("prompt_tokens") or 0, counts.get("prompt_tokens_details") or {}
            # Gemini and xAI count reasoning in the total only.
            output = max(counts.get("completion_tokens") or 0, (counts.get("total_tokens") or 0) - prompt)
            self.usage = Usage(
                prompt, output, cache.get("cached_tokens") or 0, cache.get("cache_write_tokens") or 0
            )
        for choice in chunk.get("choices") or ():
            self.finish = choice.get("finish_reason") or self.finish
            delta = choice.get("delta") or {}
            if isinstance(parts := delta.get("content"), list):  # Mistral's reasoning models
                delta["content"] = "".join(part.get("text", "") for part in parts)
            for key in ("content", "refusal", "reasoning_content", "reasoning", "reasoning_details"):
                if piece := delta.get(key):
                    self.message[key] = self.message[key] + piece if key in self.message else piece
            if extra := delta.get("extra_content"):
                self.message["extra_content"] = extra
            for piece in delta.get("tool_calls") or ():
                self._add_call(piece)

    def _add_call(self, piece: dict[str, Any]) -> None:
        call = self.by_index.get(piece.get("index"))
        if call is None or (piece.get("id") or call["id"]) != call["id"]:  # Gemini gives no index
            id = piece.get("id") or secrets.token_hex(5)[:9]
            call = {"id": id, "type": "function", "function": {"name": "", "arguments": ""}}
            self.by_index[piece.get("index")] = call
            self.calls.append(call)
        function = piece.get("function") or {}
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += function.get("arguments") or ""
        if extra := piece.get("extra_content"):  # Gemini's thought signature
            call["extra_content"] = extra

    def completion(self) -> m.Completion:
        if not self.finish:
            raise m.cut_short()
        if self.finish not in _STOPS:
            raise m.CallFailed("transient", f"The reply was discarded: its finish reason is {self.finish}.")
        calls = [m.Call(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in self.calls]
        for call in self.calls:
            try:
                json.loads(call["function"]["arguments"])
            except ValueError:  # servers refuse a history that holds broken JSON
                call["function"]["arguments"] = "{}"
        refusal = self.message.pop("refusal", "")
        message = self.message | ({"tool_calls": self.calls} if calls else {})
        return m.Completion(
            stop="refused" if refusal else _STOPS[self.finish],
            text=refusal or self.message["content"],
            calls=calls,
            wire=[message] if calls or message["content"] else [],
            usage=self.usage,
        )
