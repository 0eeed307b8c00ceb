"""The table of nodes, for `status` and for a live drain."""

from collections import Counter

from rich.console import JustifyMethod
from rich.table import Table
from rich.text import Text

from rootrun.base.text import one_line
from rootrun.events import State
from rootrun.project.status import NodeStatus, Status
from rootrun.record.state import RunState, total
from rootrun.terminal import out, say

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
_HEADINGS = ("node", "state", "", "time", "cost")


def table(status: Status, rows: int | None = None) -> Table:
    order = list(STYLES)
    shown = set(sorted(status.nodes, key=lambda id: order.index(status.nodes[id].state))[:rows])
    grid = Table(box=None, pad_edge=False, header_style="dim", expand=True)
    for heading in _HEADINGS:
        side: JustifyMethod = "right" if heading in ("time", "cost") else "left"
        grid.add_column(heading, no_wrap=True, ratio=None if heading else 1, justify=side)
    for id, node in status.nodes.items():
        if id in shown:
            name, state, *rest = _cells(id, node, status.running)
            grid.add_row(Text(one_line(name, 30)), Text(state, STYLES[node.state]), *map(Text, rest))
    return grid


def print_table(status: Status) -> None:
    if out.is_terminal:
        return out.print(table(status), soft_wrap=False)
    width = max(map(len, status.nodes))
    for id, node in status.nodes.items():
        _, state, detail, took, paid = _cells(id, node, status.running)
        say(f"{id:{width}}  {state:9}  {took:>7}  {paid:>6}  {detail}".rstrip())


def totals(status: Status, state: RunState) -> str:
    counts = Counter(node.state for node in status.nodes.values())
    parts = [f"{counts.pop('landed', 0)} of {len(status.nodes)} landed"]
    parts += [f"{count} {name}" for name, count in counts.items()]
    if not state.drain:
        return f"{', '.join(parts)}."
    held = state.reserved_usd(status.running)
    reserved = f", with {usd(held)} more reserved" if held else ""
    amount = f"{usd(state.spend - held)} of {usd(state.drain.budget_usd)}{reserved}"
    return f"{', '.join(parts)}. {spending(state, amount)}"


def spending(state: RunState, amount: str) -> str:
    """Use of a subscription has no price, and is not free either."""
    if not (used := [record.subscribed for record in state.nodes.values() if record.subscribed]):
        return f"Spent {amount}."
    tokens = f"Used {total(used).input:,} input and {total(used).output:,} output tokens on subscriptions."
    return f"Spent {amount}. {tokens}" if state.spend else tokens


def cost(spend: float, subscribed: object) -> str:
    return " + ".join(filter(None, [usd(spend) if spend else "", "subscription" if subscribed else ""]))


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def usd(amount: float) -> str:
    return "<$0.01" if 1e-9 < amount < 0.005 else f"${abs(amount):.2f}"


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def _cells(id: str, node: NodeStatus, running: bool) -> tuple[str, str, str, str, str]:
    record = node.record
    seconds = record.seconds_so_far(running)
    detail = one_line(node.reason or "") or (node.commit or "")[:10]
    return id, node.state, detail, clock(seconds) if seconds else "", cost(record.spend, record.subscribed)
