"""From a plan, or a spec-kit tasks.md, to a graph that passes `check` and leaves nothing out."""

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
        name, issue = (
            path.resolve().parent.name if path.stem == "tasks" else path.stem,
            path.with_name("spec.md"),
        )
        beside = {"The requirements": issue, "The design": path.with_name("plan.md")}
        items = {id: words.strip() for ticked, id, words in tasks if ticked == " "}
    else:
        name, issue, items = path.stem, Documents(path).requirements, _done_items(text)
        beside = {"The requirements": issue}
    if not items:
        hint = "List them under a heading such as `## Done when`, or let `rootrun plan` write the plan."
        raise RootrunError(f"{path} has no open task and no item that says when it is done.", hint)
    documents = {
        title: read_document(file) for title, file in beside.items() if file.exists() and file != path
    }
    name = "-".join(re.findall(r"\w+", name))[:100] or "graph"
    return Source(name, path, issue if issue.exists() else None, documents | {"The plan": text}, items)


async def write_graph(planner: Planner, source: Source, target: Path) -> None:
    """The planner's tries at a valid answer are the bound on repairs."""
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
            raise InvalidAnswer("\n".join(["Give the whole graph again, with these mended:", *problems]))

    items = "\n".join(f"{id}: {text}" for id, text in source.items.items())
    hot = {"Paths that any node may write without taking turns": "\n".join(planner.config.merge)}
    try:
        await planner.ask("graph", source.documents | {"To cover": items} | hot, Draft, check)
    except Undecided as error:
        kept = f"Try again, or mend its last draft by hand: {draft}"
        raise Undecided(error.cause, kept if draft.exists() else error.hint) from None
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(draft.read_bytes())


def _done_items(text: str) -> dict[str, str]:
    """The open items of the lists under a heading about being done, and open check boxes anywhere."""
    found: list[list[str]] = []
    level, continues = 0, False  # of that heading, while under it
    for line in re.sub(r"(?ms)^(`{3,}).*?^\1", "", text).splitlines():
        if heading := re.match(r"(#+) |\*\*[^*]+\*\*:?\s*$|[^\s*+-][^:]{0,40}:\s*$", line):
            depth = len(heading[1] or "#######")
            level, continues = (
                level if 0 < level < depth else depth * bool(depth > 1 and _DONE.search(line)),
                False,
            )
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

    files = {
        key: os.path.relpath(p.resolve(), root)
        for key, p in (("issue", source.issue), ("plan", source.plan))
        if p
    }
    parts = [dump({"name": source.name, **files}) + "nodes:\n"]
    for node in answer.nodes:
        acceptance = [printable(item) for item in node.acceptance]
        entry: dict[str, object] = {
            "id": node.id,
            "deps": short(node.deps or []),
            "intent": printable(node.intent),
        }
        entry |= {
            "acceptance": acceptance,
            "writes": short(node.writes),
            "overlap": node.overlap is not False,
        }
        kept = {
            key: value
            for key, value in entry.items()
            if (key, value) not in (("deps", []), ("overlap", True))
        }
        covers = [
            f"  # {id}: {one_line(source.items.get(id, ''), 100)}\n"
            for id in node.covers or ()
            if id in source.items
        ]
        parts.append("".join(covers) + dump([kept]))
    return parts[0] + "\n".join(parts[1:])
