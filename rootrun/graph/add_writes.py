"""Adding paths to nodes' `writes` in a graph file. Text is only inserted, so comments and layout stay."""

import json
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from rootrun.errors import RootrunError
from rootrun.graph.nodes import Graph


def add_writes(graph: Graph, paths: Mapping[str, Sequence[str]], load: Callable[[Path], Graph]) -> None:
    """The file is replaced only after the new text has been loaded and checked."""
    raw = graph.path.read_bytes()
    encoding = json.detect_encoding(raw)
    text = raw.decode(encoding)
    [root] = (document for document in YAML(typ="safe", pure=True).compose_all(text) if document.value)
    # Keyed by the YAML list, so that a list that nodes share through an anchor grows only once.
    additions = {written: paths[id] for id, written in _write_lists(root, None) if paths.get(id)}
    insertions = [edit for written, new in additions.items() for edit in _insertions(text, written, new)]
    for index, inserted in sorted(insertions, reverse=True):
        text = text[:index] + inserted + text[index:]
    target = graph.path.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder) / graph.path.name
        draft.write_bytes(text.encode(encoding))
        try:
            correct = _only_grew(graph, load(draft), paths)
        except RootrunError:
            correct = False
        if not correct:
            cause = f"The paths cannot be added to {graph.path} without changing something else in it."
            raise RootrunError(cause, "The file is unchanged. Add the paths by hand.")
        shutil.copymode(target, draft)
        draft.replace(target)


def _only_grew(old: Graph, new: Graph, paths: Mapping[str, Sequence[str]]) -> bool:
    return list(old.nodes) == list(new.nodes) and all(
        new.nodes[id].model_copy(update={"writes": node.writes}) == node
        and set(new.nodes[id].writes) == {*node.writes, *paths.get(id, ())}
        for id, node in old.nodes.items()
    )


def _write_lists(parent: Node, inherited: Node | None) -> Iterator[tuple[str, Node]]:
    nodes = _value(parent, "nodes")
    for entry in nodes.value if nodes else ():
        id, node = entry if isinstance(entry, tuple) else (_value(entry, "id"), entry)
        written = _value(node, "writes") or inherited
        if id and written:
            yield unicodedata.normalize("NFC", id.value).strip(), written
        yield from _write_lists(node, written)


def _value(node: Node, key: str) -> Node | None:
    """The value of a key in a mapping, or in a mapping that is merged into it with `<<`."""
    pairs = node.value if isinstance(node, MappingNode) else []
    values: dict[str, Node] = {name.value.strip().lower(): value for name, value in pairs}
    if key in values or not (merged := values.get("<<")):
        return values.get(key)
    sources = merged.value if isinstance(merged, SequenceNode) else [merged]
    return next(filter(None, (_value(source, key) for source in sources)), None)


def _insertions(text: str, written: Node, paths: Sequence[str]) -> list[tuple[int, str]]:
    words = [p if re.fullmatch(r"[\w.][\w./-]*", p) else json.dumps(p, ensure_ascii=False) for p in paths]
    start, end = written.start_mark.index, written.end_mark.index
    if anchor := re.compile(r"&\S+\s+").match(text, start):
        start = anchor.end()
    if isinstance(written, ScalarNode):
        # Inside brackets, a path may need quotes that it did not need before.
        quote = "'" if not written.style and re.search(r"[][{},?:]", written.value) else ""
        return [(start, f"[{quote}"), (end, f"{quote}, {', '.join(words)}]")]
    if text[start] == "[":
        return [(_end_of_items(text, start, end, written), "".join(f", {word}" for word in words))]
    dashes = list(re.compile(r"(?m)^( *-)\s").finditer(text, text.rfind("\n", 0, start) + 1, end))
    last = max(dashes[-1].start(), written.value[-1].end_mark.index)
    newline = "\r\n" if "\r\n" in text else "\n"
    line_end = f"{text}{newline}".index(newline, last)
    return [(line_end, "".join(f"{newline}{dashes[0][1]} {word}" for word in words))]


def _end_of_items(text: str, start: int, end: int, written: Node) -> int:
    """Where a bracketed list's items end. An alias has its anchor's position, so search the text for it."""
    known = max(start, *(item.end_mark.index for item in written.value))
    aliases = re.compile(r"#.*|(\*[^\s,\]]+)").finditer(text, known, end)
    return max([known, *(found.end() for found in aliases if found[1])])
