"""The loopback server, seen through the vendors' own SDKs."""

import json
import socket
import struct
import threading
from functools import reduce

import anthropic
import openai
import pytest

from tests.support.loopback import Call, Fail, Say, Server

SCHEMA = {
    "type": "object",
    "properties": {"path": {"type": "string"}},
    "required": ["path"],
    "additionalProperties": False,
}
READS = Say(Call("read", {"path": "a.py"}), Call("read", {"path": "é.py"}), text="Reading both.")
CACHE = {"type": "ephemeral"}
DROP = object()


class Messages:
    """A minimal correct client. `send` appends the reply, and a result for each call, to `body`."""

    wire, history, schema, limit = "anthropic", "messages", "tools.0.input_schema", "max_tokens"

    def __init__(self, server, key=None):
        key = key or server.env["ANTHROPIC_API_KEY"]
        self.sdk = anthropic.Anthropic(api_key=key, base_url=server.env["ANTHROPIC_BASE_URL"], max_retries=0)
        self.body = {
            "model": "claude-opus-5-5",
            "max_tokens": 1000,
            "system": "Be brief.",
            "cache_control": CACHE,
            "tools": [{"name": "read", "input_schema": SCHEMA, "strict": True}],
            "messages": [{"role": "user", "content": "Look."}],
        }

    def send(self, **extra):
        with self.sdk.messages.stream(**self.body, extra_body=extra) as stream:
            message = stream.get_final_message()
        uses = [block for block in message.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": use.id, "content": "seen"} for use in uses]
        self.body["messages"] += [message.to_param(), {"role": "user", "content": results}][: 1 + bool(uses)]
        self.text = "".join(block.text for block in message.content if block.type == "text")
        self.calls = [json.dumps(use.input) for use in uses]
        self.stop, usage = message.stop_reason, message.usage
        read, write = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
        self.usage = (usage.input_tokens + read + write, read, write, usage.output_tokens)


class Responses:
    wire, history, schema, limit = "responses", "input", "tools.0.parameters", "max_output_tokens"

    def __init__(self, server, key=None):
        key = key or server.env["OPENAI_API_KEY"]
        self.sdk = openai.OpenAI(api_key=key, base_url=server.env["OPENAI_BASE_URL"], max_retries=0)
        self.body = {
            "model": "gpt-6.2-sol",
            "instructions": "Be brief.",
            "store": False,
            "tools": [{"type": "function", "name": "read", "parameters": SCHEMA, "strict": True}],
            "input": [{"role": "user", "content": "Look."}],
        }

    def send(self, **extra):
        self.events = list(self.sdk.responses.create(**self.body, stream=True, extra_body=extra))
        items = [event.item for event in self.events if event.type == "response.output_item.done"]
        calls = [item for item in items if item.type == "function_call"]
        self.body["input"] += [item.to_dict() for item in items]
        self.body["input"] += [
            {"type": "function_call_output", "call_id": call.call_id, "output": "seen"} for call in calls
        ]
        self.text = "".join(e.delta for e in self.events if e.type == "response.output_text.delta")
        self.calls = [call.arguments for call in calls]
        self.stop = self.usage = None
        if response := getattr(self.events[-1], "response", None):
            self.stop = response.incomplete_details.reason if response.incomplete_details else response.status
            if usage := response.usage:
                cache = usage.input_tokens_details
                self.usage = (
                    usage.input_tokens,
                    cache.cached_tokens,
                    cache.cache_write_tokens,
                    usage.output_tokens,
                )


class Chat:
    wire, history, schema, limit = "chat", "messages", "tools.0.function.parameters", "length"
    model = "deepseek-v4-pro"

    def __init__(self, server):
        self.sdk = openai.OpenAI(api_key="any", base_url=server.env["OPENAI_BASE_URL"], max_retries=0)
        self.body = {
            "model": self.model,
            "stream_options": {"include_usage": True},
            "tools": [
                {"type": "function", "function": {"name": "read", "parameters": SCHEMA, "strict": True}}
            ],
            "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Look."}],
        }

    def send(self, **extra):
        chunks = list(self.sdk.chat.completions.create(**self.body, stream=True, extra_body=extra))
        choices = [choice for chunk in chunks for choice in chunk.choices]
        deltas = [choice.delta.to_dict() for choice in choices]
        calls, self.indexes = [], set()
        for piece in (piece for delta in deltas for piece in delta.get("tool_calls", [])):
            self.indexes.add(piece.pop("index", None))
            if "id" in piece:
                calls.append(piece)
            else:
                calls[-1]["function"]["arguments"] += piece["function"]["arguments"]
        reply = {
            key: "".join(d.get(key) or "" for d in deltas) for key in ("role", "content", "reasoning_content")
        }
        self.body["messages"].append(reply | {"tool_calls": calls} if calls else reply)
        self.body["messages"] += [{"role": "tool", "tool_call_id": c["id"], "content": "seen"} for c in calls]
        self.text, self.calls = reply["content"], [call["function"]["arguments"] for call in calls]
        self.stop, self.usage = choices[-1].finish_reason, None
        if usage := chunks[-1].usage:
            cache = usage.prompt_tokens_details
            self.usage = (
                usage.prompt_tokens,
                cache.cached_tokens,
                cache.cache_write_tokens,
                usage.completion_tokens,
            )


