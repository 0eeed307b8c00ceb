"""What a person sees in a terminal."""

import errno
import os
import re
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from rootrun.base.text import printable, without_colours

# A command must stay on one line, so that it can be copied.
_COMMAND = re.compile(r"`[^`]*`|(?:^ *|(?<=: ) *)(?:rootrun|git|gh|cd|chmod|python3) .*")


def say(text: str = "", style: str = "", indent: int = 0, wrap: bool = True) -> None:
    text = textwrap.indent(printable(text), " " * indent)
    if on_terminal():
        from rootrun.terminal import screen

        return screen.show(screen.out, wrapped(text, screen.out.width) if wrap else text, style)
    with unless_gone(sys.stdout):
        print(text, flush=True)  # noqa: T201 - twenty times quicker than rich


def say_output(output: str, indent: int = 0, style: str = "") -> None:
    """Print text that may hold a command's colours. They are kept on a terminal, and dropped elsewhere."""
    if not on_terminal() or output == without_colours(output):
        return say(without_colours(output), style, indent)
    from rootrun.terminal import colours, screen

    screen.out.print(colours.coloured(textwrap.indent(output, " " * indent)))


def complain(text: str) -> None:
    from rootrun.terminal.screen import err, show

    with suppress(OSError), unless_gone(sys.stdout):
        sys.stdout.flush()  # if output is stuck in the buffer, Python exits with a code of its own
    text = printable(without_colours(text))
    show(err, wrapped(text, err.width) if err.is_terminal else text, "red")


@contextmanager
def unless_gone(stream: IO[str]) -> Iterator[None]:
    """A reader may leave, as `head` or a closed terminal does. That is no reason to stop the work."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EIO):
            raise
        with open(os.devnull, "wb") as null:
            os.dup2(null.fileno(), stream.fileno())


def on_terminal() -> bool:
    """Whether rich would treat standard output as one, which two variables can decide."""
    if not (sys.stdout.isatty() or os.environ.keys() & {"FORCE_COLOR", "TTY_COMPATIBLE"}):
        return False
    from rootrun.terminal import screen

    return screen.out.is_terminal


def wrapped(text: str, width: int) -> str:
    """Break long lines between words, and keep their indentation."""

    def fill(line: str) -> str:
        indent = line[: len(line) - len(line.lstrip(" "))]
        wrapper = textwrap.TextWrapper(width, "", indent, break_long_words=False, break_on_hyphens=False)
        return wrapper.fill(_COMMAND.sub(lambda found: found[0].replace(" ", "\0"), line)).replace("\0", " ")

    return "\n".join(fill(line) if len(line) > width else line for line in text.split("\n"))
