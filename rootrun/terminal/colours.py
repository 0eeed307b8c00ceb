"""A command's output with its colours. Every other escape code is spelled out, as in any text."""

from rich.color import Color, ColorSystem
from rich.style import Style
from rich.text import Span, Text

from rootrun.base.masking import mask
from rootrun.base.text import COLOUR, printable, without_colours

_NAMES = ("grey", "red", "green", "yellow", "blue", "magenta", "cyan", "grey")

Tokens = list[tuple[str, str]]  # a kind, and the text


def coloured(output: str) -> Text:
    if mask(plain := without_colours(output)) != plain:  # a code in the middle of a secret would unmask it
        return Text(printable(plain))
    codes = [code if code.endswith("m") else "" for code in COLOUR.findall(output)]
    pieces = zip(COLOUR.split(output), [*codes, ""], strict=True)
    text = Text.from_ansi("".join(printable(piece) + code for piece, code in pieces))
    # Other styles can hide text, or make it blink.
    text.spans = [
        Span(start, end, Style(color=style.color, bgcolor=style.bgcolor, bold=style.bold))
        for start, end, style in text.spans
        if isinstance(style, Style)
    ]
    return text


def as_tokens(output: str) -> list[Tokens]:
    """Each line as pieces, whose kinds are words such as `bold red on-green`."""
    return list(map(_tokens, coloured(output).split()))


def _tokens(line: Text) -> Tokens:
    tokens, at = [], 0
    for start, end, style in line.spans:
        assert isinstance(style, Style)
        kind = ["bold" if style.bold else "", _name(style.color), _name(style.bgcolor, "on-")]
        tokens += [("", line.plain[at:start]), (" ".join(filter(None, kind)), line.plain[start:end])]
        at = end
    return [token for token in (*tokens, ("", line.plain[at:])) if token[1]]


def _name(colour: Color | None, prefix: str = "") -> str:
    number = colour.downgrade(ColorSystem.STANDARD).number if colour else None
    return "" if number is None else prefix + _NAMES[number % 8]
