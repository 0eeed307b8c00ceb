"""OpenAI Responses. Nothing is stored, so each request must carry its whole history."""

import time

from .chat import error as error
from .chat import served_on
from .meter import REASONING_TOKENS
from .rules import check_content, check_fields, check_tools, require, texts
from .signing import new_tag, sign, tag_of, thought
from .sse import event, pieces

NAME = "responses"
KEY = "dummy-openai-key"
PARAMETERS = """context_management include instructions max_output_tokens max_tool_calls metadata moderation
    parallel_tool_calls prompt_cache_key prompt_cache_options prompt_cache_retention reasoning
    safety_identifier service_tier store stream_options text tool_choice tools truncation user"""
TOOL_FIELDS = "allowed_callers defer_loading description output_schema strict"
ITEMS = {
    "message": ("role content", "id phase status type"),
    "reasoning": ("type id summary encrypted_content", "content status"),
    "function_call": ("type call_id name arguments", "async caller id namespace status"),
    "function_call_output": ("type call_id output", "caller id name namespace status"),
}
OUTPUT_LIMITS = ("max_output_tokens",)
OPENING_EVENTS = 2


def authorized(headers):
    return headers["authorization"] == f"Bearer {KEY}"


def items(body):
    return [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]


def kind_of(item):
    return item.get("type", "message")


def from_model(item):
    return kind_of(item) in ("reasoning", "function_call") or item.get("role") == "assistant"


def reply_of(item):
    """Return the tag of the reply that the item came in, or "" if the client wrote it."""
    return tag_of(item.get("call_id") or item.get("id") or "") if from_model(item) else ""


def tools(body):
    return body.get("tools", [])


def parts(body):
    return [tools(body), body.get("instructions"), *items(body)]


def breakpoints(body):
    contents = ((n, item.get("content")) for n, item in enumerate(items(body), 2))
    marked = ((n, part) for n, content in contents if isinstance(content, list) for part in content)
    return [*(n for n, part in marked if "prompt_cache_breakpoint" in part), len(parts(body)) - 1]


def check(body):
    check_fields(body, "body", "model input stream", PARAMETERS)
    require(body.get("tool_choice", "auto") in ("auto", "none"), "tool_choice: a tool cannot be forced")
    for n, tool in enumerate(tools(body)):
        check_fields(tool, f"tools.{n}", "type name parameters", TOOL_FIELDS)
        require(tool["type"] == "function", f"tools.{n}.type: must be function")
    check_tools(tools(body), "parameters", "openai")
    require(items(body), "input: at least one item is required")
    for n, item in enumerate(items(body)):
        check_item(item, f"input.{n}")
    check_reasoning(items(body))
    require(items(body)[-1].get("role") != "assistant", "input: assistant prefill is not supported")
    check_pairs(items(body))


def check_item(item, where):
    kind = kind_of(item)
    require(kind in ITEMS, f"{where}.type: unknown item {kind}")
    check_fields(item, where, *ITEMS[kind])
    if kind == "function_call":
        require(isinstance(item["arguments"], str), f"{where}.arguments: must be a string")
    elif kind == "function_call_output" and not isinstance(item["output"], str):
        check_content(item["output"], f"{where}.output", "input_text")
    elif kind == "message" and item["role"] == "assistant":
        check_content(item["content"], f"{where}.content", "output_text", "annotations logprobs")
        require(item.get("phase") or not reply_of(item), f"{where}.phase: must be sent back")
    elif kind == "message":
        require(item["role"] in ("user", "system", "developer"), f"{where}.role: unknown role")
        check_content(item["content"], f"{where}.content", "input_text", "prompt_cache_breakpoint")


def check_reasoning(history):
    reasoned = set()
    for n, (item, following) in enumerate(zip(history, [*history[1:], {}], strict=True)):
        tag = reply_of(item)
        if kind_of(item) == "reasoning":
            genuine = item["encrypted_content"] == sign(item["id"])
            require(genuine, f"input.{n}: the encrypted_content could not be verified")
            require(tag not in reasoned, f"input.{n}: duplicate item {item['id']}")
            require(reply_of(following) == tag, f"input.{n}: reasoning without its required following item")
            reasoned.add(tag)
        elif tag or kind_of(item) == "function_call":
            require(tag in reasoned, f"input.{n}: {kind_of(item)} without its required reasoning item")


def check_pairs(history):
    calls = []
    for item in history:
        if kind_of(item) == "function_call":
            calls.append(item["call_id"])
        elif kind_of(item) == "function_call_output":
            require(item["call_id"] in calls, f"input: result {item['call_id']} has no call")
            calls.remove(item["call_id"])
    require(not calls, f"input: calls {calls} have no result")