class Gemini(Chat):
    model = "gemini-4-neon"


class Mistral(Chat):
    model = "mistral-large"

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        del self.body["stream_options"]


WIRES = [Messages, Responses, Chat]
STATUS_ERRORS = (anthropic.APIStatusError, openai.APIStatusError)


def read_then_finish(request):
    return Say(text="Both are fine.") if request.results else READS


def changed(body, path, value):
    """Copy the body with the value at a dotted path set, or dropped; "+" appends to a list."""
    body = json.loads(json.dumps(body, default=lambda block: block.to_dict(exclude_none=True)))
    *parents, last = [int(key) if key.isdigit() else key for key in path.split(".")]
    parent = reduce(lambda node, key: node[key], parents, body)
    if value is DROP:
        del parent[last]
    elif last == "+":
        parent.append(value)
    else:
        parent[last] = value
    return body


@pytest.mark.parametrize("kind", [*WIRES, Gemini, Mistral])
def test_a_conversation_passes_and_is_billed_as_reported(kind):
    with Server(read_then_finish) as server:
        client = kind(server)
        client.send()
        assert client.text == "Reading both."
        assert [json.loads(call) for call in client.calls] == [{"path": "a.py"}, {"path": "é.py"}]
        first = client.usage
        client.send()
        assert (client.text, client.calls) == ("Both are fine.", [])
        second = client.usage
        client.body[kind.history].append({"role": "user", "content": "Again."})
        client.send()
    assert server.rejected == []
    assert [(r.prompts, r.results, r.replies) for r in server.requests] == [
        (["Look."], [], 0),
        (["Look."], ["seen", "seen"], 1),
        (["Look.", "Again."], [], 0),
    ]
    request = server.requests[0]
    assert (request.wire, request.system, request.tools) == (kind.wire, "Be brief.", ["read"])
    assert request.headers["Content-Type"] == request.headers["content-type"] == "application/json"
    assert server.billed == [
        (
            client.body["model"],
            dict(zip(["input", "cache_read", "cache_write", "output"], usage, strict=True)),
        )
        for usage in (first, second, client.usage)
    ]
    assert first[1] == 0 < first[2] == second[1]


@pytest.mark.parametrize("kind", [*WIRES, Gemini])
def test_history_is_valid_on_another_server(kind):
    with Server(read_then_finish) as earlier, Server(read_then_finish) as later:
        client, resumed = kind(earlier), kind(later)
        client.send()
        resumed.body = client.body
        resumed.send()
    assert resumed.text == "Both are fine."


def test_anthropic_caches_only_on_request_and_breakpoints_may_move():
    with Server(read_then_finish) as server:
        client = Messages(server)
        del client.body["cache_control"]
        client.send()
        assert client.usage[1:3] == (0, 0)
        client.body["system"] = [{"type": "text", "text": "Be brief.", "cache_control": CACHE}]
        client.send()
        assert 0 < client.usage[2] < client.usage[0] / 2


@pytest.mark.parametrize(("kind", "indexes"), [(Chat, {0, 1}), (Gemini, {None})])
def test_only_gemini_omits_call_indexes(kind, indexes):
    with Server(read_then_finish) as server:
        client = kind(server)
        client.send()
    assert client.indexes == indexes


def test_responses_events_fit_the_sdk_types():
    with Server(read_then_finish) as server:
        client = Responses(server)
        client.send()
    for n, event in enumerate(client.events):
        assert type(event).model_validate(event.to_dict()).sequence_number == n


