"""Colours and tables, for a real terminal. Other output does without rich, which is slow to import."""

from collections.abc import Callable
from typing import IO, Any

import anyio
from rich.console import Console, Group, JustifyMethod
from rich.live import Live
from rich.table import Table
from rich.text import Text

from rootrun.base.text import one_line
from rootrun.events import State
from rootrun.terminal import unless_gone

Cells = tuple[str, State, str, str, str]


class _Stream:
    """All that rich writes passes through here, including the live table and the codes that restore it."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        with unless_gone(self._stream):
            self._stream.write(text)
            self._stream.flush()


class _Console(Console):
    @property  # type: ignore[misc]
    def file(self) -> Any:
        return _Stream(super().file)


# Text from users, models and hooks must never be taken for markup. Lines are wrapped by `wrapped` instead.
out = _Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = _Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

# When the screen is too short for every node, those whose state comes first here are shown.
STYLES: dict[State, str] = {
    "escalated": "bold red",
    "active": "cyan",
    "reviewing": "magenta",
    "gating": "yellow",
    "waiting": "blue",
    "stale": "yellow",
    "pending": "dim",
    "blocked": "red",
    "landed": "green",
    "skipped": "dim",
}
_HEADINGS = ("node", "state", "", "working", "spent")


def show(console: Console, text: str, style: str) -> None:
    console.print(Text(text, style))


def table(rows: list[Cells], most: int | None = None) -> Table:
    order = list(STYLES)
    shown = set(sorted(rows, key=lambda row: order.index(row[1]))[:most])
    grid = Table(box=None, pad_edge=False, header_style="dim", expand=True)
    for heading in _HEADINGS:
        side: JustifyMethod = "right" if heading in ("working", "spent") else "left"
        grid.add_column(heading, no_wrap=True, ratio=None if heading else 1, justify=side)
    for name, state, *rest in filter(shown.__contains__, rows):
        grid.add_row(Text(one_line(name, 30)), Text(state, STYLES[state]), *map(Text, rest))
    return grid


async def follow(current: Callable[[], tuple[list[Cells], str]]) -> None:
    """Keep a table and its footer up to date, until cancelled."""
    with Live(console=out, auto_refresh=False, transient=True) as live:
        while True:
            rows, footer = current()
            live.update(Group(Text(), table(rows, max(1, out.height - 5)), Text(footer, "dim")), refresh=True)
            await anyio.sleep(0.25)
