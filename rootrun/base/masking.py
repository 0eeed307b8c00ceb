"""Masks secrets in whatever is stored or shown: keys of known formats, and the user's own keys."""

import os
import re
from collections.abc import Iterable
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
own_keys: list[str] = []  # longest first, in case one contains another


def learn(names: Iterable[str] = ()) -> None:
    """Read the user's keys from the environment. `names` lists more variables that hold keys."""
    _configured.update(names)
    values = {value.strip() for name, value in os.environ.items() if is_key(name)}
    # A placeholder such as "not-needed" is an ordinary word, and masking it would garble code.
    real = [v for v in values if len(v) >= 12 or (len(v) >= 8 and re.search(r"\d", v))]
    own_keys[:] = sorted(real, key=len, reverse=True)


def is_key(name: str) -> bool:
    return name.endswith(_KEY_NAMES) or name in CLOUD_VARIABLES or name in _configured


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
