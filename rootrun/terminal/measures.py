"""A run's report, or two side by side, as text or as Markdown."""

from collections.abc import Iterator, Mapping
from typing import Any

from rootrun.base.text import markdown_table, one_line
from rootrun.terminal.table import clock, usd

Report = Mapping[str, Any]
Table = tuple[str, list[str], list[list[str]]]  # a title, the headings and the rows

_USE = ["time", "input", "cached", "output", "cost"]


def tables(report: Report) -> Iterator[Table]:
    yield "Summary", ["", report["branch"]], [list(row) for row in _summary(report).items()]
    nodes = report["nodes"].items()
    yield (
        "Nodes",
        ["node", "state", *_USE, "fixes"],
        [[id, n["state"], *_use(n), str(n["fixes"])] for id, n in nodes],
    )
    yield "Roles", ["role", *_USE], [[role, *_use(used)] for role, used in report["roles"].items()]
    for title, first, keys in (
        ("Reviewers", "reviewer", "reviews raised upheld"),
        ("Hooks", "hook", "runs caught"),
    ):
        rows = [
            [name, *(str(row[key]) for key in keys.split())] for name, row in report[title.lower()].items()
        ]
        yield title, [first, *keys.split()], rows
    rows = [
        [
            s["hash"],
            str(s["objections"]),
            "yes" if s["overridden"] else "no",
            " ".join(s["standing"]) or "none",
        ]
        for s in report["council"]
    ]
    yield "Council", ["sitting", "objections", "overridden", "standing"], rows
    yield "Harness", ["", "used"], [list(row) for row in _harness(report).items()]


def comparison(this: Report, other: Report, name: str) -> Iterator[Table]:
    headings = ["", "this run", name]
    yield "Summary", headings, [[key, value, _summary(other)[key]] for key, value in _summary(this).items()]
    roles = [
        [role, *(_brief(r["roles"].get(role)) for r in (this, other))]
        for role in this["roles"] | other["roles"]
    ]
    yield "Roles", headings, roles
    yield (
        "Nodes",
        headings,
        [[id, *(_brief(r["nodes"].get(id)) for r in (this, other))] for id in this["nodes"] | other["nodes"]],
    )
    ours, theirs = _harness(this, detailed=True), _harness(other, detailed=True)
    differences = [
        [k, ours.get(k, ""), theirs.get(k, "")] for k in ours | theirs if ours.get(k) != theirs.get(k)
    ]
    yield "Differences in the harness", headings, differences


def as_text(found: Iterator[Table]) -> str:
    parts = []
    for title, headings, rows in found:
        lines = [[one_line(cell, 300) for cell in row] for row in (headings, *rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = ["  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        parts += ["\n".join([title, *body])] * bool(rows)
    return "\n\n".join(parts)


def as_markdown(found: Iterator[Table]) -> str:
    return "\n\n".join(
        f"### {title}\n\n{markdown_table(heads, rows)}" for title, heads, rows in found if rows
    )


def _summary(report: Report) -> dict[str, str]:
    gate, findings, reached = report["gate"], report["findings"], report["parallelism"]
    return {
        "complete": f"{len(report['complete'])} of {len(report['nodes'])}",
        "not complete": ", ".join(f"{id} ({state})" for id, state in report["incomplete"].items()) or "none",
        **dict(zip(_USE, _use(report), strict=True)),
        "drains": str(report["drains"]),
        "agents at once": f"{reached['average']:.1f} on average, {reached['peak']} at most",
        "findings": f"{findings['raised']} raised, {findings['upheld']} upheld",
        "hook runs": f"{gate['runs']}: {gate['red']} red, {gate['rewrote']} rewrote, {gate['void']} void",
        "fixes": str(report["fixes"]),
        "escalations": str(report["escalations"]),
    }


def _use(used: Report) -> list[str]:
    cost = [usd(used["spend_usd"])] * bool(used["spend_usd"]) + ["subscription"] * bool(
        used["subscription_calls"]
    )
    if not used["input_tokens"]:
        return [clock(used["seconds"]), "-", "-", "-", " + ".join(cost) or "-"]
    cached = f"{used['cached_tokens'] / used['input_tokens']:.0%}"
    return [
        clock(used["seconds"]),
        f"{used['input_tokens']:,}",
        cached,
        f"{used['output_tokens']:,}",
        " + ".join(cost) or usd(0),
    ]


def _brief(used: Report | None) -> str:
    return (
        ", ".join(filter(None, [used.get("state"), _use(used)[0], _use(used)[-1].strip("-")]))
        if used
        else "-"
    )


def _harness(report: Report, detailed: bool = False) -> dict[str, str]:
    """Where the drains of one run differ, each value is listed."""
    values: dict[str, dict[str, None]] = {}
    for used in report["harnesses"]:
        flat = {"version": used["version"], **used["roles"], "prompts": used["prompts"]}
        if detailed:
            flat |= {f"prompt {name}": digest for name, digest in used["prompt_files"].items()} | used[
                "limits"
            ]
        else:
            flat["limits"] = ", ".join(
                f"{key} {value:g}" for key, value in used["limits"].items() if value is not None
            )
        for key, value in flat.items():
            values.setdefault(key, {})[str(value)] = None
    return {key: "; later ".join(found) for key, found in values.items()}