def transcript(body):
    if body.get("instructions"):
        yield "system", body["instructions"]
    previous = {}
    for item in items(body):
        if kind_of(item) == "function_call_output":
            yield "result", "".join(texts(item["output"]))
        elif not from_model(item):
            for text in texts(item["content"]):
                yield "prompt" if item["role"] == "user" else "system", text
        elif kind_of(item) == "reasoning" or not from_model(previous):
            yield "reply", ""
        previous = item


def stream(body, say, usage):
    """Return the events of the reply's content, and those that end it."""
    tag = new_tag()
    response = {
        "id": f"resp_{tag}",
        "object": "response",
        "created_at": int(time.time()),
        "model": body["model"],
        "status": "in_progress",
        "error": None,
        "incomplete_details": None,
        "output": [],
        "parallel_tool_calls": body.get("parallel_tool_calls", True),
        "tool_choice": body.get("tool_choice", "auto"),
        "tools": tools(body),
        "usage": None,
    }
    events = [("created", {"response": response}), ("in_progress", {"response": response})]
    output = list(content(say, tag))
    if say.stop and len(output) > 1:
        output[-1]["status"] = "incomplete"
    for index, item in enumerate(output):
        events += [(name, data | {"output_index": index}) for name, data in item_events(item)]
    status = "incomplete" if say.stop else "completed"
    final = response | {"status": status, "output": output} | served_on(body, say)
    if say.stop:
        final["incomplete_details"] = {"reason": say.stop}
    if say.usage:
        cached = {"cached_tokens": usage["cache_read"], "cache_write_tokens": usage["cache_write"]}
        final["usage"] = {
            "input_tokens": usage["input"],
            "input_tokens_details": cached,
            "output_tokens": usage["output"],
            "output_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
            "total_tokens": usage["input"] + usage["output"],
        }
    events.append((status, {"response": final}))
    frames = [
        event({"type": f"response.{name}", "sequence_number": n, **data})
        for n, (name, data) in enumerate(events)
    ]
    return frames[:-1], frames[-1:]


def content(say, tag):
    yield {
        "type": "reasoning",
        "id": f"rs_{tag}",
        "summary": [{"type": "summary_text", "text": thought(tag)}],
        "encrypted_content": sign(f"rs_{tag}"),
    }
    if say.text:
        yield {
            "type": "message",
            "id": f"msg_{tag}",
            "role": "assistant",
            "status": "completed",
            "phase": "commentary" if say.calls else "final_answer",
            "content": [{"type": "output_text", "text": say.text, "annotations": [], "logprobs": []}],
        }
    for n, (name, arguments) in enumerate(say.encoded_calls(OUTPUT_LIMITS)):
        call = {"call_id": f"call_{tag}_{n}", "status": "completed", "name": name}
        if name == "exec":  # Codex's one tool for acting takes JavaScript, not JSON
            yield call | {"type": "custom_tool_call", "id": f"ctc_{tag}_{n}", "input": arguments}
        else:
            yield call | {"type": "function_call", "id": f"fc_{tag}_{n}", "arguments": arguments}


def item_events(item):
    at = {"item_id": item["id"]}
    if item["type"] == "reasoning":
        # The SDK warns that only the finished item's encrypted_content is whole.
        empty = {"summary": [], "encrypted_content": item["encrypted_content"][:8]}
        at["summary_index"] = 0
        filling = part_events("reasoning_summary_part", "reasoning_summary_text", item["summary"][0], at)
    elif item["type"] == "message":
        empty = {"content": [], "status": "in_progress"}
        at["content_index"] = 0
        filling = part_events("content_part", "output_text", item["content"][0], at, logprobs=[])
    elif item["type"] == "custom_tool_call":
        empty = {"input": "", "status": "in_progress"}
        filling = [("custom_tool_call_input.delta", at | {"delta": p}) for p in pieces(item["input"])]
    else:
        empty = {"arguments": "", "status": "in_progress"}
        filling = [("function_call_arguments.delta", at | {"delta": p}) for p in pieces(item["arguments"])]
        filling.append(("function_call_arguments.done", at | {"arguments": item["arguments"]}))
    return [("output_item.added", {"item": item | empty}), *filling, ("output_item.done", {"item": item})]


def part_events(part_name, text_name, part, at, **extra):
    yield f"{part_name}.added", at | {"part": part | {"text": ""}}
    for piece in pieces(part["text"]):
        yield f"{text_name}.delta", at | extra | {"delta": piece}
    yield f"{text_name}.done", at | extra | {"text": part["text"]}
    yield f"{part_name}.done", at | {"part": part}


def error_event(kind, message, sequence_number):
    data = {"type": "error", "code": kind or "server_error", "message": message, "param": None}
    return event(data | {"sequence_number": sequence_number})
