"""Turns a plan, or a spec-kit tasks.md, into a graph that passes `check` and covers every item."""

import io
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

from rootrun.agents.turn import InvalidAnswer
from rootrun.base.text import one_line, printable
from rootrun.errors import FileError, RootrunError, Undecided
from rootrun.graph.file import load_graph
from rootrun.planning.documents import Documents
from rootrun.planning.planner import Planner
from rootrun.planning.request import read_document
from rootrun.roles.planning import Draft

_TASK = re.compile(r"(?m)^\s*[-*] +\[([ xX])\] +\**(T\d+\w*)\**:? +(.*)")
_ITEM = re.compile(r" ?(?:[-*+]|\d+[.)]) +(?:\[([ xX])\] +)?(?:(D\d+): +)?(.*)")
_DONE = re.compile(r"\b(done|acceptance|success criteria)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    name: str
    plan: Path
    issue: Path | None
    documents: dict[str, str]
    items: dict[str, str]  # what the graph must cover, by id


def read_source(path: Path) -> Source:
    text = read_document(path)
    if tasks := _TASK.findall(text):
        name = path.resolve().parent.name if path.stem == "tasks" else path.stem
        issue = path.with_name("spec.md")
        related = {"The requirements": issue, "The design": path.with_name("plan.md")}
        items = {id: words.strip() for ticked, id, words in tasks if ticked == " "}
    else:
        name, issue, items = path.stem, Documents(path).requirements, _done_items(text)
        related = {"The requirements": issue}
    if not items:
        hint = "List them under a heading such as `## Done when`, or let `rootrun plan` write the plan."
        raise RootrunError(f"{path} has no open task and no item that says when it is done.", hint)
    documents = {title: read_document(p) for title, p in related.items() if p.exists() and p != path}
    name = "-".join(re.findall(r"\w+", name))[:100] or "graph"
    return Source(name, path, issue if issue.exists() else None, documents | {"The plan": text}, items)


async def write_graph(planner: Planner, source: Source, target: Path) -> None:
    """An invalid graph goes back to the planner, as many times as any other invalid answer would."""
    root, draft = planner.repo.root, planner.log.folder / "draft.yaml"

    async def check(answer: Draft) -> None:
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(_yaml(answer, source, root), "utf-8")
        covered = {id for node in answer.nodes for id in node.covers or ()}
        problems = [f"No node covers {id}: {text}" for id, text in source.items.items() if id not in covered]
        problems += [f"There is no item {id} to cover." for id in sorted(covered - source.items.keys())]
        try:
            load_graph(draft, root, planner.config)
        except FileError as error:
            lines = draft.read_text("utf-8").split("\n")
            problems += [f"At `{lines[p.line - 1].strip()}`: {p.cause} {p.hint}" for p in error.problems]
        if problems:
            raise InvalidAnswer("\n".join(["Fix these problems and give the whole graph again:", *problems]))

    items = "\n".join(f"{id}: {text}" for id, text in source.items.items())
    hot = {"Paths that any node may write without taking turns": "\n".join(planner.config.merge)}
    try:
        await planner.ask("graph", source.documents | {"To cover": items} | hot, Draft, check)
    except Undecided as error:
        kept = f"Try again, or fix the planner's last draft by hand: {draft}"
        raise Undecided(error.cause, kept if draft.exists() else error.hint) from None
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(draft.read_bytes())


def _done_items(text: str) -> dict[str, str]:
    """The open items of the lists under a heading about being done, and open check boxes anywhere."""
    found: list[list[str]] = []
    level = 0  # the depth of the heading about being done, or 0 outside its section
    continues = False  # whether an indented line continues the last item found
    for line in re.sub(r"(?ms)^(`{3,}).*?^\1", "", text).splitlines():
        if heading := re.match(r"(#+) |\*\*[^*]+\*\*:?\s*$|[^\s*+-][^:]{0,40}:\s*$", line):
            depth = len(heading[1] or "#######")
            if not 0 < level < depth:
                level = depth if depth > 1 and _DONE.search(line) else 0
            continues = False
        elif item := _ITEM.fullmatch(line):
            if continues := item[1] == " " or bool(level and not item[1]):
                found.append([item[2], item[3].strip()])
        elif continues and line.startswith((" ", "\t")):
            found[-1][1] += f" {line.strip()}"
    ids = [id for id, _ in found]
    if not all(ids) or len(set(ids)) < len(ids):
        ids = [f"D{number}" for number in range(1, len(found) + 1)]
    return {id: words for id, (_, words) in zip(ids, found, strict=True)}


def _yaml(answer: Draft, source: Source, root: Path) -> str:
    yaml = YAML()
    yaml.width = 110
    yaml.indent(sequence=4, offset=2)

    def dump(data: object) -> str:
        yaml.dump(data, text := io.StringIO())
        return text.getvalue()

    def short(items: list[str]) -> CommentedSeq:
        listed = CommentedSeq(items)
        if len(", ".join(items)) < 90:
            listed.fa.set_flow_style()
        return listed

    paths = {"issue": source.issue, "plan": source.plan}
    files = {key: os.path.relpath(path.resolve(), root) for key, path in paths.items() if path}
    entries = []
    for node in answer.nodes:
        entry: dict[str, object] = {"id": node.id}
        if node.deps:
            entry["deps"] = short(node.deps)
        entry["intent"] = printable(node.intent)
        entry["acceptance"] = [printable(item) for item in node.acceptance]
        entry["writes"] = short(node.writes)
        if node.overlap is False:
            entry["overlap"] = False
        covered = [id for id in node.covers or () if id in source.items]
        comments = "".join(f"  # {id}: {one_line(source.items[id], 100)}\n" for id in covered)
        entries.append(comments + dump([entry]))
    return dump({"name": source.name, **files}) + "nodes:\n" + "\n".join(entries)
