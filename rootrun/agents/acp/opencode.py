"""OpenCode."""

import json
import re
import secrets
from dataclasses import replace

from rootrun.agents.acp.adapter import AcpAdapter
from rootrun.agents.clis.stream import Failed, Json, failure_in, json_object
from rootrun.agents.turn import Turn
from rootrun.workspace import CliHost
from rootrun.workspace.clis import NO_GIT, Shell
from rootrun.workspace.confined_agent import AgentProgram
from rootrun.workspace.environment import without_keys

_SETTINGS: Json = {
    "autoupdate": False,
    "share": "disabled",
    "snapshot": False,
    # These would run a repository's programs beside the agent's login.
    "formatter": False,
    "lsp": False,
    "default_agent": "build",
    "experimental": {"continue_loop_on_deny": True},
}
_ASKED = ("read", "grep", "glob", "external_directory")  # its own check of a path follows no link
_OFF = ("webfetch", "websearch", "task", "question")
_STREAM_ERROR = re.compile(r'message="stream error" .* small=false .*?error\.error=(.*)')


class OpenCode(AcpAdapter):
    reports_later = True

    async def program(self, turn: Turn, host: CliHost, shell: Shell, may_run: bool) -> AgentProgram:
        program = await super().program(turn, host, shell, may_run)
        asked = {"edit": turn.role == "specialist", "bash": may_run} | dict.fromkeys(_ASKED, True)
        permission = {tool: "ask" if may else "deny" for tool, may in (asked | dict.fromkeys(_OFF)).items()}
        settings = json_object(without_keys().get("OPENCODE_CONFIG_CONTENT", "")) | _SETTINGS
        settings["agent"] = {"build": {"permission": permission}, "title": {"disable": True}}
        settings |= {"model": self.model_id} if "/" in self.model_id else {}
        env = {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",  # a model can write the files that name plugins
            "OPENCODE_SERVER_PASSWORD": secrets.token_hex(),  # it listens on a port that any shell can reach
            "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": "600000",  # the gate may take minutes
        }
        # It waits out a limit in silence, for as long as the vendor asks. Only its log tells of that.
        command = [*program.command, "--print-logs", "--log-level", "ERROR"]
        return replace(program, command=command, env={**program.env, **env, **NO_GIT})

    def retry_in(self, text: str) -> Failed | None:
        found = _STREAM_ERROR.search(text)
        return failure_in(found[1].strip('"').removeprefix("AI_APICallError: "), "outage") if found else None
