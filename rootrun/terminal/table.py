"""The table of nodes, for `status` and for a live drain."""

from collections import Counter

from rich.table import Table
from rich.text import Text

from rootrun.base.text import one_line
from rootrun.events import State
from rootrun.project.status import NodeStatus, Status
from rootrun.record.state import NodeRecord, RunState, total
from rootrun.terminal import out, say

# In the order in which rows earn a place on a screen that is too short for all.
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
        right = heading in ("time", "cost")
        grid.add_column(
            heading, no_wrap=True, ratio=None if heading else 1, justify="right" if right else "left"
        )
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
    parts = [
        f"{counts.pop('landed', 0)} of {len(status.nodes)} landed",
        *(f"{n} {s}" for s, n in counts.items()),
    ]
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


def cost(record: NodeRecord) -> str:
    return " + ".join([usd(record.spend)] * bool(record.spend) + ["subscription"] * bool(record.subscribed))


def usd(amount: float) -> str:
    return "<$0.01" if 1e-9 < amount < 0.005 else f"${abs(amount):.2f}"


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def _cells(id: str, node: NodeStatus, running: bool) -> tuple[str, str, str, str, str]:
    record = node.record
    seconds = record.seconds_so_far(running)
    detail = one_line(node.reason or "") or (node.commit or "")[:10]
    return id, node.state, detail, clock(seconds) if seconds else "", cost(record)
