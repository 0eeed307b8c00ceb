"""What a person sees in a terminal."""

import os
import sys

from rich.console import Console
from rich.text import Text

from rootrun.base.text import printable

# Text from users, models and hooks must never be taken for markup, and commands must stay on one line.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def say(text: str = "", style: str = "", indent: int = 0) -> None:
    lines = printable(text).split("\n")
    text = "\n".join(" " * indent + line if line else "" for line in lines)
    if out.is_terminal:
        out.print(Text(text, style))
    else:  # twenty times quicker
        try:
            print(text, flush=True)  # noqa: T201
        except BrokenPipeError:  # the reader has gone, as `head` does, which is no reason to stop the work
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def complain(text: str) -> None:
    err.print(Text(printable(text), "red"))
