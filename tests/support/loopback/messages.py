"""Anthropic Messages."""

import re
from itertools import groupby

from .meter import REASONING_TOKENS
from .rules import check_content, check_fields, check_text, check_tools, require, texts
from .signing import new_tag, prefix_signatures, sign, thought
from .sse import event, pieces

NAME = "anthropic"
KEY = "dummy-anthropic-key"
PARAMETERS = """cache_control container diagnostics inference_geo metadata output_config service_tier speed
    stop_sequences system thinking tool_choice tools"""
TOOL_FIELDS = (
    "allowed_callers cache_control defer_loading description eager_input_streaming input_examples strict type"
)
BLOCKS = {
    ("system", "text"): ("type text", "cache_control citations"),
    ("user", "text"): ("type text", "cache_control citations"),
    ("user", "tool_result"): ("type tool_use_id", "cache_control content is_error status toolset_name"),
    ("assistant", "text"): ("type text", "cache_control citations"),
    ("assistant", "thinking"): ("type thinking signature", ""),
    ("assistant", "tool_use"): ("type id name input", "cache_control caller toolset_name"),
}
ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
OUTPUT_LIMITS = ("max_tokens", "model_context_window_exceeded")
OPENING_EVENTS = 2
SECOND_THOUGHT = "On second thought."


def authorized(headers):
    return headers["x-api-key"] == KEY or headers["authorization"] == f"Bearer {KEY}"


def as_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def prompt(body):
    """Return (role, block) pairs in the order the model reads them."""
    return [
        *(("tool", tool) for tool in tools(body)),
        *(("system", block) for block in as_blocks(body.get("system") or [])),
        *((item["role"], block) for item in body["messages"] for block in as_blocks(item["content"])),
    ]


def turns(body):
    """Join neighbouring messages of one role, as the API does."""
    return [
        (role, [block for message in messages for block in as_blocks(message["content"])])
        for role, messages in groupby(body["messages"], lambda message: message["role"])
    ]


def tools(body):
    return body.get("tools", [])


def nested(block):
    return as_blocks(block.get("content") or [])


def meaning(block):
    """Strip a block of what may change between requests without altering the history."""
    kept = {key: value for key, value in block.items() if key != "cache_control" and value is not None}
    return kept | {"content": [meaning(part) for part in nested(block)]}


def parts(body):
    return [(role, meaning(block)) for role, block in prompt(body)]


def breakpoints(body):
    blocks = [block for _, block in prompt(body)]
    marks = [n for n, block in enumerate(blocks) for b in (block, *nested(block)) if b.get("cache_control")]
    if body.get("cache_control") and len(blocks) - 1 not in marks:
        marks.append(len(blocks) - 1)
    return marks


def check(body):
    check_fields(body, "body", "model max_tokens messages stream", PARAMETERS)
    choice = body.get("tool_choice", {"type": "auto"})
    require(choice["type"] in ("auto", "none"), "tool_choice: this model cannot be forced to use a tool")
    require(body.get("thinking") != {"type": "disabled"}, "thinking: this model cannot disable it")
    for n, tool in enumerate(tools(body)):
        check_fields(tool, f"tools.{n}", "name input_schema", TOOL_FIELDS)
    check_tools(tools(body), "input_schema", "anthropic")
    for n, block in enumerate(as_blocks(body.get("system") or [])):
        check_block("system", block, f"system.{n}")
    require(body["messages"], "messages: at least one is required")
    for m, message in enumerate(body["messages"]):
        check_fields(message, f"messages.{m}", "role content")
        require(message["role"] in ("user", "assistant", "system"), f"messages.{m}.role: unknown role")
        require(message["content"], f"messages.{m}: content must be non-empty")
        for n, block in enumerate(as_blocks(message["content"])):
            check_block(message["role"], block, f"messages.{m}.content.{n}")
    require(body["messages"][-1]["role"] != "assistant", "messages: assistant prefill is not supported")
    require(len(breakpoints(body)) <= 4, "cache_control: at most 4 breakpoints may be provided")
    check_pairs(body)
    check_thinking(body)