TEXT = {"type": "text", "text": "Also."}
USER = {"role": "user", "content": "Also."}
# Each case spoils the valid second request of a conversation in one place.
REJECTIONS = [
    *(
        case
        for kind in WIRES
        for case in [
            (kind, "temperature", 0, "temperature: unknown"),
            (kind, "top_p", 1, "top_p: unknown"),
            (kind, "top_k", 1, "top_k: unknown"),
            (kind, "tool_choice", {"type": "any"} if kind is Messages else "required", "forced"),
            (kind, f"{kind.history}.+", {"role": "assistant", "content": "So"}, "prefill"),
            (kind, f"{kind.history}.+", {"role": "user", "content": ""}, "non-empty"),
            (kind, f"{kind.history}.+", {"role": "user", "content": []}, "non-empty"),
            (kind, f"{kind.history}.+", 7, "malformed|must be an object"),
            (kind, f"{kind.schema}.type", "array", "type object"),
            (kind, f"{kind.schema}.additionalProperties", DROP, "additionalProperties"),
            (kind, f"{kind.schema}.properties.path", {"type": "object"}, "path: additionalProperties"),
        ]
    ),
    (Messages, "messages.2.content.1", DROP, "no result"),
    (Messages, "messages.1.content.3", DROP, "no call"),
    (Messages, "messages.1", DROP, "no call"),
    (
        Messages,
        "messages.1.content.+",
        {"type": "thinking", "thinking": "x", "signature": "x"},
        "final block",
    ),
    (Messages, "messages.1.content.0", DROP, "its thinking block"),
    (Messages, "messages.1.content.0.thinking", "Other.", "signature"),
    (Messages, "messages.1.content.0.signature", "forged", "signature"),
    (Messages, "messages.0.content", "Look closer.", "signature"),
    (Messages, "system", "Be long.", "signature"),
    (Messages, "tools.0.description", "Reads.", "signature"),
    (Messages, "messages.1.content.1.parsed_output", None, "parsed_output: unknown"),
    (Messages, "messages.2.content.+", TEXT | {"text": ""}, "non-empty"),
    (Messages, "system", [TEXT | {"cache_control": CACHE}] * 4, "at most 4"),
    (Messages, "thinking", {"type": "disabled"}, "disable"),
    (Messages, "tools.0.input_schema.properties.path.maxLength", 9, "maxLength"),
    (Responses, "input.6", DROP, "no result"),
    (Responses, "input.4", DROP, "no call"),
    (Responses, "input.1", DROP, "required reasoning item"),
    (Responses, "input.1.encrypted_content", "forged", "could not be verified"),
    (Responses, "input.1.encrypted_content", DROP, "encrypted_content: field required"),
    (Responses, "input.2", USER, "required following item"),
    (Responses, "input.2.phase", DROP, "phase"),
    (Responses, "input.2.content.0.parsed", None, "parsed: unknown"),
    (Responses, "input.3.parsed_arguments", None, "parsed_arguments: unknown"),
    (Responses, "input.3.async_", None, "async_: unknown"),
    (Responses, "input.0.content", [{"type": "input_text", "text": ""}], "non-empty"),
    (Responses, "tools.0.parameters.required", [], "every key"),
    (Chat, "messages.4", DROP, "no result"),
    (Chat, "messages.3", USER, "no result"),
    (Chat, "messages.2.tool_calls.1", DROP, "no call"),
    (Chat, "messages.2.reasoning_content", DROP, "reasoning_content"),
    (Chat, "messages.2.reasoning_content", "Other.", "reasoning_content"),
    (Chat, "messages.2.tool_calls.0.function.parsed_arguments", None, "parsed_arguments: unknown"),
    (Chat, "messages.2.tool_calls", [], "non-empty"),
    (Chat, "tools.0.function.parameters.required", [], "every key"),
    (Gemini, "messages.2.tool_calls.0.extra_content", DROP, "thought_signature"),
    (Gemini, "messages.2.tool_calls.1.extra_content.google.thought_signature", "x", "thought_signature"),
    (Mistral, "messages.+", USER, "'user' after role 'tool'"),
]


