"""Codex. It confines its own shell and patches, under a permission profile made from rootrun's policy."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from rootrun.agents.clis import stream
from rootrun.agents.clis.adapter import Login
from rootrun.agents.clis.one_way import Launch, OneWayAdapter
from rootrun.agents.clis.session import Session
from rootrun.agents.clis.stream import Activity, CliEvent, Failed, FailureKind, Finished, Json, Started, Used
from rootrun.agents.clis.strict import relaxed, strict
from rootrun.agents.turn import Turn
from rootrun.config import Role
from rootrun.errors import RootrunError
from rootrun.events import Usage
from rootrun.models.failures import token_allowance
from rootrun.system.sandbox import Policy, existing
from rootrun.workspace import CliHost
from rootrun.workspace.clis import Shell
from rootrun.workspace.logs import Tail

_EXEC = "exec --json --skip-git-repo-check --ignore-user-config --ignore-rules"
# Only these settings are taken from the user's config. Others can name programs that run outside the sandbox.
_COPIED = """model_provider openai_base_url chatgpt_base_url cli_auth_credentials_store forced_login_method
    forced_chatgpt_workspace_id model_reasoning_effort analytics"""
_FEATURES_OFF = """hooks plugins apps memories goals multi_agent image_generation browser_use computer_use
    shell_snapshot daemon_auto_start unbounded_connection_retries"""
_SETTINGS: Json = {
    "approval_policy": "never",
    "allow_login_shell": False,  # a profile could export keys again
    "project_doc_max_bytes": 0,  # the prompt has the checkout's AGENTS.md, which no node can have changed
    "web_search": "disabled",
    "agents": {"enabled": False},  # their usage is not reported
    "features": dict.fromkeys(_FEATURES_OFF.split(), False),
}

# Codex reports only the text of an error. The first pattern that matches decides its kind.
_FAILURE_KINDS: dict[FailureKind, str] = {
    "too_long": "context window",
    "limit": "usage limit|out of credits|spend cap|quota exceeded|rate limit",
    "setup": "environment variable|(sign|log) in again|upgrade to plus|model is not supported|model_not_found"
    "|model.* does not exist|unsupported_value",
    "outage": "stream disconnected|connection failed|timed out|at capacity|high demand|reading the server",
}
_MEND_SANDBOX = (
    "Let bubblewrap make user namespaces, or give that role to another agent. On Ubuntu 24.04, run "
    "`sudo apt install bubblewrap apparmor-profiles`, copy bwrap-userns-restrict from "
    "/usr/share/apparmor/extra-profiles/ to /etc/apparmor.d/, and run `sudo systemctl reload apparmor`."
)
_COUNTS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"


class Codex(OneWayAdapter):
    title = "Codex"
    vendor = "openai"
    install = "with `npm install -g @openai/codex`"
    log_in = "Run `codex login`"
    tokens = ("CODEX_ACCESS_TOKEN",)

    async def launch(self, turn: Turn, host: CliHost, shell: Shell, session: Session) -> Launch:
        key = {"CODEX_API_KEY": self.key, str(self.config.api_key_env): self.key}
        env = key if self.key else self._own_login()
        settings = self._connection | _SETTINGS | _permissions(shell.policy, turn.role == "specialist")
        settings["projects"] = {host.path: {"trust_level": "untrusted"}}
        variables = shell.variables | {"TMPDIR": shell.tmp}
        settings["shell_environment_policy"] = {"exclude": [*env, *shell.unset], "set": variables}
        if "openai_base_url" in settings:  # only OpenAI's own server is sure to take zstd
            settings["features"] = settings["features"] | {"enable_request_compression": False}
        if self.config.effort:
            settings["model_reasoning_effort"] = self.config.effort
        # Without --cd a resumed thread works where it began, which may by now be another node's worktree.
        arguments = [*_EXEC.split(), "--model", self.model, "--cd", host.path]
        for name, value in settings.items():
            arguments += ["--config", f"{name}={_toml(value)}"]
        how = "End this step with a message that holds only your answer, as JSON."
        if schema := strict(turn.schema):
            file = await host.write_scratch(f"{session.events.stem}.schema.json", json.dumps(schema))
            arguments += ["--output-schema", file]
            how += " To leave out an optional field, give null."
        else:
            how += f" Its schema:\n\n{json.dumps(turn.schema)}"
        return Launch([*arguments, *(["resume", session.id] if session.id else []), "-"], env, how)

    def check_role(self, role: Role) -> None:
        # A specialist uses Codex's sandbox only where rootrun's own works, and both need the same things.
        if role != "specialist" and self._sandbox_error:
            cause = f"Agent '{self.name}' could read no file as {role}: Codex's sandbox does not start."
            raise RootrunError(f"{cause} {self._sandbox_error}", _MEND_SANDBOX)

    def reader(self, turn: Turn, worktree: str, session: Session) -> stream.Reader:
        return _Events(turn.schema, worktree).read

    def _ask_login(self) -> Login:
        status = self._output("login", "status")
        said = status.stdout + status.stderr
        if re.search("API key configured|Logged in using (an API key|Amazon Bedrock)", said):
            return "metered"
        elsewhere = self._connection.keys() & {"openai_base_url", "model_providers"}  # may not need a login
        return "none" if "Not logged in" in said and not elsewhere else "plan"

    @cached_property
    def _sandbox_error(self) -> str:
        """Codex tells only its model that commands cannot start, and the model may answer all the same."""
        tried = self._output("sandbox", "--config", 'sandbox_mode="read-only"', "--", "true")
        # Unlike a turn, this reads all of the user's config, so other failures prove nothing.
        found = re.search(r"(?m)^.*(bwrap:|sandbox-exec:|bubblewrap is unavailable).*", tried.stderr)
        return found[0] if found and tried.returncode else ""

    @cached_property
    def _connection(self) -> Json:
        """The settings that say which server to call, and how to log in to it."""
        file = _home() / "config.toml"
        try:
            own = tomllib.loads(file.read_text()) if file.exists() else {}
        except (OSError, ValueError) as error:
            raise RootrunError(f"{file} cannot be read: {error}", "Fix the file.") from None
        copied = {name: own[name] for name in _COPIED.split() if name in own}
        if url := self.config.base_url:
            return copied | {"model_provider": "openai", "openai_base_url": url}
        if provider := own.get("model_providers", {}).get(own.get("model_provider")):
            return copied | {"model_providers": {own["model_provider"]: provider}}
        url = os.environ.get("OPENAI_BASE_URL")  # which Codex itself does not read
        return copied | ({"openai_base_url": url} if url else {})


def read_transcript(line: Any) -> Iterator[tuple[str, str]]:
    match line:
        case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
            yield "reply", text
        case {"type": "item.completed", "item": {"type": "command_execution"} as item}:
            yield from (("call", item.get("command")), ("result", item.get("aggregated_output")))
        case {"type": "item.completed", "item": {"type": "file_change", "changes": list(changes)}}:
            yield "call", f"edit {', '.join(change['path'] for change in changes)}"


class _Events:
    def __init__(self, schema: Json, worktree: str) -> None:
        self._schema, self._worktree = schema, worktree
        self._thread = ""
        self._rollout: Tail | None = None
        self._message = ""
        self._retried = False  # since it last completed an item

    def read(self, event: Json) -> Iterator[CliEvent]:
        yield from self._calls()
        if event.get("type") == "item.completed":
            self._retried = False
        match event:
            case {"type": "thread.started", "thread_id": id}:
                self._thread = id
                yield Started(id)
            case {"type": "item.started", "item": {"type": "command_execution", "command": command}}:
                yield Activity(re.sub(r"(?s)^\S+ -l?c (['\"]?)(.*)\1$", r"bash \2", command))
            case {"type": "item.completed", "item": {"type": "file_change", "changes": changes}}:
                paths = (change["path"].removeprefix(f"{self._worktree}/") for change in changes)
                yield Activity(f"edit {', '.join(paths)}")
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                self._message = text
                yield Activity()
            case {"type": "item.completed"}:
                yield Activity()
            case {"type": "error", "message": message} if message.startswith("Reconnecting"):
                self._retried = True
                yield Failed(_kind_of_message(message, "outage"), message, retrying=True)
            case {"type": "turn.failed", "error": {"message": message}}:
                kind = _kind_of_message(message, "outage" if self._retried else "rejected")
                yield Failed(kind, message, _reset_time(message))
            case {"type": "turn.completed"}:
                yield _used(event.get("usage", {}))
                answer = stream.json_object(self._message)
                yield Finished(json.dumps(relaxed(answer, self._schema)) if answer else self._message)

    def _calls(self) -> Iterator[Used]:
        """The stream counts only a turn that completes. Codex's own file of the thread counts each call."""
        if self._thread and not self._rollout:
            file = next(_home().glob(f"sessions/*/*/*/rollout-*{self._thread}.jsonl"), None)
            self._rollout = Tail(file) if file else None
        for line in self._rollout.lines() if self._rollout else ():
            match stream.json_object(line):
                case {"type": "token_usage_record", "payload": {"thread_token_usage": usage}}:
                    yield _used(usage)