def check_block(role, block, where):
    kind = block["type"]
    require((role, kind) in BLOCKS, f"{where}: {role} content cannot hold a {kind} block")
    check_fields(block, where, *BLOCKS[role, kind])
    if kind == "text":
        check_text(block["text"], where)
    elif kind == "tool_use":
        require(re.fullmatch(r"[\w-]+", block["id"], re.ASCII), f"{where}.id: invalid id")
        require(isinstance(block["input"], dict), f"{where}.input: must be an object")
    elif kind == "tool_result":
        require(nested(block) or not block.get("is_error"), f"{where}: an error's content must be non-empty")
        if nested(block) and isinstance(block["content"], list):
            check_content(block["content"], f"{where}.content", "text", "cache_control citations")


def check_pairs(body):
    calls = []
    for _, blocks in turns(body):
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        for call in results:
            require(call in calls, f"messages: result {call} has no call in the previous message")
            calls.remove(call)
        require(not calls, f"messages: calls {calls} have no result in the next message")
        leading = blocks[: len(results)]
        require(all(b["type"] == "tool_result" for b in leading), "messages: tool_result must come first")
        calls = [block["id"] for block in blocks if block["type"] == "tool_use"]


def check_thinking(body):
    for _, blocks in turns(body):
        kinds = [block["type"] for block in blocks]
        if "tool_use" in kinds:
            require(kinds[0] == "thinking", "messages: a tool-using reply must start with its thinking block")
        require(kinds[-1] != "thinking", "messages: the final block of a reply cannot be thinking")
        for n, block in enumerate(blocks):
            moved = block.get("thinking") == SECOND_THOUGHT and block["signature"] != sign(n)
            require(not moved, "messages: `thinking` blocks in an assistant message cannot be modified")
    history = parts(body)
    for (_, block), before in zip(history, ["", *prefix_signatures(history)], strict=False):
        if block.get("type") == "thinking" and block["thinking"] != SECOND_THOUGHT:
            require(
                block["signature"] == sign(before, block["thinking"]),
                "messages: invalid signature: the thinking block, or something before it, was changed",
            )


def transcript(body):
    for text in texts(body.get("system") or []):
        yield "system", text
    for role, blocks in turns(body):
        if role == "assistant":
            yield "reply", ""
            continue
        for block in blocks:
            if block["type"] == "text":
                yield "prompt" if role == "user" else "system", block["text"]
            else:
                yield "result", "".join(texts(nested(block)))


def stream(body, say, usage):
    """Return the events of the reply's content, and those that end it."""
    tag = new_tag()
    counts = {
        "input_tokens": usage["input"] - usage["cache_read"] - usage["cache_write"],
        "cache_read_input_tokens": usage["cache_read"],
        "cache_creation_input_tokens": usage["cache_write"],
    } | ({"inference_geo": body.get("inference_geo", say.region)} if say.region else {})
    message = {
        "id": f"msg_{tag}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": counts | {"output_tokens": 1},
    }
    events = [{"type": "message_start", "message": message}, {"type": "ping"}]
    for index, (block, deltas) in enumerate(content(body, say, tag)):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": say.stop or ("tool_use" if say.calls else "end_turn"), "stop_sequence": None}
    output = {
        "output_tokens": usage["output"],
        "output_tokens_details": {"thinking_tokens": REASONING_TOKENS},
    }
    ending = [{"type": "message_delta", "delta": stop, "usage": counts | output}, {"type": "message_stop"}]
    return [event(data) for data in events], [event(data) for data in ending]


def content(body, say, tag):
    """Yield each block as it starts, with the deltas that fill it."""
    signature = sign(prefix_signatures(parts(body))[-1], thought(tag))
    deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(thought(tag))]
    deltas.append({"type": "signature_delta", "signature": signature})
    yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
    if say.rethinks:
        yield {"type": "text", "text": ""}, []
        deltas = [{"type": "thinking_delta", "thinking": SECOND_THOUGHT}]
        deltas.append({"type": "signature_delta", "signature": sign(2)})  # its position in the reply
        yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
    if say.text:
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in pieces(say.text)]
    for n, (name, arguments) in enumerate(say.encoded_calls(OUTPUT_LIMITS)):
        block = {"type": "tool_use", "id": f"toolu_{tag}_{n}", "name": name, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ["", *pieces(arguments)]]
        yield block | {"caller": {"type": "direct"}}, deltas


def error(status, kind, message):
    return {"type": "error", "error": {"type": kind or ERRORS.get(status, "api_error"), "message": message}}


def error_event(kind, message, sequence_number):
    return event(error(500, kind, message))
