"""Claude Code. It confines its own file tools, and runs its shell through rootrun's sandbox."""

import json
import shlex
import time
from collections.abc import Iterator
from typing import Any

from rootrun.agents.clis import stream
from rootrun.agents.clis.adapter import Login
from rootrun.agents.clis.one_way import Launch, OneWayAdapter
from rootrun.agents.clis.session import NOTHING, Session
from rootrun.agents.clis.stream import Activity, CliEvent, Failed, FailureKind, Finished, Json, Started, Used
from rootrun.agents.transcripts import call_text
from rootrun.agents.turn import Turn
from rootrun.events import Usage
from rootrun.system import process
from rootrun.workspace import CliHost
from rootrun.workspace.clis import Shell

# Without partial messages, the output tokens of a run that is stopped are never reported.
_STREAM = "--print --output-format stream-json --verbose --include-partial-messages"
# Hooks and MCP servers run outside the sandbox, and a model can write the files that name them.
_ISOLATED = "--restricted --safe-mode --strict-mcp-config --disable-slash-commands --permission-prompts none"
_WRITER = "--tools Bash,Read,Edit,Write,Grep,Glob --allowedTools Bash --permission-mode acceptEdits"
_READER = "--tools Read,Grep,Glob --permission-mode dontAsk"
_READER_WITH_SHELL = "--tools Bash,Read,Grep,Glob --allowedTools Bash --permission-mode dontAsk"
_SWITCHES = (
    "CLAUDE_CODE_NO_MODEL_FALLBACK",  # the commit names the model, and its price is charged
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK",  # a call that does not stream shows no progress
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",  # one could keep the turn open after its answer
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",  # worktrees are pooled, so memory would leak between nodes
)
_PROTECTED = (
    "Edit and Write refuse files that configure tools, such as .pre-commit-config.yaml. "
    "If your write set has one, change it with Bash."
)
_READ_ONLY = "Bash runs code, but it has no network and can write only to $TMPDIR."

_FAILURE_KINDS: dict[str, FailureKind] = {
    "authentication_failed": "setup",
    "oauth_org_not_allowed": "setup",
    "cloud_credential_error": "setup",
    "model_not_found": "setup",
    "account_on_hold": "setup",
    "verification_required": "setup",
    "rate_limit": "limit",
    "billing_error": "limit",
    "overloaded": "outage",
    "server_error": "outage",
}
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_MODEL_COUNTS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class Claude(OneWayAdapter):
    title = "Claude Code"
    vendor = "anthropic"
    install = "with `npm install -g @anthropic-ai/claude-code`"
    log_in = "Run `claude auth login`"
    tokens = ("CLAUDE_CODE_OAUTH_TOKEN",)

    async def launch(self, turn: Turn, host: CliHost, shell: Shell, session: Session) -> Launch:
        if turn.role == "specialist":
            tools, notes = _WRITER, [_PROTECTED]
        elif shell.policy and turn.role != "judge":  # only the sandbox keeps a shell from writing
            tools, notes = _READER_WITH_SHELL, [_READ_ONLY]
        else:
            tools, notes = _READER, []
        arguments = f"{_STREAM} {_ISOLATED} {tools}".split()
        arguments += ["--add-dir", shell.shared, "--model", self.model]
        arguments += ["--json-schema", json.dumps(turn.schema)]
        arguments += ["--effort", self.config.effort] if self.config.effort else []
        arguments += ["--resume", session.id] if session.id else []
        bearer = self.config.api_key_env == "ANTHROPIC_AUTH_TOKEN"
        key = {"ANTHROPIC_AUTH_TOKEN" if bearer else "ANTHROPIC_API_KEY": self.key}
        env = (key if self.key else self._own_login()) | {
            "CLAUDE_CODE_SHELL": process.program("bash"),
            "CLAUDE_CODE_SHELL_PREFIX": shell.wrapper,
            "CLAUDE_CODE_TMPDIR": shell.tmp,
        }
        env |= dict.fromkeys(_SWITCHES, "1")
        how = " ".join([*notes, "End this step by calling StructuredOutput with your answer."])
        if tools != _READER:
            # This file is read after the snapshot of the user's shell, which sets PATH.
            exports = "".join(f"export {name}={shlex.quote(v)}\n" for name, v in shell.variables.items())
            env["CLAUDE_ENV_FILE"] = await host.write_scratch("environment.sh", exports)
        if self.config.base_url:
            env["ANTHROPIC_BASE_URL"] = self.config.base_url
        return Launch(arguments, env, how)

    def reader(self, turn: Turn, worktree: str, session: Session) -> stream.Reader:
        return _Events(worktree, session).read

    def _ask_login(self) -> Login:
        status = stream.json_object(self._output("--restricted", "auth", "status").stdout)
        if status.get("loggedIn") is False:
            return "none"
        subscribed = status.get("authMethod") in (None, "claude.ai", "oauth_token")
        return "plan" if subscribed and not status.get("apiKeySource") else "metered"


