"""Which agents are chosen when no config says, and what a CLI that cannot work is told."""

from pathlib import Path

import pytest

from rootrun.agents.assignments import Assignments, available_agents
from rootrun.agents.backends import check_agent
from rootrun.config import AgentConfig, Config, load_config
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


def install(folder, *names):
    for name in names:
        (folder / name).write_text(f"#!/bin/sh\necho '{STATUS.get(name, '')}'\n")
        (folder / name).chmod(0o755)


@pytest.mark.parametrize(
    ("method", "key", "hired"),
    [
        ("oauth-personal", True, "claude gemini"),
        ("gemini-api-key", True, "claude google"),
        ("vertex-ai", False, "claude gemini"),
        ("", True, "claude google"),
    ],
)
def test_gemini_cli_is_found_but_no_agent_of_many_families(tmp_path, monkeypatch, method, key, hired):
    install(tmp_path, "claude", "gemini", "opencode", "qwen")
    (tmp_path / ".gemini").mkdir()
    (tmp_path / ".gemini/settings.json").write_text(f'// mine\n{{"auth": {{"selectedType": "{method}"}}}}')
    monkeypatch.setenv("GEMINI_API_KEY", "dummy" if key else "")
    assert list(available_agents()) == hired.split()


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("{cli: qwen}", "does not guess"),
        ("{acp: [gemini, --acp]}", "does not guess"),
        ("{cli: cursor, model: auto}", "family is not known"),
        ("{cli: gemini, acp: [gemini]}", "needs either"),
        ("{cli: claude, state: ~/.claude}", "Only an Agent Client Protocol agent"),
        ("{cli: opencode, family: qwen, base_url: 'http://host'}", "own settings"),
        ("{model: 'openai:gpt-6.2-sol', region: eu}", "are for bedrock:"),
        ("{model: 'azure:production'}", "family is not known"),
    ],
)
def test_a_family_is_never_guessed_and_no_key_is_ignored(tmp_path, entry, said):
    (file := tmp_path / "rootrun.yaml").write_text(f"agents: {{it: {entry}}}")
    with pytest.raises(RootrunError, match=said):
        load_config(file)


def hint_for(config):
    with pytest.raises(RootrunError, match="Only one model family") as refused:
        Assignments(config).for_node()
    return refused.value.hint


@pytest.mark.parametrize(
    ("programs", "variable", "second"),
    [
        ("opencode", "NOTHING", "openai"),
        ("", "OPENROUTER_API_KEY", "openai"),
        ("", "AWS_PROFILE", "openai"),
        ("", "AZURE_OPENAI_ENDPOINT", "openai"),
        ("", "GOOGLE_CLOUD_PROJECT", "google"),
    ],
)
def test_the_config_that_a_hint_offers_has_two_families(tmp_path, monkeypatch, programs, variable, second):
    install(tmp_path, "claude", *programs.split())
    monkeypatch.setenv(variable, "set")
    offered = (
        hint_for(Config()).split("`")[1].replace("ID_OF_A_MODEL_OF_ANOTHER_FAMILY", "openai/gpt-6.2-sol")
    )
    (file := tmp_path / "rootrun.yaml").write_text(offered)
    assert [agent.trained_by for agent in load_config(file).agents.values()] == ["anthropic", second]


@pytest.mark.parametrize("have", ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"])
@pytest.mark.parametrize(
    "source",
    ["OPENROUTER_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "AZURE_OPENAI_ENDPOINT", "GOOGLE_CLOUD_PROJECT"],
)
def test_the_models_that_a_hint_offers_have_prices(tmp_path, monkeypatch, have, source):
    for name in (have, source, "AWS_REGION"):
        monkeypatch.setenv(name, "set")
    (file := tmp_path / "rootrun.yaml").write_text(hint_for(Config()).split("`")[1])
    said = [check_agent(name, agent, tmp_path) for name, agent in load_config(file).agents.items()]
    assert len(said) == 2 and all("A call reserves $" in text for text in said)


def test_a_hint_offers_what_is_at_hand_and_nothing_of_the_same_family(tmp_path):
    install(tmp_path, "claude")
    hint = hint_for(Config())
    assert "codex login" in hint and "OPENAI_API_KEY" in hint and "anthropic" not in hint.lower()
    install(tmp_path, "codex")
    assert "Add `codex: {cli: codex}`" in hint_for(Config(agents={"mine": AgentConfig(cli="claude")}))


def test_claude_code_is_given_the_credentials_of_its_cloud(tmp_path, monkeypatch):
    status = '{"loggedIn": %s, "authMethod": "third_party"}'
    (tmp_path / "claude").write_text(f"#!/bin/sh\nprintf '{status}' ${{AWS_SECRET_ACCESS_KEY:-false}}\n")
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "true")
    assert "paid by the token" in check_agent("it", AgentConfig(cli="claude"), Path.cwd())


@pytest.mark.parametrize(
    ("model", "id"), [("openai:gpt-5", "gpt-5"), ("codex:gpt-5", "gpt-5"), ("gpt-oss:20b", "gpt-oss:20b")]
)
def test_the_model_of_a_cli_may_have_a_prefix(model, id):
    assert AgentConfig(cli="codex", model=model).model_id == id


def test_only_the_secrets_in_env_are_keys():
    agent = AgentConfig(cli="copilot", family="openai", env=["AWS_PROFILE", "COPILOT_GITHUB_TOKEN"])
    assert agent.key_names == ["COPILOT_GITHUB_TOKEN"]
