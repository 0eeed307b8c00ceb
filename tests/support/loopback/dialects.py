"""What agent CLIs send beyond the plain APIs, put into the terms that the wires check.

Only a request from one of those programs is translated, so the SDKs are allowed none of this.
"""

from .rules import check_strict

TOKEN = "dummy-subscription-token"


def program(headers):
    agent = headers.get("user-agent", "")
    return next((name for name in ("claude", "codex", "litellm") if agent.startswith(name)), None)


def subscribed(headers):
    return program(headers) and headers["authorization"] == f"Bearer {TOKEN}"


def plain(headers, body):
    translate = {"claude": from_claude, "codex": from_codex, "litellm": from_aider}.get(program(headers))
    return translate(body) if translate else body


def without(value, *names):
    return {name: part for name, part in value.items() if name not in names}


def from_aider(body):
    return without(body, "temperature")


def from_claude(body):
    # The first system block is a billing header, which is no part of the prompt and varies.
    system = [block for block in body["system"] if not block["text"].startswith("x-anthropic-billing-header")]
    messages = [without(message, "output_config") for message in body["messages"] if message["content"]]
    # After a 404 it asks once more without streaming. A script can answer that only with a failure.
    return without(body, "context_management") | {"system": system, "messages": messages, "stream": True}


def from_codex(body):
    if (shape := body.get("text", {}).get("format", {})).get("strict"):
        check_strict(shape["schema"], "text.format", "openai")
    tools, items = list(body.get("tools", [])), []
    for item in body["input"]:
        item = without(item, "internal_chat_message_metadata_passthrough")
        if item["type"] == "additional_tools":
            tools += item["tools"]
        elif item["type"] == "custom_tool_call":
            items.append(without(item, "input") | {"type": "function_call", "arguments": item["input"]})
        elif item["type"] == "custom_tool_call_output":
            output = item["output"]
            text = output if isinstance(output, str) else "".join(part["text"] for part in output)
            items.append(item | {"type": "function_call_output", "output": text})
        elif item["type"] != "configuration_update":
            items.append(item)
    flat = {tool.get("name", tool["type"]): tool for group in tools for tool in group.get("tools", [group])}
    functions = [
        {"type": "function", "name": name, "parameters": tool.get("parameters", {"type": "object"})}
        for name, tool in flat.items()
    ]
    return without(body, "client_metadata") | {"tools": functions, "input": items}