def _home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def _permissions(policy: Policy | None, writes: bool) -> Json:
    if not policy:
        return {"sandbox_mode": "danger-full-access" if writes else "read-only"}
    # Codex's home folder is hidden, but its sandbox starts through programs that it keeps there.
    own = existing(str(_home() / name) for name in ("tmp", "packages"))
    rules = policy.rules | dict.fromkeys(own, "read")
    # A rule that changes nothing is left out. Codex refuses a path with brackets, such as a repository's,
    # and no command starts if it is to hide a socket inside a hidden folder.
    paths = {
        str(path): "deny" if access == "hide" else access
        for path, access in rules.items()
        if access != next((rules[above] for above in path.parents if above in rules), "read")
    }
    profile = {"filesystem": {":root": "read"} | paths, "network": {"enabled": policy.network}}
    return {"default_permissions": "rootrun", "permissions": {"rootrun": profile}}


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def _used(usage: Json) -> Used:
    return Used(Usage(*(usage.get(name) or 0 for name in _COUNTS)))


def _kind_of_message(message: str, otherwise: FailureKind) -> FailureKind:
    if token_allowance(message):
        return "too_long"
    if status := re.search(r"(?:unexpected status|last status:) (\d{3})", message):
        return stream.kind_of_status(int(status[1]))
    matching = (kind for kind, words in _FAILURE_KINDS.items() if re.search(words, message, re.I))
    return next(matching, None) or stream.kind_of_text(message) or otherwise


def _reset_time(message: str) -> float | None:
    """Codex gives local time, cut to the minute, with a date unless that is today's."""
    found = re.search(r"again at (?:(\w{3}) (\d+)\w\w, (\d{4}) )?(\d+):(\d\d) ([AP])M", message)
    if not found:
        return None
    month, day, year, hour, minute, half = found.groups()
    date = datetime(int(year), _MONTHS.find(month) // 3 + 1, int(day)) if month else datetime.now()
    hour_of_day = int(hour) % 12 + (12 if half == "P" else 0)
    moment = datetime(date.year, date.month, date.day, hour_of_day, int(minute))
    return (moment + timedelta(minutes=1)).timestamp()
