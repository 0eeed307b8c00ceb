"""The Agent Client Protocol agents that `cli:` knows by a short name."""

from dataclasses import dataclass
from typing import Literal

CliName = Literal["claude", "codex", "gemini", "opencode", "copilot", "cursor", "goose", "qwen"]


@dataclass(frozen=True)
class KnownAgent:
    title: str
    command: str
    install: str  # how, to follow "Install it"
    log_in: str
    state: str  # the folders in which it keeps its login and sessions
    model_option: str = "--model"  # a flag, or else the name of a variable
    vendor: str = ""  # if it runs only this vendor's models
    keyring: bool = False  # its login may be in the system's keyring
    own_shell: bool = False  # it ignores the `bash` on its PATH, so its commands share its sandbox


def _xdg(name: str) -> str:
    usual = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}
    return " ".join(f"~/{folder}/{name} $XDG_{kind}_HOME/{name}" for kind, folder in usual.items())


ACP_AGENTS = {
    "gemini": KnownAgent(
        "Gemini CLI",
        "gemini --acp",
        "with `npm install -g @google/gemini-cli`",
        "Run `gemini` and sign in",
        "~/.gemini $GEMINI_CLI_HOME/.gemini",
        vendor="google",
        keyring=True,
    ),
    "opencode": KnownAgent(
        "OpenCode",
        "opencode acp",
        "with `npm install -g opencode-ai`",
        "Run `opencode auth login`",
        _xdg("opencode"),
        model_option="",
    ),
    "copilot": KnownAgent(
        "Copilot CLI",
        "copilot --acp",
        "with `npm install -g @github/copilot`",
        "Run `copilot login`",
        "~/.copilot $COPILOT_HOME ~/.cache/copilot $XDG_CACHE_HOME/copilot",
        own_shell=True,
        keyring=True,
    ),
    "cursor": KnownAgent(
        "Cursor CLI",
        "cursor-agent acp",
        "from https://cursor.com/cli",
        "Run `cursor-agent login`",
        "~/.cursor ~/.config/cursor $XDG_CONFIG_HOME/cursor",
        keyring=True,
    ),
    "goose": KnownAgent(
        "Goose",
        "goose acp",
        "from https://github.com/block/goose",
        "Run `goose configure`",
        _xdg("goose"),
        model_option="GOOSE_MODEL",
        keyring=True,
    ),
    "qwen": KnownAgent(
        "Qwen Code",
        "qwen --acp",
        "with `npm install -g @qwen-code/qwen-code`",
        "Run `qwen` and sign in",
        "~/.qwen",
    ),
}
