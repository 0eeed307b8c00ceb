"""Escapes and shortens text that comes from users and models."""

import hashlib
import re
from collections.abc import Iterable, Sequence

from rootrun.base.masking import MASK, mask

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Along with colours, programs erase the line, reset the font, hide the cursor and mark up links.
COLOUR = re.compile(
    r"\x1b(?:\[[\d;:]{0,100}m|\[[012]?K|\(B|\[\?25[hl]|\]8;[^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\))"
)
CARRIAGE_RETURN = "\u240d"
# A test's name may hold the word "error" although it has passed, so the surer signs come first.
_FAILURE_SIGNS = (
    re.compile(
        r"\.{3}Failed\s*$|\bFAIL(ED|URES)?\b|^(Traceback|not ok |\s*[✗✖\u00d7] )|(?i:\berror(\[\w+\])?:)"
        r"|^(\S+:\d+:\d+: )?[A-Z]{1,5}\d{3,4} "  # a linter's rule
    ),
    re.compile(r"(?i)\w\.[a-z]\w*:\d+:|(?<!\b0 )(?<!no )\b(errors?|failed)\b"),
)


def printable(text: str) -> str:
    """The text with secrets masked, and terminal escapes and other control characters spelled out."""
    return _CONTROL.sub(lambda m: ascii(m[0])[1:-1], mask(text).replace("\r\n", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 3] + "..."


def excerpt(text: str, limit: int, rest: str = "") -> str:
    """The start and end of a long text. `rest` tells the reader where to find the full text."""
    if len(text) <= limit:
        return text
    note = f"[... {len(text) - limit:,} characters left out. {rest}".rstrip()
    return f"{text[: limit // 2]}\n{note}]\n{text[-(limit // 2) :]}"


def quoted(text: str) -> str:
    """The text in a fence that nothing inside it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


def slug(text: str) -> str:
    """A name that is safe in refs and file names, and distinct even where case is ignored."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", text):
        return text
    readable = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:40]
    return f"{readable}_{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:10]}"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Cells are escaped, so that none can become markup, a link or a mention."""

    def line(cells: Iterable[str]) -> str:
        escaped = (re.sub(r"[][\\`*_<>|~&#$]", r"\\\g<0>", one_line(cell, 2000)) for cell in cells)
        return f"| {' | '.join(escaped)} |".replace("@", "@<!-- -->")

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


def without_colours(output: str) -> str:
    return COLOUR.sub("", output)


def failure_line(lines: Sequence[str]) -> int:
    """The place of the line of a failed command's output that most likely says what is wrong."""
    plain = list(map(without_colours, lines))
    found = (n for sign in _FAILURE_SIGNS for n, line in enumerate(plain) if sign.search(line))
    return next(found, max((n for n, line in enumerate(plain) if line.strip()), default=0))


def around_failure(output: str, limit: int) -> str:
    """An excerpt of a failed command's output that begins just before its failure, and keeps its end."""
    lines = output.split("\n")
    start = max(0, failure_line(lines) - 3) if len(output) > limit else 0
    lead = f"[... {plural(start, 'line')} left out.]\n" if start else ""
    return lead + excerpt("\n".join(lines[start:]), limit)


def masked_diff(diff: str) -> str:
    """A private key is masked line by line, so that no line is lost and no code after it is taken for it."""

    def hide(key: re.Match[str]) -> str:
        return mask(key[1]) + re.sub(r"(?m)^(.[ \t]*)\S+", rf"\1{MASK}", key[2])

    first, rest = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*\n", r"[-+ ][ \t]*[A-Za-z0-9+/=]{16,}\r?\n"
    return mask(re.sub(f"({first})((?:{rest})*)", hide, diff))


def printable_diff(diff: str) -> str:
    """Each changed line that ends in a carriage return is marked, as `git diff` does on a terminal."""
    return printable(re.sub(r"(?m)^([-+].*)\r$", rf"\1{CARRIAGE_RETURN}", masked_diff(diff)))
