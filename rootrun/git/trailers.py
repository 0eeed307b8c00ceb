"""Reading and writing the `Rootrun-*` trailers, which say what node a commit belongs to."""

import re
from collections.abc import Mapping


def parse(message: str) -> list[dict[str, str]]:
    """One mapping for each node. A commit that a person squashed has several."""
    message = message.replace("\n    Rootrun-", "\nRootrun-")  # `git merge --squash` indents them
    blocks = re.split(r"(?m)^(?=Rootrun-Graph: )", message)
    each = (dict(re.findall(r"(?m)^Rootrun-(\w+): (.*)$", block)) for block in blocks)
    return [found for found in each if {"Graph", "Base", "Node", "Spec"} <= found.keys()]


def render(values: Mapping[str, str]) -> str:
    return "".join(f"Rootrun-{key}: {value}\n" for key, value in values.items())


def strip(message: str) -> str:
    return re.sub(r"(?m)^Rootrun-\w+: .*\n?", "", message).strip()


def escape(text: str) -> str:
    """Indent the lines of an agent's text that git would read as our trailers or as the message's end."""
    return re.sub(r"(?mi)^ *(?=Rootrun-)|^(?=---)", "  ", text)
