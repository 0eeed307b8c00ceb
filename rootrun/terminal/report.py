"""A run's report, or two side by side, as text or as Markdown."""

from collections.abc import Iterator, Mapping
from typing import Any

from rootrun.base.text import markdown_table, one_line, plural
from rootrun.terminal.table import aligned, clock, cost, usd

Report = Mapping[str, Any]
Table = tuple[str, list[str], list[list[str]]]  # a title, the headings and the rows

_USE = ["working", "tokens in", "cached", "tokens out", "spent"]


def tables(report: Report) -> Iterator[Table]:
    yield "Summary", ["", report["branch"]], [list(row) for row in _summary(report).items()]
    live = ["reserved"] if report["reserved_usd"] else []

    def use(used: Report) -> list[str]:
        return [*_use(used), *(usd(used["reserved_usd"]) for _ in live)]

    nodes = report["nodes"].items()
    rows = [[id, n["state"], clock(n["waiting_seconds"]), *use(n), str(n["fixes"])] for id, n in nodes]
    yield "Nodes", ["node", "state", "waiting", *_USE, *live, "fixes"], rows
    rows = [[id, pull["state"], pull["url"]] for id, node in nodes if (pull := node["pull_request"])]
    yield "Pull requests", ["node", "state", "link"], rows
    yield "Roles", ["role", *_USE, *live], [[role, *use(used)] for role, used in report["roles"].items()]
    for kind, keys in (("reviewer", ["reviews", "raised", "upheld"]), ("hook", ["runs", "caught"])):
        rows = [[name, *(str(row[key]) for key in keys)] for name, row in report[f"{kind}s"].items()]
        yield f"{kind.capitalize()}s", [kind, *keys], rows
    rows = [[d["node"], d["path"] or "", d["claim"], d["reason"]] for d in report["out_of_scope"]]
    yield "Defects that were left as out of scope", ["node", "path", "defect", "ruling"], rows
    rows = [row for said in report["council"] for row in _council(said)]
    yield "Council", ["graph", "objections", "overridden", "unresolved"], rows
    yield "Settings", ["", "used"], [list(row) for row in _settings(report).items()]


def comparison(this: Report, other: Report, name: str) -> Iterator[Table]:
    headings = ["", "this run", name]
    ours, theirs = _summary(this), _summary(other)
    yield "Summary", headings, [[key, ours.get(key, "-"), theirs.get(key, "-")] for key in ours | theirs]
    for part in ("roles", "nodes"):
        keys = this[part] | other[part]
        rows = [[key, _brief(this[part].get(key)), _brief(other[part].get(key))] for key in keys]
        yield part.capitalize(), headings, rows
    ours, theirs = _settings(this, detailed=True), _settings(other, detailed=True)
    rows = [[key, ours.get(key, ""), theirs.get(key, "")] for key in ours | theirs]
    yield "Differences in the settings", headings, [row for row in rows if row[1] != row[2]]


def as_text(found: Iterator[Table]) -> str:
    def text(title: str, rows: list[list[str]]) -> str:
        return "\n  ".join([title, *aligned([[one_line(cell, 300) for cell in row] for row in rows])])

    return "\n\n".join(text(title, [headings, *rows]) for title, headings, rows in found if rows)


def as_markdown(found: Iterator[Table]) -> str:
    return "\n\n".join(f"### {title}\n\n{markdown_table(head, rows)}" for title, head, rows in found if rows)


def _council(said: Report) -> list[list[str]]:
    """Each unresolved objection gets a row."""
    first, *others = said["standing"] or ["none"]
    overridden = "yes" if said["overridden"] else "no"
    return [[said["hash"], str(said["objections"]), overridden, first], *(["", "", "", o] for o in others)]


def _summary(report: Report) -> dict[str, str]:
    findings, reached = report["findings"], report["parallelism"]
    return {
        "complete": f"{len(report['complete'])} of {len(report['nodes'])}",
        "not complete": ", ".join(f"{id} ({state})" for id, state in report["incomplete"].items()) or "none",
        **({"stopped": stop["cause"], "next step": stop["hint"]} if (stop := report.get("stopped")) else {}),
        **dict(zip(["in drains", *_USE[1:]], _use(report), strict=True)),
        **({"reserved": usd(report["reserved_usd"])} if report.get("reserved_usd") else {}),
        "drains": str(report["drains"]),
        "agents at once": f"{reached['average']:.1f} on average, {reached['peak']} at most",
        "early starts": _overlap(report.get("overlap", {})),
        "findings": f"{findings['raised']} raised, {findings['upheld']} upheld",
        "hook runs": "{runs}: {red} failed, {rewrote} changed files, {void} discarded".format(
            **report["gate"]
        ),
        "fixes": str(report["fixes"]),
        "escalations": str(report["escalations"]),
    }


def _overlap(overlap: Report) -> str:
    if not overlap.get("early"):
        return "none" if overlap else "-"  # a report that an older version saved does not say
    time, *_, paid = _use(overlap["catch_up"])
    ahead = f"{plural(len(overlap['early']), 'node')}, {clock(overlap['head_start_seconds'])} ahead"
    return f"{ahead}; catching up took {time}" + (f" and cost {paid}" if paid != "-" else "")


def _use(used: Report) -> list[str]:
    time, paid = clock(used["seconds"]), cost(used["spend_usd"], used["subscription_calls"])
    if not (tokens := used["input_tokens"]):
        return [time, "-", "-", "-", paid or "-"]
    cached = f"{used['cached_tokens'] / tokens:.0%}"
    return [time, f"{tokens:,}", cached, f"{used['output_tokens']:,}", paid or usd(0)]


def _brief(used: Report | None) -> str:
    if not used:
        return "-"
    return ", ".join(filter(None, [used.get("state"), _use(used)[0], _use(used)[-1].strip("-")]))


def _settings(report: Report, detailed: bool = False) -> dict[str, str]:
    """Where the drains of one run differ, each value is listed."""
    values: dict[str, dict[str, None]] = {}
    for used in report["harnesses"]:
        flat = {"version": used["version"], **used["roles"], "prompts": used["prompts"]}
        limits = used["limits"]
        if detailed:
            flat |= {f"prompt {name}": digest for name, digest in used["prompt_files"].items()} | limits
        else:
            flat["limits"] = ", ".join(f"{key} {n:g}" for key, n in limits.items() if n is not None)
        for key, value in flat.items():
            values.setdefault(key, {})[str(value)] = None
    return {key: "; later ".join(found) for key, found in values.items()}