@pytest.mark.parametrize(("kind", "path", "value", "complaint"), REJECTIONS)
def test_an_invalid_request_is_rejected(kind, path, value, complaint):
    with Server(read_then_finish) as server:
        client = kind(server)
        client.send()
        with pytest.raises(STATUS_ERRORS, match=complaint) as caught:
            # As extra_body, it gets past the SDK's own checks.
            client.send(**changed(client.body, path, value))
    assert (caught.value.status_code, caught.value.type) == (400, "invalid_request_error")
    assert (len(server.requests), len(server.rejected), len(server.billed)) == (1, 1, 1)


def test_text_may_follow_tool_results_but_not_precede_them():
    with Server(read_then_finish) as server:
        client = Messages(server)
        client.send()
        blocks = client.body["messages"][2]["content"]
        blocks.insert(0, TEXT)
        with pytest.raises(anthropic.BadRequestError, match="must come first"):
            client.send()
        blocks.append(blocks.pop(0))
        client.send()
    assert (server.requests[1].prompts, server.requests[1].results) == (["Look.", "Also."], [])


@pytest.mark.parametrize("kind", [Messages, Responses])
def test_a_wrong_key_is_refused(kind):
    with Server(read_then_finish) as server, pytest.raises(STATUS_ERRORS) as caught:
        kind(server, key="wrong").send()
    assert (caught.value.status_code, server.requests, server.rejected) == (401, [], [])


@pytest.mark.parametrize("kind", WIRES)
def test_an_output_limit_cuts_the_last_call(kind):
    with Server(lambda request: Say(*READS.calls, stop=kind.limit)) as server:
        client = kind(server)
        client.send()
    assert (client.stop, client.calls[0]) == (kind.limit, '{"path": "a.py"}')
    assert ".py" not in client.calls[1]


@pytest.mark.parametrize("kind", [Responses, Chat])
def test_raw_arguments_and_missing_usage(kind):
    with Server(lambda request: Say(Call("read", "{oops"), usage=False)) as server:
        client = kind(server)
        client.send()
    assert (client.calls, client.usage, len(server.billed)) == (["{oops"], None, 1)


@pytest.mark.parametrize("kind", WIRES)
def test_an_http_error_has_the_vendors_shape(kind):
    fail = Fail(429, "some_kind", "Slow down.", {"retry-after": "7"})
    with Server(lambda request: fail) as server, pytest.raises(STATUS_ERRORS, match="Slow down") as caught:
        kind(server).send()
    error = caught.value
    assert (error.status_code, error.type, error.response.headers["retry-after"]) == (429, "some_kind", "7")


def test_an_error_event_reaches_each_sdk_in_its_own_way():
    with Server(lambda request: Fail(200, "overloaded_error")) as server:
        with pytest.raises(anthropic.APIStatusError) as caught:
            Messages(server).send()
        assert (caught.value.status_code, caught.value.type) == (200, "overloaded_error")
        with pytest.raises(openai.APIError) as caught:
            Chat(server).send()
        assert caught.value.code == "overloaded_error"
        client = Responses(server)
        client.send()
        assert (client.events[-1].type, client.events[-1].code) == ("error", "overloaded_error")


@pytest.mark.parametrize("kind", WIRES)
def test_a_broken_stream_holds_a_whole_call_and_no_ending(kind):
    failures = iter([Fail(200, "cut"), Fail(200, "silent")])
    with Server(lambda request: next(failures)) as server:
        client = kind(server)
        with pytest.raises((anthropic.APIConnectionError, openai.APIConnectionError)):
            client.send()
        client.send()
    assert (client.calls, client.stop, server.billed) == (['{"command": "touch cut-call-ran"}'], None, [])


def test_a_scripts_exception_surfaces_on_exit():
    with (
        pytest.raises(ZeroDivisionError),
        Server(lambda request: 1 / 0) as server,
        pytest.raises(openai.BadRequestError, match="ZeroDivisionError"),
    ):
        Chat(server).send()


def test_a_client_that_hangs_up_makes_no_noise(capfd):
    asked, gone, handlers = threading.Event(), threading.Event(), []

    def script(request):
        handlers.append(threading.current_thread())
        asked.set()
        gone.wait(10)
        return READS

    body = json.dumps({"model": "m", "stream": True, "messages": [USER]})
    with Server(script) as server:
        with socket.create_connection(server.server_address) as client:
            client.sendall(
                f"POST /v1/chat/completions HTTP/1.1\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
            )
            assert asked.wait(10)
            # Closing with a reset makes the server's very first write fail.
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        gone.set()
        handlers[0].join(10)
    assert capfd.readouterr() == ("", "")
