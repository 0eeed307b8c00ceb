"""An agent's updates during one prompt, translated into the events that every CLI has."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

from acp import schema

from rootrun.agents.acp.adapter import AcpAdapter
from rootrun.agents.acp.answer import AnswerFinder
from rootrun.agents.acp.options import check_switch
from rootrun.agents.clis.stream import Activity, BetweenTools, Called, Json, Used
from rootrun.agents.transcripts import MAX_ENTRY, call_text
from rootrun.base.masking import mask
from rootrun.base.text import excerpt
from rootrun.events import Usage
from rootrun.workspace import Report

MAX_MESSAGE = 2_000_000  # characters, counted from the end, where the answer is
TOOLS_PER_CALL = 16

_COUNTS = ("inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens", "thoughtTokens")

ToolUpdate = schema.ToolCall | schema.ToolCallUpdate


@dataclass
class ToolUse:
    """All that is known of one tool call, since each update carries only what has changed."""

    kind: str = "other"
    title: str = ""
    paths: dict[str, None] = field(default_factory=dict)
    arguments: Any = None
    output: str = ""
    shown: bool = False


class Updates:
    def __init__(
        self, cli: AcpAdapter, worktree: str, charged: Usage, report: Report, answer: AnswerFinder
    ) -> None:
        """`charged` is the usage of the session's earlier prompts."""
        self._cli, self._root, self._before, self._report = cli, f"{worktree}/", charged, report
        self.answer = answer
        self._chunks: list[str] = []
        self._length = 0
        self._message_id: str | None = None
        self._running: dict[str, ToolUse] = {}
        self._tools = 0  # since the last call to the model
        self._marks_calls = False  # it reports the size of its context after each call
        self._total: Usage | None = None  # if it keeps count for the whole session
        self._usd = 0.0
        self._retrying = False

    def read(self, update: object) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text), message_id=id):
                self._progress()
                self._add_text(text, id)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                if not self.retrying(text):
                    self._progress()
            case schema.ToolCall() | schema.ToolCallUpdate():
                self._progress()
                self._follow_tool(update)
            case schema.UsageUpdate():
                self._count(update)
            case schema.ConfigOptionUpdate():
                check_switch(self._cli, update.config_options)

    def retrying(self, text: str) -> bool:
        if failure := self._cli.retry_in(text):
            self._retrying = True
            self._report(failure.while_retrying())
        return bool(failure)

    def tool(self, update: ToolUpdate) -> ToolUse:
        if not (use := self._running.get(update.tool_call_id)):
            self.end_message()
            self._tools = self._tools if self._running or self._marks_calls else 0
            # Without a mark, tools that start together count as one call. No call starts tools without end.
            if self._tools % TOOLS_PER_CALL == 0 and (self._tools or not self._marks_calls):
                self._report(Called())
            self._tools += 1
            use = self._running[update.tool_call_id] = ToolUse()
        # A request to reach outside the worktree may call itself "other", whichever tool makes it.
        use.kind = update.kind if update.kind and update.kind != "other" else use.kind
        use.title, use.arguments = update.title or use.title, update.raw_input or use.arguments
        use.paths |= {place.path: None for place in update.locations or ()}
        parts = update.content or []
        use.paths |= {part.path: None for part in parts if isinstance(part, schema.Diff)}
        use.output = "\n".join(map(_shown, parts)) or use.output
        return use

    def show(self, use: ToolUse, refusal: str = "") -> None:
        subject = next(iter(use.paths), "") if use.kind in ("read", "edit", "delete", "move") else ""
        match use.arguments:
            case {"command": str(subject)}:
                pass
        verb = {"execute": "bash", "other": ""}.get(use.kind, use.kind)
        text = f"{verb} {(subject or use.title).removeprefix(self._root)}".strip()
        if not use.shown:
            self._report(Activity(f"refused: {text}" if refusal else text))
            self._record("call", call_text(text, json.dumps(use.arguments) if use.arguments else ""))
        if refusal and use.output != (said := f"rootrun refused this call: {refusal}."):
            use.output = said
            self._record("result", said)
        use.shown = True

    def end_message(self) -> str:
        """Chunks are recorded together, since one by one they would split a secret where no mask finds it."""
        text, self._chunks, self._length = "".join(self._chunks), [], 0
        self._record("reply", text)
        return text

    def count_prompt(self, counts: object) -> None:
        """Take the usage that an agent may add to its reply to a prompt."""
        if isinstance(counts, dict) and not self._total:
            self._report(Used(self._before + self._usage(counts), usd=self._usd))

    def _add_text(self, text: str, id: str | None) -> None:
        if id and id != self._message_id:
            self.end_message()
        self._message_id = id or self._message_id
        self._chunks.append(text)
        self._length += len(text)
        if self._length > 2 * MAX_MESSAGE:
            self._chunks, self._length = ["".join(self._chunks)[-MAX_MESSAGE:]], MAX_MESSAGE

    def _follow_tool(self, update: ToolUpdate) -> None:
        use = self.tool(update)
        if update.status not in (None, "pending"):  # a pending call may not have its arguments yet
            self.show(use)
        if update.status in ("completed", "failed"):
            self._record("result", use.output)
            self.answer.has_read(use.output)
            del self._running[update.tool_call_id]
            if not self._running:
                self._report(BetweenTools())

    def _count(self, update: schema.UsageUpdate) -> None:
        self._marks_calls, self._tools = True, 0
        self._report(Called(update.used))
        if (cost := update.cost) and cost.currency == "USD" and 0 < cost.amount < math.inf:
            self._usd = cost.amount
        if update.cumulative_usage:
            self._total = self._usage(update.cumulative_usage.model_dump(by_alias=True))
        if self._usd or self._total:
            self._report(Used(self._total or self._before, usd=self._usd))

    def _usage(self, counts: Json) -> Usage:
        """The protocol counts the cache as input and thoughts as output. Some agents list them apart."""
        numbers = (counts.get(name) for name in (*_COUNTS, "totalTokens"))
        given, output, read, written, thoughts, total = (max(n, 0) if type(n) is int else 0 for n in numbers)
        if total - given - output >= read + written:
            given += read + written
        output = max(output, total - given) + (thoughts if self._cli.counts_thoughts_apart else 0)
        return Usage(given, output, read, written)

    def _progress(self) -> None:
        if self._retrying:
            self._retrying = False
            self._report(Activity())

    def _record(self, kind: str, text: str) -> None:
        if text.strip():
            self._report({"type": f"rootrun.{kind}", "text": excerpt(mask(text), 5 * MAX_ENTRY)})


def _shown(part: object) -> str:
    match part:
        case schema.ContentToolCallContent(content=schema.TextContentBlock(text=text)):
            return text
        case schema.Diff():
            return part.new_text
    return ""
