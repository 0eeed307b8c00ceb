"""The Chat Completions API, as Gemini, xAI, DeepSeek, Mistral, OpenRouter, Ollama and llama.cpp serve it."""

import json
import re
import secrets
from collections.abc import Sequence
from typing import Any

from rootrun.events import Usage
from rootrun.models import failures
from rootrun.models import messages as m
from rootrun.models.openai_client import OpenAIClient, function_spec

_STOPS: dict[str, m.Stop] = {
    "stop": "done",
    "tool_calls": "done",
    "function_call": "done",
    "length": "truncated",
    "content_filter": "refused",
    "model_length": "context_full",
}
_MALFORMED = re.compile("function_call_filter|malformed_|unexpected_tool_call", re.I)  # all are Gemini's


class ChatCompletions(OpenAIClient):
    async def complete(self, system: str, tools: Sequence[m.Tool], history: m.History) -> m.Completion:
        family, vendor = self._endpoint.family, self._endpoint.vendor
        # OpenAI's own service no longer accepts `max_tokens`, but most other servers accept only that.
        closed_gpt = family == "openai" and "gpt-oss" not in self._endpoint.model
        request: dict[str, Any] = {
            "model": self._endpoint.served_as,
            "messages": [{"role": "system", "content": system}, *_messages(history, family, vendor)],
            "tools": [{"type": "function", "function": function_spec(tool)} for tool in tools],
            "max_completion_tokens" if closed_gpt else "max_tokens": self._endpoint.max_tokens,
        }
        if vendor != "mistral":  # Mistral refuses unknown fields, and always sends usage
            request["stream_options"] = {"include_usage": True}
        if vendor == "openrouter" and family == "anthropic":  # Claude caches only when asked
            request["extra_body"] = {"cache_control": {"type": "ephemeral"}}
        if self._endpoint.effort:
            request["reasoning_effort"] = self._endpoint.effort
        reply = _Reply()
        # The SDK's own stream helper fails on tool calls that have no index.
        completions = self._client.chat.completions
        async with self._failures() as progress, await completions.create(stream=True, **request) as stream:
            async for chunk in stream:
                reply.add(chunk.to_dict(warnings=False))
                progress.output = reply.begun
        return reply.completion()


def _messages(history: m.History, family: str, vendor: str) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    images: list[dict[str, Any]] = []  # a tool's message can hold only text, so they follow the last one
    for entry in [*history, None]:
        if images and not isinstance(entry, m.Result):
            messages += [{"role": "assistant", "content": "Done."}] if family == "mistral" else []
            messages.append({"role": "user", "content": images})
            images = []
        last = messages[-1]["role"] if messages else None
        match entry:
            case m.Completion() if vendor == "deepseek":  # it needs the field even with no reasoning
                messages += [{"reasoning_content": " "} | message for message in entry.wire]
            case m.Completion():
                messages += entry.wire
            case m.Result():
                messages.append({"role": "tool", "tool_call_id": entry.call, "content": entry.text})
                if entry.image:
                    images.append({"type": "text", "text": entry.text})
                    images.append({"type": "image_url", "image_url": {"url": entry.image.url}})
            case m.Prompt() if last == "user" and isinstance(messages[-1]["content"], list):
                messages[-1]["content"].append({"type": "text", "text": entry.text})
            case m.Prompt() if last == "user":  # many chat templates insist that roles alternate
                messages[-1]["content"] += f"\n\n{entry.text}"
            case m.Prompt():
                if last == "tool" and family == "mistral":  # it refuses a user message after a tool's
                    messages.append({"role": "assistant", "content": "Done."})
                messages.append({"role": "user", "content": entry.text})
    return messages


