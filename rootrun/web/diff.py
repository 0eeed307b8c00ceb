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

from rootrun.base.masking import MASK
from rootrun.base.text import CARRIAGE_RETURN, printable, printable_diff
from rootrun.git.diffs import STUB
from rootrun.terminal.colours import Tokens

MAX_LINES = 5000
MAX_LINES_ON_REQUEST = 100_000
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
_MODES = {"100644": "file", "100755": "executable file", "120000": "symbolic link", "160000": "submodule"}

Line = tuple[str, int | None, int | None, str]  # its sign, its old and new numbers, and its text


@lru_cache(16)  # an open page asks again after every event
def highlighted(diff: str, limit: int = MAX_LINES) -> dict[str, Any]:
    """Every file is listed. `cut` counts the lines that are left out or shortened."""
    files, cut = [], 0
    for patch in re.split(r"(?m)^diff --git ", printable_diff(diff))[1:]:
        head, *texts = _HUNK.split(patch)
        path, hunks = _path(head), []
        for text in texts:
            shown = list(islice(_lines(text), limit))
            limit -= len(shown)
            cut += text.removesuffix("\n").count("\n") - len(shown)
            cut += sum(len(line[3]) > MAX_LINE for line in shown)
            if shown:
                hunks.append({"header": text.partition("\n")[0], "lines": _coloured(shown, path)})
        facts = [*_facts(head), *_line_end_facts(texts)]
        facts += [f"what looks like a key is shown as {MASK}"] if MASK in patch else []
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


def _facts(head: str) -> Iterator[str]:
    """What git's header says about a file, in words."""
    modes = dict(re.findall(r"(?m)^(old|new|new file|deleted file) mode (\d+)$", head))
    kinds = {key: _MODES.get(mode, f"file of mode {mode}") for key, mode in modes.items()}
    yield from (f"{key} {kinds[f'{key} file']}" for key in ("new", "deleted") if f"{key} file" in kinds)
    if "old" in kinds:
        yield f"mode changed from {kinds['old']} to {kinds['new']}"
    yield from (f"renamed from {_unquoted(path)}" for path in re.findall(r"(?m)^rename from (.*)$", head))
    if "\nBinary files " in head:
        yield "binary, so its content is not shown"
    yield from re.findall(rf"(?m)^{STUB}.*", head)


def _line_end_facts(hunks: list[str]) -> Iterator[str]:
    old, new = ("".join(re.findall(rf"(?m)^\{sign}(.*\n)", "".join(hunks))) for sign in "-+")
    if old != new and old.replace(CARRIAGE_RETURN, "") == new.replace(CARRIAGE_RETURN, ""):
        to_crlf = new.count(CARRIAGE_RETURN) > old.count(CARRIAGE_RETURN)
        yield f"only line ends changed, to {'CRLF' if to_crlf else 'LF'}"


def _path(head: str) -> str:
    names = head.partition("\n")[0]
    renamed = re.search(r"(?m)^rename to (.*)$", head)
    return _unquoted(renamed[1] if renamed else names[len(names) // 2 + 1 :].replace("b/", "", 1))


def _unquoted(path: str) -> str:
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
            code = "".join(f"{lines[n][3].removesuffix(CARRIAGE_RETURN)}\n" for n in places)
            tokens |= zip(places, _lex(lexer, code), strict=False)

    def checked(place: int, text: str) -> Tokens:
        """A person approves what is shown, so use plain text if the lexer has altered the line."""
        found, end = (
            tokens.get(place, []),
            [("end", CARRIAGE_RETURN)] if text.endswith(CARRIAGE_RETURN) else [],
        )
        text = text.removesuffix(CARRIAGE_RETURN)
        plain = f"{text[:MAX_LINE]} […]" if len(text) > MAX_LINE else text
        return (found if "".join(part for _, part in found) == text else [("", plain)]) + end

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
