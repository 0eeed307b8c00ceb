"""The shortest way from one model family to two, given what this machine already has."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from rootrun.config import AgentConfig
from rootrun.config.acp_agents import ACP_AGENTS
from rootrun.config.vendors import VENDORS

_WHY = "Each change must be written and reviewed by different model families."
_CLIS = {
    "anthropic": "`npm install -g @anthropic-ai/claude-code` and `claude auth login`",
    "openai": "`npm install -g @openai/codex` and `codex login`",
    "google": "`npm install -g @google/gemini-cli` and sign in to `gemini`",
}

# OpenRouter has ids of its own, and these have known prices.
_ON_OPENROUTER = {"anthropic": "anthropic/claude-opus-5.5", "openai": "openai/gpt-6.1-sol"}


def second_family(have: Mapping[str, AgentConfig], unlisted: Mapping[str, AgentConfig], listed: bool) -> str:
    """`listed` says that the config lists agents, and `unlisted` has those that would be found otherwise."""
    families = {agent.trained_by for agent in have.values()}
    others = {name: agent for name, agent in unlisted.items() if agent.trained_by not in families}
    if len(families) > 1:
        choices = ", ".join(f"{name} ({agent.trained_by})" for name, agent in have.items())
        return f"{_WHY} Give the roles to agents of two families, from: {choices}."
    if others:
        name, agent = next(iter(others.items()))
        return f"{_WHY} You have another. Add `{_entry(name, agent)}` under `agents:` in rootrun.yaml."
    if families and (offer := _many_families(min(families))):
        source, entry = offer
        entries = ", ".join([*(_entry(name, agent) for name, agent in have.items()), entry])
        how = f"Add `{entry}` under `agents:` in" if listed else f"Put `agents: {{{entries}}}` in"
        return f"{_WHY} You have {source}, which offers several. {how} rootrun.yaml."
    keys = [v.key_env for name, v in VENDORS.items() if v.default_model and name not in families]
    clis = "; or ".join(how for family, how in _CLIS.items() if family not in families)
    count, then = "one more" if families else "two", " Then add it under `agents:`." if listed else ""
    return (
        f"{_WHY} Get {count} of these. For a subscription, run {clis}. For an API key, export one of "
        f"{', '.join(keys)}.{then} OpenCode, Copilot, Bedrock, Vertex, Azure, OpenRouter and local servers "
        "each offer several families. See docs/agents.md."
    )


def _many_families(have: str) -> tuple[str, str] | None:
    """Something at hand that serves many families, and an agent's entry that uses it for another one."""
    family = "openai" if have == "anthropic" else "anthropic"
    model = VENDORS[family].default_model
    for name, known in ACP_AGENTS.items():
        if not known.vendor and shutil.which(known.command.split()[0]):
            return known.title, f"{name}: {{cli: {name}, model: ID_OF_A_MODEL_OF_ANOTHER_FAMILY}}"
    on_vertex = VENDORS["google" if have == "anthropic" else "anthropic"].default_model
    env, home = os.environ.get, Path.home()
    sources = [
        (env("OPENROUTER_API_KEY"), "OpenRouter", f"openrouter:{_ON_OPENROUTER[family]}"),
        (env("AZURE_OPENAI_ENDPOINT") or env("ANTHROPIC_FOUNDRY_RESOURCE"), "Azure", f"azure:{model}"),
        (
            env("AWS_BEARER_TOKEN_BEDROCK") or env("AWS_PROFILE"),
            "Bedrock",
            f"bedrock:global.{family}.{model}",
        ),
        (env("GOOGLE_CLOUD_PROJECT") or env("ANTHROPIC_VERTEX_PROJECT_ID"), "Vertex", f"vertex:{on_vertex}"),
        (shutil.which("ollama"), "Ollama", "ollama:ID_OF_A_MODEL_OF_ANOTHER_FAMILY"),
        ((home / ".aws").exists(), "Bedrock", f"bedrock:global.{family}.{model}"),
    ]
    return next(
        ((title, f'{title.lower()}: {{model: "{id}"}}') for found, title, id in sources if found), None
    )


def _entry(name: str, agent: AgentConfig) -> str:
    return f"{name}: {{cli: {agent.cli}}}" if agent.cli else f'{name}: {{model: "{agent.model}"}}'
