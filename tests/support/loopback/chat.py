"""Chat Completions, with the quirks of Gemini and Mistral where the model's name shows them."""

import time
from itertools import pairwise

from .meter import REASONING_TOKENS
from .rules import check_content, check_fields, check_tools, require, texts
from .signing import new_tag, sign, tag_of, thought
from .sse import pieces, unnamed

NAME = "chat"
PARAMETERS = """max_completion_tokens max_tokens metadata n parallel_tool_calls prompt_cache_key
    prompt_cache_options reasoning_effort response_format safety_identifier seed service_tier stop store
    stream_options tool_choice tools user verbosity"""
MESSAGES = {
    "system": ("role content", "name"),
    "developer": ("role content", "name"),
    "user": ("role content", "name"),
    "assistant": ("role", "content name reasoning_content refusal tool_calls"),
    "tool": ("role content tool_call_id", "name"),
}
MISTRAL = ("mistral", "codestral", "devstral", "magistral", "ministral")
OUTPUT_LIMITS = ("length",)
OPENING_EVENTS = 1


def authorized(headers):
    return True


def is_gemini(body):
    return "gemini" in body["model"].lower()


def extra_content(call_id):
    return {"google": {"thought_signature": sign(call_id)}}


def served_on(body, say):
    asked = body.get("service_tier", "auto")
    return {"service_tier": say.tier if asked == "auto" else asked} if say.tier else {}


def tools(body):
    return [tool["function"] for tool in body.get("tools", [])]


def parts(body):
    return [tools(body), *body["messages"]]


def breakpoints(body):
    return [len(parts(body)) - 1]


def check(body):
    check_fields(body, "body", "model messages stream", PARAMETERS)
    require(body.get("tool_choice", "auto") in ("auto", "none"), "tool_choice: a tool cannot be forced")
    for n, tool in enumerate(body.get("tools", [])):
        check_fields(tool, f"tools.{n}", "type function")
        require(tool["type"] == "function", f"tools.{n}.type: must be function")
        check_fields(tool["function"], f"tools.{n}.function", "name parameters", "description strict")
    check_tools(tools(body), "parameters", "openai")
    require(body["messages"], "messages: at least one is required")
    for n, message in enumerate(body["messages"]):
        check_message(message, f"messages.{n}", is_gemini(body))
    roles = [message["role"] for message in body["messages"]]
    require(roles[-1] != "assistant", "messages: assistant prefill is not supported")
    check_pairs(body["messages"])
    if any(name in body["model"].lower() for name in MISTRAL):
        require(("tool", "user") not in pairwise(roles), "Unexpected role 'user' after role 'tool'")
        require("stream_options" not in body, "stream_options: Extra inputs are not permitted")


def check_message(message, where, gemini):
    require(message["role"] in MESSAGES, f"{where}.role: unknown role")
    check_fields(message, where, *MESSAGES[message["role"]])
    calls, content = message.get("tool_calls"), message.get("content")
    require(calls != [], f"{where}.tool_calls: must be non-empty")
    if isinstance(content, list) or not (calls or message["role"] == "tool"):
        check_content(content, f"{where}.content", "text")
    for n, call in enumerate(calls or []):
        at = f"{where}.tool_calls.{n}"
        check_fields(call, at, "id type function", "extra_content" if gemini else "")
        check_fields(call["function"], f"{at}.function", "name arguments")
        require(isinstance(call["function"]["arguments"], str), f"{at}.function.arguments: must be a string")
        reasoned = message.get("reasoning_content") == thought(tag_of(call["id"]))
        require(reasoned, f"{where}.reasoning_content: must be sent back unchanged with its tool calls")
        signed = not gemini or call.get("extra_content") == extra_content(call["id"])
        require(signed, f"{at}: the thought_signature is missing or invalid")


def check_pairs(messages):
    calls = []
    for message in messages:
        if message["role"] == "tool":
            call = message["tool_call_id"]
            require(call in calls, f"messages: result {call} has no call in the previous reply")
            calls.remove(call)
        elif calls:
            break
        else:
            calls = [call["id"] for call in message.get("tool_calls") or []]
    require(not calls, f"messages: calls {calls} have no result straight after them")


def transcript(body):
    for message in body["messages"]:
        if message["role"] == "assistant":
            yield "reply", ""
        elif message["role"] == "tool":
            yield "result", "".join(texts(message["content"]))
        else:
            for text in texts(message["content"]):
                yield "prompt" if message["role"] == "user" else "system", text


def stream(body, say, usage):
    """Return the events of the reply's content, and those that end it."""
    tag = new_tag()
    base = {
        "id": f"chatcmpl-{tag}",
        "object": "chat.completion.chunk",
        "created": int(time.time()),
        "model": body["model"],
    } | served_on(body, say)

    def chunk(delta, finish=None):
        return unnamed(base | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    ending = [chunk({}, say.stop or ("tool_calls" if say.calls else "stop"))]
    unasked = any(name in body["model"].lower() for name in MISTRAL)
    if say.usage and (unasked or (body.get("stream_options") or {}).get("include_usage")):
        cached = {"cached_tokens": usage["cache_read"], "cache_write_tokens": usage["cache_write"]}
        counts = {
            "prompt_tokens": usage["input"],
            "prompt_tokens_details": cached,
            "completion_tokens": usage["output"],
            "completion_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
            "total_tokens": usage["input"] + usage["output"],
        }
        ending.append(unnamed(base | {"choices": [], "usage": counts}))
    return [chunk(delta) for delta in deltas(say, tag, is_gemini(body))], [*ending, "data: [DONE]\n\n"]


def deltas(say, tag, gemini):
    yield {"role": "assistant", "content": None}
    yield from ({"reasoning_content": piece} for piece in pieces(thought(tag)))
    yield from ({"content": piece} for piece in pieces(say.text))
    for n, (name, arguments) in enumerate(say.encoded_calls(OUTPUT_LIMITS)):
        call = {"id": f"call_{tag}_{n}", "type": "function"}
        if gemini:
            # With no index to join pieces by, each call arrives whole.
            call["function"] = {"name": name, "arguments": arguments}
            yield {"tool_calls": [call | {"extra_content": extra_content(call["id"])}]}
        else:
            yield {"tool_calls": [call | {"index": n, "function": {"name": name, "arguments": ""}}]}
            for piece in pieces(arguments):
                yield {"tool_calls": [{"index": n, "function": {"arguments": piece}}]}


def error(status, kind, message):
    usual = "server_error" if status >= 500 else "invalid_request_error"
    code = kind or {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(status)
    return {"error": {"message": message, "type": kind or usual, "param": None, "code": code}}


def error_event(kind, message, sequence_number):
    return unnamed(error(500, kind, message))
