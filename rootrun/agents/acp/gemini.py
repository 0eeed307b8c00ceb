"""Gemini CLI."""

import json
import os
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from rootrun.agents.acp.adapter import AcpAdapter
from rootrun.agents.clis.adapter import Login
from rootrun.agents.clis.stream import Failed, failure_in
from rootrun.agents.turn import Turn
from rootrun.base.text import slug
from rootrun.workspace import CliHost
from rootrun.workspace.clis import NO_GIT, Shell
from rootrun.workspace.confined_agent import AgentProgram

_ENV = {
    "GEMINI_CLI_TRUST_WORKSPACE": "false",  # a model can write the files that name hooks and MCP servers
    "GEMINI_CLI_NO_RELAUNCH": "1",
    "GEMINI_SANDBOX": "false",
    "NO_BROWSER": "true",
}
_OFF = ["enter_plan_mode", "exit_plan_mode", "ask_user", "invoke_agent", "web_fetch", "google_web_search"]
_EDITS, _SHELL = ["write_file", "replace"], ["run_shell_command"]
_KEYS = {"gemini-api-key": "GEMINI_API_KEY", "gateway": "GEMINI_API_KEY", "vertex-ai": "GOOGLE_API_KEY"}
_VARIABLE = re.compile(r"""(?m)^(?:export )? *((?:GEMINI|GOOGLE)_\w+) *= *["']?([^\s"'#]+)""")


class Gemini(AcpAdapter):
    reports_cost = False
    counts_thoughts_apart = True
    forgets_if_cancelled = True

    async def program(self, turn: Turn, host: CliHost, shell: Shell, may_run: bool) -> AgentProgram:
        program = await super().program(turn, host, shell, may_run)
        denied = [*_OFF, *([] if turn.role == "specialist" else _EDITS), *([] if may_run else _SHELL)]
        rules = (("deny", denied, 950), ("ask_user", _EDITS + _SHELL, 900))
        policy = "".join(
            f'[[rule]]\ntoolName = {json.dumps(tools)}\ndecision = "{decision}"\npriority = {priority}\n'
            for decision, tools, priority in rules
        )
        file = await host.write_scratch(f"gemini-{turn.role}-{slug(turn.node)}.toml", policy)
        options = ["--approval-mode", "default", "--policy", file, "--include-directories", shell.shared]
        # In a folder that it does not trust, it skips even the user's own file of variables.
        saved = {
            name: value for name, value in _VARIABLE.findall(_own_file(".env")) if name not in os.environ
        }
        env = {**saved, **program.env, **_ENV, **NO_GIT}
        if (key := _KEYS.get(self._method)) and (value := self.key or os.environ.get(key)):
            env[key] = value
        if self.key:  # or it would prefer a login, and with none it would load no session
            env["GEMINI_CLI_AUTH_OVERRIDE"] = self._method
        if self.config.base_url:
            env["GOOGLE_GEMINI_BASE_URL"] = self.config.base_url
        return replace(program, command=[*program.command, *options], env=env)

    def state(self) -> list[str]:
        cloud = ["~/.config/gcloud", "$CLOUDSDK_CONFIG", "$GOOGLE_APPLICATION_CREDENTIALS"]
        return super().state() + (cloud if self._method == "vertex-ai" else [])

    def retry_in(self, text: str) -> Failed | None:
        found = re.match(r"(?s)\[Retry \d+/\d+\] (.*)", text)
        return failure_in(found[1], "outage") if found else None

    def _ask_login(self) -> Login:
        return "none" if not self._method else "plan" if self._method == "oauth-personal" else "metered"

    @cached_property
    def _method(self) -> str:
        """How it logs in. Its settings may have comments, so they are not parsed."""
        found = re.search(r'"selected(?:Auth)?Type"\s*:\s*"([\w-]+)"', _own_file("settings.json"))
        method = found[1] if found else ""
        return "gemini-api-key" if self.key and method not in _KEYS else method


def _own_file(name: str) -> str:
    file = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini", name)
    return file.read_text("utf-8", "replace") if os.access(file, os.R_OK) else ""
