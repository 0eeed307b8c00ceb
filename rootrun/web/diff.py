"""A diff as data: files, hunks, and lines of highlighted tokens. No HTML is made here."""

import codecs
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import count, islice
from typing import Any

from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

from rootrun.base.text import printable
from rootrun.git.diffs import STUB

MAX_LINES = 5000
MAX_LINE = 2000  # characters
_PLAIN_OVER = 500  # some lexers take quadratic time on a long line

_KINDS = {
    token.Comment: "comment",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.String: "string",
    token.Number: "number",
    token.Name.Builtin: "number",
    token.Name.Function: "name",
    token.Name.Class: "name",
    token.Name.Decorator: "name",
    token.Name.Tag: "name",
    token.Generic.Heading: "name",
    token.Generic.Subheading: "name",
}
_HUNK = re.compile(r"(?m)^(?=@@ -\d)")
_STARTS = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_FACTS = ("new file", "deleted file", "old mode", "new mode", "rename from", "Binary files", STUB)

Tokens = list[tuple[str, str]]  # a kind, and the text
Line = tuple[str, int | None, int | None, str]  # its sign, its old and new numbers, and its text


def highlighted(diff: str, limit: int = MAX_LINES) -> dict[str, Any]:
    """Every file is listed. `cut` counts the lines that are left out or shortened."""
    files, cut = [], 0
    for patch in re.split(r"(?m)^diff --git ", printable(diff))[1:]:
        head, *texts = _HUNK.split(patch)
        path, hunks = _path(head), []
        for text in texts:
            shown = list(islice(_lines(text), limit))
            limit -= len(shown)
            cut += text.removesuffix("\n").count("\n") - len(shown)
            cut += sum(len(line[3]) > MAX_LINE for line in shown)
            if shown:
                hunks.append({"header": text.partition("\n")[0], "lines": _coloured(shown, path)})
        facts = [line.removesuffix(" mode 100644") for line in head.split("\n") if line.startswith(_FACTS)]
        added, removed = (sum(text.count(f"\n{sign}") for text in texts) for sign in "+-")
        files.append({"path": path, "facts": facts, "added": added, "removed": removed, "hunks": hunks})
    return {"files": files, "cut": cut}


def follow(line: int, edits: str) -> int:
    """A line's number after these edits to its file. A line that was replaced maps to its replacement."""
    shift = 0
    for hunk in _HUNK.split(edits)[1:]:
        for sign, old, _, _ in _lines(hunk):
            if old and old >= line:
                return line + shift
            shift += {"+": 1, "-": -1}.get(sign, 0)
    return line + shift


def _path(head: str) -> str:
    names = head.partition("\n")[0]
    renamed = re.search(r"(?m)^rename to (.*)$", head)
    path = renamed[1] if renamed else names[len(names) // 2 + 1 :].replace("b/", "", 1)
    if path.startswith('"'):  # git's octal escapes
        raw = codecs.decode(path[1:-1].encode(), "unicode_escape").encode("latin-1")
        return printable(raw.decode(errors="replace"))
    return path


def _lines(hunk: str) -> Iterator[Line]:
    starts = _STARTS.match(hunk)
    assert starts
    old, new = count(int(starts[1])), count(int(starts[2]))
    for line in hunk.removesuffix("\n").split("\n")[1:]:
        sign, text = line[:1], line[1:]
        yield sign, next(old) if sign in (" ", "-") else None, next(new) if sign in (" ", "+") else None, text


def _coloured(lines: list[Line], path: str) -> list[tuple[str, int | None, int | None, Tokens]]:
    """The old and new sides are each lexed as a whole, so that a multi-line string is recognised."""
    lexer, tokens = _lexer(path.rpartition("/")[2]), dict[int, Tokens]()
    for side in ("-", "+"):
        places = [n for n, line in enumerate(lines) if line[0] in (" ", side) and len(line[3]) <= _PLAIN_OVER]
        if lexer and places:
            tokens |= zip(places, _lex(lexer, "".join(f"{lines[n][3]}\n" for n in places)), strict=False)

    def checked(place: int, text: str) -> Tokens:
        """A person approves what is shown, so use plain text if the lexer has altered the line."""
        found = tokens.get(place, [])
        plain = f"{text[:MAX_LINE]} […]" if len(text) > MAX_LINE else text
        return found if "".join(part for _, part in found) == text else [("", plain)]

    return [(sign, old, new, checked(place, text)) for place, (sign, old, new, text) in enumerate(lines)]


def _lex(lexer: Lexer, code: str) -> list[Tokens]:
    lines: list[Tokens] = [[]]
    for found, text in lexer.get_tokens(code):
        kind = next((kind for family, kind in _KINDS.items() if token.is_token_subtype(found, family)), "")
        for number, part in enumerate(text.split("\n")):
            if number:
                lines.append([])
            if lines[-1] and lines[-1][-1][0] == kind:
                part = lines[-1].pop()[1] + part
            if part:
                lines[-1].append((kind, part))
    return lines


@lru_cache(1000)
def _lexer(name: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(name, stripnl=False)
    except ClassNotFound:
        return None
