"""Replaces, adds or removes nodes in a graph file. Its comments and most of its layout are kept."""

import io
import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.resolver import VersionedResolver

from rootrun.graph.nodes import Graph


class _AsText(VersionedResolver):
    """Numbers and dates stay as they were typed, as they do in yamlfile.py."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        return self.DEFAULT_SCALAR_TAG if str(tag).endswith(("int", "float", "timestamp")) else tag


def amended(graph: Graph, nodes: Sequence[dict[str, Any]], remove: Collection[str]) -> bytes:
    """The file's new content. `graph` must match the file. A replaced node keeps keys that aren't given."""
    raw = graph.path.read_bytes()
    text = raw.decode(encoding := json.detect_encoding(raw))
    dash = re.search(r"(?m)^nodes:.*\n(?:\s*(?:#.*)?\n)*( *)-", text)
    yaml, offset = YAML(), len(dash[1]) if dash else 2
    yaml.preserve_quotes, yaml.width, yaml.Resolver = True, 10_000, _AsText
    yaml.indent(sequence=offset + 2, offset=offset)
    data = yaml.load(text.replace("\r\n", "\n"))
    places = dict(zip(graph.nodes, _leaves(data["nodes"]), strict=True))
    for node in nodes:
        if node["id"] in places:
            container, key = places[node["id"]]
            old = graph.nodes[node["id"]].model_dump(mode="json")
            container[key] |= {name: value for name, value in node.items() if value != old[name]}
        elif isinstance(data["nodes"], list):
            data["nodes"].append(node)
        else:
            data["nodes"][node["id"]] = {key: value for key, value in node.items() if key != "id"}
    for container, key in reversed([place for id, place in places.items() if id in remove]):
        del container[key]
    yaml.dump(data, written := io.StringIO())
    return written.getvalue().replace("\n", "\r\n" if "\r\n" in text else "\n").encode(encoding)


def _leaves(container: Any) -> Iterator[tuple[Any, Any]]:
    for key, node in container.items() if isinstance(container, dict) else enumerate(container):
        if node:
            yield from _leaves(node["nodes"]) if node.get("nodes") else [(container, key)]
