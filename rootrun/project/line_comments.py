"""Comments on lines, as the text of one revision."""

from collections.abc import Iterable
from dataclasses import dataclass

from rootrun.base.text import quoted


@dataclass(frozen=True)
class LineComment:
    path: str
    line: int
    text: str
    code: str = ""  # the line as it was read, by which it can be found after it has moved
    removed: bool = False  # the change removes this line, and `line` is its number from before


def revision_text(text: str, comments: Iterable[LineComment]) -> str:
    parts = [text]
    for comment in sorted(comments, key=lambda comment: (comment.path, comment.line)):
        which = f"line {comment.line}{', which your change removes' if comment.removed else ''}"
        code = quoted(comment.code) if comment.code.strip() else ""
        parts.append("\n".join(filter(None, [f"On {comment.path}, {which}:", code, comment.text])))
    return "\n\n".join(filter(None, parts))
