"""The folder that holds a node's conversations, whichever back ends wrote them."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rootrun.agents.backends import BACKENDS, load
from rootrun.agents.turn import Turn
from rootrun.base.text import excerpt, printable, quoted
from rootrun.models.messages import Message, Prompt

TAIL_BYTES = 2_000_000  # of each file
MAX_FILES = 500
MAX_ENTRIES = 400
MAX_ENTRY = 6000  # characters
REVISED = "The developer has just said this about the node. It outranks the node and any finding."


def conversation_name(turn: Turn, identity: str) -> str:
    """A specialist has one conversation per node and `identity`. Other roles have one per turn."""
    name = "specialist" if turn.role == "specialist" else f"{turn.number:03}-{turn.step}"
    return f"{name}-{hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:8]}"


def continued_name(folder: Path, turn: Turn, identity: str) -> str:
    """The latest conversation that the turn may continue, or else its own. A resumed turn finds the same."""
    own = conversation_name(turn, identity)
    if not turn.continues or (folder / f"{own}.jsonl").exists():
        return own
    files = folder.glob(f"[0-9]*-{own.rpartition('-')[2]}.jsonl")
    marked = (file.stem for file in files if turn.continues.encode() in file.read_bytes())
    return max(marked, key=lambda name: int(name.partition("-")[0]), default=own)


def without_repeats(turn: Turn, conversation: Iterable[Message]) -> str:
    """The turn's prompt, less what the conversation already holds."""
    prompt, sent = turn.prompt, [message.text for message in conversation if isinstance(message, Prompt)]
    for repeat in turn.repeats:
        if any(repeat.known in text for text in sent):
            prompt = prompt.replace(f"\n\n{repeat.part}", repeat.instead and f"\n\n{repeat.instead}", 1)
    return prompt


def unheard(guidance: list[str], prompts: Sequence[str]) -> list[str]:
    """What a person has said that these prompts do not quote. Texts are counted, as one may be said twice."""
    counts = Counter(quoted(text).encode(errors="replace").decode() for text in guidance)
    return [text for text, count in counts.items() if sum(said.count(text) for said in prompts) < count]


def conversations(folder: Path) -> list[dict[str, Any]]:
    """Read the masked files, for display. Only the end of a long one is kept, and `cut` says so."""
    found, readers = [], [load(key).read_transcript for key in BACKENDS]
    for path in sorted(folder.glob("*.jsonl"), key=_place)[:MAX_FILES]:
        with path.open("rb") as file:
            skipped = file.seek(max(0, path.stat().st_size - TAIL_BYTES))
            lines = file.readlines()
        entries: list[tuple[str, str]] = []
        for line in lines:
            with suppress(ValueError):  # the first and last lines may be incomplete
                parsed = json.loads(line)
                entries += [entry for read in readers for entry in read(parsed) if entry[1]]
        shown = [(kind, excerpt(printable(text), MAX_ENTRY)) for kind, text in entries[-MAX_ENTRIES:]]
        name = path.stem.rpartition("-")[0].lstrip("0123456789").removeprefix("-")
        cut = bool(skipped) or len(entries) > MAX_ENTRIES
        found.append({"id": path.stem, "name": name, "entries": shown, "cut": cut})
    return found


def every_conversation(folder: Path) -> list[dict[str, Any]]:
    """With those that `archive` has moved aside. Each has the `round` that it was in, counted from 1."""
    folders = [*sorted(folder.parent.glob(f"{folder.name}.*")), folder]
    return [found | {"round": n} for n, each in enumerate(folders, 1) for found in conversations(each)]


def _place(transcript: Path) -> tuple[int, str]:
    """The specialist comes first, and then each turn by its number. Writing to a file never moves it."""
    number = transcript.name.partition("-")[0]
    return int(number) if number.isdigit() else -1, transcript.name


def call_text(name: str, arguments: str) -> str:
    """Format a tool call so that code in its arguments appears as lines, and not as one JSON string."""
    with suppress(ValueError, AttributeError):
        pairs = json.loads(arguments).items()
        arguments = "\n".join(f"{k}: {v if isinstance(v, str) else json.dumps(v)}" for k, v in pairs)
    return f"{name}\n{arguments}"


def forget_secrets(folder: Path) -> None:
    """Delete the unmasked messages of a node that has landed.

    Vendors reject a history that has changed, so such a conversation gets a name that no revision continues.
    """
    for file in folder.glob("*.verbatim"):
        with suppress(FileNotFoundError):
            name = file.name.partition(".")[0]
            (folder / f"{name}.jsonl").rename(folder / f"{name}.{time.time_ns()}.jsonl")
        file.unlink()


def archive(folder: Path) -> None:
    """Move a node's conversations aside, since a follow-up to a stale node starts new ones."""
    if folder.exists():
        folder.rename(folder.with_name(f"{folder.name}.{time.time_ns()}"))
