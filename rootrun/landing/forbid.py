"""Patterns that no commit may add. They are checked in code, since a prompt can be ignored."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from rootrun.base import masking
from rootrun.base.text import one_line
from rootrun.git.repo import Repo


def forbidden(repo: Repo, work: str, message: str, masked: bool, patterns: Sequence[str] | None) -> str:
    """What is wrong with the added lines or the message. `masked` says that the message held a secret."""
    if patterns is not None and not patterns:
        return ""
    rules = {name: re.compile(form, re.ASCII) for name, form in masking.KEY_FORMATS.items()}
    rules |= {f"the forbidden pattern `{pattern}`": re.compile(pattern) for pattern in patterns or ()}

    def offences() -> Iterator[str]:
        if masked:
            yield "The commit message holds a secret."
        lines = ((f"{path}:{number}", text) for path, number, text in repo.added_lines(work))
        for where, text in (*lines, *(("The commit message", line) for line in message.splitlines())):
            if masking.mask_own(text) != text:
                yield f"{where} holds one of the developer's API keys."
            elif name := next((name for name, rule in rules.items() if rule.search(text)), None):
                yield f"{where} matches {name}: {one_line(text)}"

    found = "\n".join(islice(offences(), 20))
    return found and f"The commit was refused before the hook ran, by `forbid` in the config:\n{found}"
