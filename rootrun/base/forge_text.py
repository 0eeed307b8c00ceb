"""Keeps a model's text from acting on a forge, where a word can notify a person or close an issue."""

import re

from rootrun.base.text import one_line

_CLOSING = re.compile(
    r"(?i)\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)(?::\s*|\s+))"
    r"((?:[\w.-]+/[\w.-]+)?[#!]\d+|GH-\d+|<?https?://\S+/(?:issues|pulls?)/\d+)"
)
_REFERENCE = re.compile(r"(?i)@|[#!](?=\d)|GH-(?=\d)|/(?=(?:issues|pulls?)/\d)|:(?=//)|www(?=\.)")
_MARKUP = re.compile(r"[][\\`*_<>|~&#$]")


def inert(text: str, limit: int = 200) -> str:
    """One line of plain text, in which an invisible character breaks each mention, reference and link."""
    return _inert(one_line(text, limit))


def markdown(text: str, limit: int = 2000) -> str:
    """One line of Markdown that shows the text as it is, but for `code`. It must not start a line."""
    pieces = re.split(r"((?<!`)`[^`]+`(?!`))", one_line(text, limit))
    # A description can become the message of a merge, in which code is not set apart.
    return "".join(
        closing_nothing(piece) if is_code % 2 else _MARKUP.sub(r"\\\g<0>", _inert(piece))
        for is_code, piece in enumerate(pieces)
    )


def closing_nothing(message: str, but: str = "") -> str:
    """A commit message that closes only the issues that `but` closes. "Fixes issue #1" closes none."""
    wanted = {found[2] for found in _CLOSING.finditer(but)}
    return _CLOSING.sub(
        lambda found: found[0] if found[2] in wanted else f"{found[1]}issue {found[2]}", message
    )


def _inert(text: str) -> str:
    return _REFERENCE.sub("\\g<0>\u2060", text)
