"""The vendors that serve models, and the families that trained them."""

import re
from dataclasses import dataclass
from typing import Literal

Protocol = Literal["anthropic", "responses", "chat"]


@dataclass(frozen=True)
class Vendor:
    protocol: Protocol | None  # None for a company cloud, which speaks several
    url: str = ""
    key_env: str = ""
    prices: str | None = None  # its id in genai-prices
    default_model: str = ""  # used when no config names one


_GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/openai"

# In order of preference for the default roles.
VENDORS = {
    "anthropic": Vendor(
        "anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY", "anthropic", "claude-opus-5-5"
    ),
    "openai": Vendor("responses", "https://api.openai.com/v1", "OPENAI_API_KEY", "openai", "gpt-6.2-sol"),
    "google": Vendor("chat", _GEMINI_URL, "GEMINI_API_KEY", "google", "gemini-4-neon"),
    "xai": Vendor("chat", "https://api.x.ai/v1", "XAI_API_KEY", "x-ai", "grok-4.7"),
    "deepseek": Vendor("chat", "https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek", "deepseek-v4-pro"),
    "mistral": Vendor(
        "chat", "https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral", "mistral-large-latest"
    ),
    "openrouter": Vendor("chat", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter"),
    "bedrock": Vendor(None, prices="aws"),
    "vertex": Vendor(None, prices="google"),
    "azure": Vendor(None, prices="azure"),
    "ollama": Vendor("chat", "http://127.0.0.1:11434/v1"),
    "chat": Vendor("chat"),
}

_FAMILIES = {
    "anthropic": "anthropic|claude",
    "openai": r"openai|gpt|chatgpt|codex|o\d",
    "google": "google|gemini|gemma",
    "xai": "x-?ai|grok",
    "deepseek": "deepseek",
    "mistral": "(?:mi[sx]|code?s|devs|magis|minis)tral",
    "qwen": "qwen|qwq|alibaba",
    "meta": "meta|llama|codellama",
    "moonshot": "moonshot|kimi",
    "zai": "z-?ai|zhipu|glm",
}
_FAMILY = re.compile("|".join(rf"(?<![a-z])(?P<{f}>{words})(?![a-z])" for f, words in _FAMILIES.items()))

_OPAQUE_ARN = re.compile(r"arn:.*:(application-inference-profile|provisioned-model|imported-model)/")


def family_of(model: str) -> str:
    """The family named in a model's id, or ''."""
    return next(iter(families_in(model)), "")


def families_in(model: str) -> list[str]:
    """Leading path segments are ignored, as they may name a host."""
    if _OPAQUE_ARN.match(model):
        return []
    return [match.lastgroup or "" for match in _FAMILY.finditer(model.lower().rpartition("/")[2])]
