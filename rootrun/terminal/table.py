"""The table of nodes, for `status` and for a live drain."""

from collections import Counter

from rootrun.base.text import one_line
from rootrun.events import State
from rootrun.project.status import NodeStatus, Status
from rootrun.record.state import RunState, total
from rootrun.record.tally import Figures
from rootrun.terminal import on_terminal, say


def print_table(status: Status, state: RunState) -> None:
    if on_terminal():
        from rootrun.terminal import screen

        return screen.out.print(screen.table(rows(status, state)), soft_wrap=False)
    width = max(map(len, status.nodes))
    for id, name, detail, took, paid in rows(status, state):
        say(f"{id:{width}}  {name:9}  {took:>7}  {paid:>6}  {detail}".rstrip())


def rows(status: Status, state: RunState) -> list[tuple[str, State, str, str, str]]:
    return [_cells(id, node, state.tally.of([id], status.running)) for id, node in status.nodes.items()]


def totals(status: Status, state: RunState) -> str:
    counts = Counter(node.state for node in status.nodes.values())
    parts = [f"{counts.pop('landed', 0)} of {len(status.nodes)} landed"]
    parts += [f"{count} {name}" for name, count in counts.items()]
    if not state.drain:
        return f"{', '.join(parts)}."
    run = state.tally.of_run(status.running)
    reserved = f", with {usd(run.reserved_usd)} more reserved" if run.reserved_usd else ""
    amount = f"{usd(run.spend_usd)} of {usd(state.drain.budget_usd)}{reserved}"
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


def _cells(id: str, node: NodeStatus, figures: Figures) -> tuple[str, State, str, str, str]:
    commit = node.commit[:10] if node.commit and node.state == "landed" else ""
    detail = f"{commit} {one_line(node.reason or '')}".strip()
    working = clock(figures.seconds) if node.record.attempt.text else ""
    return id, node.state, detail, working, cost(figures.spend_usd, node.record.subscribed)
