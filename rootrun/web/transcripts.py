"""A node's conversations in one shape, whether the tool loop, Claude Code or Codex held them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from rootrun.base.text import excerpt, printable

TAIL_BYTES = 2_000_000  # of each file
MAX_FILES = 30
MAX_ENTRIES = 400
MAX_ENTRY = 6000  # characters


def conversations(folder: Path) -> list[dict[str, Any]]:
    """From the masked files only. The end of a long one is kept, and `cut` says so."""
    found = []
    for path in sorted(folder.glob("*.jsonl"), key=lambda path: path.stat().st_mtime)[-MAX_FILES:]:
        with path.open("rb") as file:
            skipped = file.seek(max(0, path.stat().st_size - TAIL_BYTES))
            lines = file.readlines()
        entries: list[tuple[str, str]] = []
        for line in lines:
            with suppress(ValueError):  # the first and last lines may be torn
                entries += [(kind, text) for kind, text in _entries(json.loads(line)) if text]
        shown = [(kind, excerpt(printable(text), MAX_ENTRY)) for kind, text in entries[-MAX_ENTRIES:]]
        name = path.stem.rpartition("-")[0].lstrip("0123456789").removeprefix("-")
        found.append({"name": name, "entries": shown, "cut": bool(skipped) or len(entries) > MAX_ENTRIES})
    return found


def _entries(line: Any) -> Iterator[tuple[str, str]]:
    match line:
        # The tool loop
        case {"purpose": _, "text": str(text)}:
            yield "prompt", text
        case {"calls": list(calls), "text": str(text)}:
            yield "reply", text
            yield from (("call", _call(call["name"], call["arguments"])) for call in calls)
        case {"call": _, "text": str(text)}:
            yield "result", text
        # Claude Code
        case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
            for block in blocks:
                yield from _entries(block)
        case {"type": "text", "text": str(text)}:
            yield "reply", text
        case {"type": "tool_use", "name": name, "input": arguments}:
            yield "call", _call(name, json.dumps(arguments))
        case {"type": "tool_result", "content": str(text)}:
            yield "result", text
        case {"type": "tool_result", "content": list(blocks)}:
            yield from (("result", text) for block in blocks for _, text in _entries(block))
        # Codex
        case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
            yield "reply", text
        case {"type": "item.completed", "item": {"type": "command_execution"} as item}:
            yield from (("call", item.get("command")), ("result", item.get("aggregated_output")))
        case {"type": "item.completed", "item": {"type": "file_change", "changes": list(changes)}}:
            yield "call", f"edit {', '.join(change['path'] for change in changes)}"


def _call(name: str, arguments: str) -> str:
    """With code in the arguments as lines, and not as one JSON string."""
    with suppress(ValueError, AttributeError):
        pairs = json.loads(arguments).items()
        arguments = "\n".join(f"{k}: {v if isinstance(v, str) else json.dumps(v)}" for k, v in pairs)
    return f"{name}\n{arguments}"
