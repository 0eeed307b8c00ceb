"""Which agents are chosen when no config says, and what a CLI that cannot work is told."""

from pathlib import Path

import pytest

from rootrun.agents.assignments import available_agents
from rootrun.agents.backends import check_agent
from rootrun.config import AgentConfig
from rootrun.config.vendors import VENDORS
from rootrun.errors import RootrunError

# What each prints when asked for its login. test_agent_clis.py holds the real programs to this.
STATUS = {
    "claude": '{"loggedIn": true, "authMethod": "claude.ai"}',
    "claude-out": '{"loggedIn": false, "authMethod": "none"}',
    "codex": "Logged in using ChatGPT",
    "codex-out": "Not logged in",
}


@pytest.fixture(autouse=True)
def bare(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"PATH": str(tmp_path), "HOME": str(tmp_path)})


@pytest.mark.parametrize(
    ("installed", "keys", "hired"),
    [
        ("claude codex", "", "claude codex"),
        ("claude codex", "openai", "claude codex"),
        ("claude codex", "google", "claude codex google"),
        ("claude codex", "openai google", "openai google"),
        ("codex", "google", "codex google"),
        ("claude", "anthropic", "claude"),
        ("claude-out codex", "anthropic", "codex anthropic"),
        ("claude-out codex", "google", "codex google"),
        ("claude codex-out", "", "claude codex"),
    ],
)
def test_the_order_of_preference(tmp_path, monkeypatch, installed, keys, hired):
    for name in installed.split():
        program = tmp_path / name.removesuffix("-out")
        program.write_text(f"#!/bin/sh\necho '{STATUS[name]}'\n")
        program.chmod(0o755)
    for vendor in keys.split():
        monkeypatch.setenv(VENDORS[vendor].key_env, "dummy")
    assert list(available_agents()) == hired.split()


def test_a_cli_that_is_not_installed_says_how_to_get_it():
    with pytest.raises(RootrunError, match=r"codex is not on PATH.\n.*npm install -g @openai/codex"):
        check_agent("gpt", AgentConfig(cli="codex"), Path.cwd())
