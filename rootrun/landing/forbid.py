"""Patterns that no commit may add. They are checked in code, since a prompt can be ignored."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from rootrun.base import masking
from rootrun.base.text import one_line
from rootrun.git.diffs import Block, Diff
from rootrun.git.repo import Repo

MOST_EXCUSED = 100_000  # offending lines that a large file may have had already

_KEYS = {name: re.compile(form, re.ASCII) for name, form in masking.KEY_FORMATS.items()}


def forbidden(repo: Repo, work: str, message: str, masked: bool, patterns: Sequence[str] | None) -> str:
    """What is wrong with the added lines or the message. `masked` says that the message held a secret."""
    if patterns is not None and not patterns:
        return ""
    rules = _Rules(patterns or ())

    def offences() -> Iterator[str]:
        if masked:
            yield "The commit message holds a secret."
        for where, line in _added_offences(repo.compare(work), rules):
            yield f"{where} {rules.explain(line)}"
        for line in filter(rules.broken_by, message.splitlines()):
            yield f"The commit message {rules.explain(line)}"

    found = "\n".join(islice(offences(), 20))
    return found and f"The commit was refused before the hook ran, by `forbid` in the config:\n{found}"


class _Rules:
    def __init__(self, patterns: Sequence[str]) -> None:
        self._own = {f"the forbidden pattern `{pattern}`": re.compile(pattern) for pattern in patterns}

    def broken_by(self, line: str) -> bool:
        return _holds_a_key(line) or any(rule.search(line) for rule in self._own.values())

    def explain(self, line: str) -> str:
        if masking.mask_own(line) != line:
            return "holds one of the developer's API keys."
        name = next(name for name, rule in (_KEYS | self._own).items() if rule.search(line))
        return f"matches {name}: {one_line(line)}"

    def offences(self, blocks: Iterable[Block]) -> Iterator[tuple[str, str]]:
        """The place and the text of each line that breaks a rule."""
        for block in filter(self._is_suspect, blocks):
            for number, line in enumerate(block.lines(), block.number):
                if self.broken_by(line):
                    yield f"{block.path}:{number}", line

    def _is_suspect(self, block: Block) -> bool:
        """Keys can be sought in a whole block at once. A person's pattern may rely on where a line ends."""
        lines = block.lines() if self._own else []
        return _holds_a_key(block.text) or any(any(map(rule.search, lines)) for rule in self._own.values())


def _added_offences(diff: Diff, rules: _Rules) -> Iterator[tuple[str, str]]:
    """Large files have no diff, so there a line counts as added unless they held it before."""
    yield from rules.offences(diff.added())
    (before, after), excused = diff.large_files(), None
    for where, line in rules.offences(after):
        if excused is None:
            excused = Counter(hash(old) for _, old in islice(rules.offences(before), MOST_EXCUSED))
        excused[hash(line)] -= 1
        if excused[hash(line)] < 0:
            yield where, line


def _holds_a_key(text: str) -> bool:
    return any(key in text for key in masking.own_keys) or any(rule.search(text) for rule in _KEYS.values())
