"""A plan on disk: its requirements, the plan itself, and its entry in the folder's index."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rootrun.base.text import one_line, printable, quoted
from rootrun.roles.planning import Plan

_AS_ASKED = "## The request"
_NOTES = "### Working in this code"


@dataclass(frozen=True)
class Documents:
    plan: Path

    @property
    def requirements(self) -> Path:
        return self.plan.with_suffix(".requirements.md")

    @property
    def index(self) -> Path:
        return self.plan.with_name("README.md")

    def write(self, plan: Plan, asked: str) -> None:
        """`asked` is the request in the person's own words, which no revision changes."""
        self.plan.parent.mkdir(parents=True, exist_ok=True)
        self.requirements.write_text(f"{_requirements(plan)}\n\n{asked}\n", "utf-8")
        self.plan.write_text(f"{_plan(plan, self.requirements.name)}\n", "utf-8")
        listed = self.index.read_bytes() if self.index.exists() else b"# Plans\n\n"
        if f"]({self.plan.name})".encode() not in listed:
            title = re.sub(r"[][]", r"\\\g<0>", _line(plan.title))
            entry = f"- [{title}]({self.plan.name}), and its [requirements]({self.requirements.name})"
            end = b"\r\n" if b"\r\n" in listed else b"\n"
            if not listed.endswith(b"\n"):
                listed += end
            self.index.write_bytes(listed + entry.encode() + end)


def new_documents(folder: Path, title: str) -> Documents:
    """Choose file names from the title that overwrite neither an earlier plan nor the index."""
    stem = "-".join(re.findall(r"\w+", title.lower())[:6])[:50] or "plan"
    first = 2 if stem == "readme" else 1
    names = (f"{stem}-{n}.md" if n > 1 else f"{stem}.md" for n in itertools.count(first))
    fresh = (Documents(folder / name) for name in names)
    return next(found for found in fresh if not found.plan.exists() and not found.requirements.exists())


def as_asked(request: str, answers: Iterable[str]) -> str:
    return _joined(_AS_ASKED, quoted(printable(request)), _section("## The developer's answers", answers))


def asked_in(requirements: str) -> str:
    found = re.search(rf"(?ms)^{_AS_ASKED}\s*$.*", requirements)
    return found[0].strip() if found else ""


def notes_in(plan: str) -> list[str]:
    """The notes for specialists, without the escapes that writing them again will add."""
    found = re.search(rf"(?ms)^{_NOTES}\s*$(.*?)(?=^#|\Z)", plan)
    items = re.split(r"(?m)^[-*] ", found[1]) if found else []
    return [re.sub(r"\\(?=[<#]|!\[|``)", "", item.strip()) for item in items if item.strip()]


def _requirements(plan: Plan) -> str:
    return _joined(
        f"# {_line(plan.title)}: requirements",
        _prose(plan.why),
        _section("## What is needed", plan.requirements),
        _section("## Out of scope", plan.out_of_scope),
        _section("## Assumptions", plan.assumptions),
    )


def _plan(plan: Plan, requirements: str) -> str:
    decisions = []
    for d in plan.decisions:
        decisions.append(f"- {_line(d.decision)} Reason: {_line(d.reason)}")
        decisions += [f"  - Rejected: {_line(r.alternative)} Reason: {_line(r.reason)}" for r in d.rejected]
    return _joined(
        f"# {_line(plan.title)}",
        f"This plan meets [these requirements]({requirements}).",
        "## Why",
        _prose(plan.why),
        "## What",
        _section("### Scope", plan.scope),
        _section("### Out of scope", plan.out_of_scope),
        _section("### Done when", (f"D{number}: {item}" for number, item in enumerate(plan.done, 1))),
        "## How",
        _prose(plan.how),
        _section("### The code today", (f"`{cited.path}`: {cited.role}" for cited in plan.code)),
        _section(_NOTES, plan.notes or ()),
        _section("### New paths", (f"`{path}`" for path in plan.new_paths)),
        "### Decisions",
        "\n".join(decisions),
        "## When",
        "\n".join(f"{number}. {_line(stage)}" for number, stage in enumerate(plan.when, 1)),
    )


def _section(heading: str, items: Iterable[str]) -> str:
    lines = "\n".join(f"- {_line(item)}" for item in items)
    return f"{heading}\n\n{lines}" if lines else ""


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _line(text: str) -> str:
    return _prose(one_line(text, 5000))


def _prose(text: str) -> str:
    """Escape a model's Markdown, so that it cannot start a heading, tag, image or unclosed code block."""
    code = r"(?ms:^```[\w+-]*\n(?:(?!^ {0,3}```).)*?^```$)|(?<!`)`[^`\n]+`(?!`)"
    markup = r"(?m:^ {0,3}(?=#|[-=]+ *$|~~~))|(?=<|!\[|``)"
    return re.sub(f"({code})|{markup}", lambda found: found[1] or "\\", printable(text).strip())
