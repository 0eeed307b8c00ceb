"""A commit's trailers: the `Rootrun-*` ones, which say what node it belongs to, and other tools'."""

import re
from collections.abc import Mapping

CARRIED = "Carried onto a newer base."  # all that a move to a new base adds to a message

_TRAILER = re.compile(r"[A-Za-z0-9-]+[ \t]*:")
_GITS_OWN = ("Signed-off-by: ", "(cherry picked from commit ")


def parse(message: str) -> list[dict[str, str]]:
    """One mapping for each node. A commit that a person squashed has several."""
    message = message.replace("\n    Rootrun-", "\nRootrun-")  # `git merge --squash` indents them
    blocks = re.split(r"(?m)^(?=Rootrun-Graph: )", message)
    each = (dict(re.findall(r"(?m)^Rootrun-(\w+): (.*)$", block)) for block in blocks)
    return [found for found in each if {"Graph", "Base", "Node", "Spec"} <= found.keys()]


def render(values: Mapping[str, str]) -> str:
    return "".join(f"Rootrun-{key}: {value}\n" for key, value in values.items())


def strip(message: str) -> str:
    """The message without our trailers. Those of other tools stay as its last paragraph."""
    return re.sub(r"(?m)^Rootrun-\w+: .*\n?", "", message).strip("\n").rstrip()


def escape(text: str) -> str:
    """Indent the lines of an agent's text that git would read as our trailers or as the message's end."""
    return re.sub(r"(?mi)^ *(?=Rootrun-)|^(?=---)", "  ", text)


def split(message: str) -> tuple[str, str]:
    """A message's text, and its last paragraph if git takes that for trailers. See git-interpret-trailers."""
    *paragraphs, last = _paragraphs(message)
    lines: list[str] = []
    for line in last.split("\n"):
        if not (line[:1].isspace() and lines and _TRAILER.match(lines[-1])):  # else it continues a trailer
            lines.append(line)
    own = sum(line.startswith(_GITS_OWN) for line in lines)
    count = sum(bool(_TRAILER.match(line)) or line.startswith(_GITS_OWN) for line in lines)
    if paragraphs and (count == len(lines) or (own and count * 4 >= len(lines))):
        return message.rstrip().removesuffix(last).rstrip(), last
    return message.rstrip(), ""


def add(message: str, lines: str) -> str:
    """Add trailers to those that the message has. Git reads only the last paragraph, so they must join it."""
    text, block = split(message)
    new = [line for line in lines.splitlines() if line not in block.splitlines()]
    return f"{text}\n\n" + "".join(f"{line}\n" for line in (*block.splitlines(), *new))


def restore(message: str, ours: str) -> str:
    """Make our trailers part of the last paragraph again, if a hook removed them or wrote after them."""
    if not ours or set(ours.splitlines()) <= set(split(message)[1].splitlines()):
        return message
    paragraphs = _paragraphs(message)
    old = [paragraph for paragraph in paragraphs[1:] if re.search(r"(?m)^Rootrun-\w+: ", paragraph)]
    text, added = split(strip("\n\n".join(paragraph for paragraph in paragraphs if paragraph not in old)))
    return f"{text}\n\n" + "\n".join(filter(None, [*map(strip, old), added.lstrip(), ours]))


def _paragraphs(message: str) -> list[str]:
    return re.split(r"\n\s*\n", message.strip("\n").rstrip())
