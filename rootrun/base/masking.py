"""Masks secrets in whatever is stored or shown: keys of known formats, and the user's own keys."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from rootrun.base.cloud_credentials import CLOUD_VARIABLES

MASK = "[masked]"

# Each pattern puts its literal prefix before any lookbehind, which keeps a scan of long output fast.
KEY_FORMATS = {
    "an Anthropic, OpenAI or similar key": r"sk-(?<![\w-]sk-)(?=[\w-]{0,200}\d)[\w-]{32,}",
    "an xAI key": r"xai-[A-Za-z0-9]{40,}",
    "a Google API key": r"AIza[\w-]{35}",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,}",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "an AWS access key": r"A[KS]IA(?<!\w....)[A-Z0-9]{16}\b",
    "a Slack token": r"xox[abprs]-\d[\w-]{15,}",
    "a Stripe live key": r"sk_live_\w{20,}|rk_live_\w{20,}",
    "an npm token": r"npm_[A-Za-z0-9]{36}\b",
    "a PyPI token": r"pypi-AgE[\w-]{50,}",
    "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:(?:\s|\\n|[-+])*[A-Za-z0-9+/=]{16,})*",
}
_KEY_NAMES = (
    "_API_KEY",
    "_ADMIN_KEY",
    "_CUSTOM_HEADERS",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_ACCESS_TOKEN",
)
_FORMATS = re.compile("|".join(KEY_FORMATS.values()), re.ASCII)

_configured: set[str] = set()
_forge_names = {"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
_forge_names |= {"GITEA_TOKEN", "FORGEJO_TOKEN"}
_forge_tokens: set[str] = set()  # those that came from elsewhere than the environment
own_keys: list[str] = []  # longest first, in case one contains another


def learn(names: Iterable[str] = (), forge_name: str | None = None) -> None:
    """Read the user's keys from the environment. The arguments name more variables that hold keys."""
    _configured.update(names)
    _forge_names.update(filter(None, [forge_name]))
    values = (value for name, value in os.environ.items() if is_key(name))
    own_keys[:] = sorted(_real([*values, *_forge_tokens]), key=len, reverse=True)


def learn_forge_token(token: str) -> None:
    _forge_tokens.add(token)
    learn()


def without_forge_tokens(env: Mapping[str, str]) -> dict[str, str]:
    """For a program that keeps the user's other keys. Only rootrun itself may act on the forge."""
    tokens = _real([*(os.environ.get(name, "") for name in _forge_names), *_forge_tokens])
    return {
        name: value
        for name, value in env.items()
        if name not in _forge_names and not any(token in value for token in tokens)
    }


def is_key(name: str) -> bool:
    return name.endswith(_KEY_NAMES) or name in CLOUD_VARIABLES or name in _configured or name in _forge_names


def mask_own(text: str) -> str:
    for key in own_keys:
        text = text.replace(key, MASK)
    return text


def mask(text: str) -> str:
    return _FORMATS.sub(MASK, mask_own(text))


def mask_json(value: Any, spared: frozenset[str] = frozenset()) -> Any:
    """Mask every string, except the values of the keys in `spared`."""
    if isinstance(value, dict):
        return {key: item if key in spared else mask_json(item, spared) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mask_json(item, spared) for item in value]
    return mask(value) if isinstance(value, str) else value


def _real(values: Iterable[str]) -> set[str]:
    """A placeholder such as "not-needed" is an ordinary word, and masking it would garble code."""
    return {v for v in map(str.strip, values) if len(v) >= 12 or (len(v) >= 8 and re.search(r"\d", v))}