class _Reply:
    """Joins streamed deltas into one assistant message."""

    def __init__(self) -> None:
        self.message: dict[str, Any] = {"role": "assistant", "content": ""}
        self.thinking: list[dict[str, Any]] = []
        self.calls: list[dict[str, Any]] = []
        self.by_index: dict[int | None, dict[str, Any]] = {}
        self.finish: str | None = None
        self.usage: Usage | None = None
        self.tier = ""
        self.begun = False  # whether any output has streamed

    def add(self, chunk: dict[str, Any]) -> None:
        self.tier = str(chunk.get("service_tier") or self.tier)
        if counts := chunk.get("usage"):
            prompt, cache = counts.get("prompt_tokens") or 0, counts.get("prompt_tokens_details") or {}
            # Gemini and xAI count reasoning in the total only.
            output = max(counts.get("completion_tokens") or 0, (counts.get("total_tokens") or 0) - prompt)
            read, written = cache.get("cached_tokens") or 0, cache.get("cache_write_tokens") or 0
            self.usage = Usage(prompt, output, read, written)
        for choice in chunk.get("choices") or ():
            self.finish = choice.get("finish_reason") or self.finish
            if _MALFORMED.search(native := choice.get("native_finish_reason") or ""):  # from OpenRouter
                self.finish = native
            delta = choice.get("delta") or {}
            self.begun |= any(piece for key, piece in delta.items() if key != "role")
            if isinstance(parts := delta.get("content"), list):  # Mistral's reasoning models
                delta["content"] = "".join(part.get("text", "") for part in parts)
                for part in parts:
                    if part.get("type") == "thinking":
                        self._add_thinking(part)
            for detail in delta.get("reasoning_details") or ():
                self._add_detail(detail)
            for key in ("content", "refusal", "reasoning_content", "reasoning"):
                if piece := delta.get(key):
                    self.message[key] = self.message[key] + piece if key in self.message else piece
            if extra := delta.get("extra_content"):
                self.message["extra_content"] = extra
            for piece in delta.get("tool_calls") or ():
                self._add_call(piece)

    def _add_thinking(self, piece: dict[str, Any]) -> None:
        if not self.thinking or "signature" in self.thinking[-1]:
            self.thinking.append({"type": "thinking", "thinking": [{"type": "text", "text": ""}]})
        block = self.thinking[-1]
        block["thinking"][0]["text"] += "".join(part.get("text", "") for part in piece["thinking"])
        if signature := piece.get("signature"):
            block["signature"] = signature

    def _add_detail(self, piece: dict[str, Any]) -> None:
        """OpenRouter streams reasoning in pieces, but a signature is valid only for a whole block."""
        details = self.message.setdefault("reasoning_details", [])
        last = details[-1] if details else {}
        if last.get("type") == piece["type"] == "reasoning.text" and last.get("index") == piece.get("index"):
            text = (last.get("text") or "") + (piece.get("text") or "")
            last |= {key: value for key, value in piece.items() if value} | {"text": text}
        else:
            details.append(piece)

    def _add_call(self, piece: dict[str, Any]) -> None:
        call = self.by_index.get(piece.get("index"))
        if call is None or (piece.get("id") or call["id"]) != call["id"]:  # Gemini gives no index
            id = piece.get("id") or secrets.token_hex(5)[:9]
            call = {"id": id, "type": "function", "function": {"name": "", "arguments": ""}}
            self.by_index[piece.get("index")] = call
            self.calls.append(call)
        function = piece.get("function") or {}
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        arguments = function.get("arguments") or ""  # Mistral may send an object
        call["function"]["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)
        if extra := piece.get("extra_content"):  # Gemini's thought signature
            call["extra_content"] = extra

    def completion(self) -> m.Completion:
        if not self.finish:
            raise failures.cut_short()
        if _MALFORMED.search(self.finish):
            return m.Completion("malformed", self.message["content"], [], [], self.usage, self.tier)
        stop = _STOPS.get(self.finish.partition(":")[0])  # Gemini: "content_filter: RECITATION"
        if not stop:
            raise failures.discarded(self.finish, self.usage)
        calls = []
        for call in self.calls:
            function = call["function"]
            # A call with no arguments can arrive as an empty string.
            calls.append(m.Call(call["id"], function["name"], function["arguments"] or "{}"))
            try:
                json.loads(function["arguments"])
            except ValueError:  # servers refuse a history that contains broken JSON
                function["arguments"] = "{}"
        refusal = self.message.pop("refusal", "")
        message = self.message | ({"tool_calls": self.calls} if calls else {})
        text = self.message["content"]
        if self.thinking:
            message["content"] = self.thinking + ([{"type": "text", "text": text}] if text else [])
        raw = [message] if calls or text else []
        return m.Completion(
            "refused" if refusal else stop, refusal or text, calls, raw, self.usage, self.tier
        )