def read_transcript(line: Any) -> Iterator[tuple[str, str]]:
    match line:
        case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
            for block in blocks:
                yield from read_transcript(block)
        case {"type": "text", "text": str(text)}:
            yield "reply", text
        case {"type": "tool_use", "name": name, "input": arguments}:
            yield "call", call_text(name, json.dumps(arguments))
        case {"type": "tool_result", "content": str(text)}:
            yield "result", text
        case {"type": "tool_result", "content": list(blocks)}:
            yield from (("result", text) for block in blocks for _, text in read_transcript(block))


class _Events:
    def __init__(self, worktree: str, session: Session) -> None:
        self._root = f"{worktree}/"
        self._resumed, self._before = session.id, session.charged
        self._calls: list[Json] = []  # the usage of each, as far as it is known
        self._error = ""
        self._resets: float | None = None

    def read(self, event: Json) -> Iterator[CliEvent]:
        match event:
            case {"type": "system", "subtype": "init", "session_id": id}:
                self._before = self._before if id == self._resumed else NOTHING
                yield Started(id)
            case {"type": "system", "subtype": "api_retry"}:
                status, error = event.get("error_status"), event.get("error", "")
                kind = _FAILURE_KINDS.get(error) or (stream.kind_of_status(status) if status else "outage")
                until = time.time() + event.get("retry_delay_ms", 0) / 1000
                yield Failed(kind, f"{status} {error}" if status else "no connection", until, retrying=True)
            case {"type": "stream_event", "event": {"type": "message_start", "message": {"usage": usage}}}:
                self._calls.append(usage)
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": usage}} if self._calls:
                self._calls[-1] = self._calls[-1] | {name: n for name, n in usage.items() if n}
                yield self._used(self._calls, _COUNTS)
            case {"type": "stream_event", "event": {"type": "content_block_delta"}}:
                yield Activity()
            case {"type": "rate_limit_event", "rate_limit_info": limit}:
                self._resets = limit.get("resetsAt") if limit.get("status") == "rejected" else None
            case {"type": "assistant", "error": str(error)}:
                self._error = error
            case {"type": "assistant", "message": {"content": blocks}}:
                self._error = ""
                calls = (block for block in blocks if block["type"] == "tool_use")
                yield from (Activity(self._describe(call)) for call in calls)
            case {"type": "result"}:
                # `modelUsage` spans resumes but skips a killed run; `usage` leaves out compaction.
                if models := event.get("model_usage_since_last_result"):
                    yield self._used(list(models.values()), _MODEL_COUNTS)
                else:
                    yield self._used([event.get("usage", {})], _COUNTS)
                yield self._outcome(event)
            case _ if not event:
                yield self._used(self._calls, _COUNTS)

    def _used(self, reports: list[Json], names: tuple[str, ...]) -> Used:
        fresh, output, read, written = (sum(report.get(name) or 0 for report in reports) for name in names)
        region = (self._calls[-1].get("inference_geo") if self._calls else None) or ""
        return Used(self._before + Usage(fresh + read + written, output, read, written), region)

    def _outcome(self, result: Json) -> Failed | Finished:
        text = result.get("result") or " ".join(result.get("errors", []))
        if "structured_output" in result and not result.get("is_error"):
            return Finished(json.dumps(result["structured_output"]))
        if result.get("subtype") == "error_max_structured_output_retries":
            return Finished("")
        if not result.get("is_error"):
            return Finished(text)
        status = result.get("api_error_status") or 400
        kind = _FAILURE_KINDS.get(self._error) or stream.kind_of_text(text) or stream.kind_of_status(status)
        text += f" ({self._error})" if kind == "setup" and self._error in _FAILURE_KINDS else ""
        return Failed(kind, text, self._resets or stream.reset_time(text) if kind == "limit" else None)

    def _describe(self, call: Json) -> str:
        given = call["input"]
        subject = given.get("command") or given.get("pattern") or given.get("file_path")
        return f"{call['name'].lower()} {str(subject).removeprefix(self._root)}" if subject else ""
