"""When a conversation is too long, a new one starts from the step's prompt and the model's own summary.

Removing old messages instead would break the vendors' signatures on reasoning.
"""

import json
from pathlib import Path

from rootrun.agents.api.transcript import Transcript
from rootrun.agents.tools.builtin import describe
from rootrun.agents.turn import Turn
from rootrun.base.text import excerpt, quoted
from rootrun.models.messages import Completion, Prompt

FULL = 0.8  # as a share of the context window that is left after the reply's allowance
RECENT_CALLS = 40

_INTRO = "## Hand-over\n\nYou began this in an earlier conversation, and the files are as you left them."
_REQUEST = (
    "This conversation is nearly as long as you can hold, so you will continue in a new one. It gets your "
    "instructions and the files as they stand, but nothing said here. Write its hand-over now, as plain "
    "text with no tool call: what is done, what remains, what you learned about the code, what you tried "
    "that failed, and anything that you decided or promised."
)


def due(history: Transcript, tokens: int, room: int) -> bool:
    return tokens > FULL * room and can_help(history) and not asked(history)


def request(turn: Turn) -> Prompt:
    return Prompt(_REQUEST, turn.number, "hand-over")


def asked(history: Transcript) -> bool:
    prompts = [message for message in history.conversation if isinstance(message, Prompt)]
    return prompts[-1].purpose == "hand-over" if prompts else False


def can_help(history: Transcript) -> bool:
    """A conversation that is too long at its first reply would be just as long if it started again."""
    return sum(isinstance(message, Completion) for message in history.conversation) > 1


def fresh_start(turn: Turn, history: Transcript, notes: str) -> Prompt:
    replies = [message for message in history.messages if isinstance(message, Completion)]
    calls = [describe(call) for reply in replies for call in reply.calls][-RECENT_CALLS:]
    last_calls = "Your last tool calls:\n" + "\n".join(calls) if calls else ""
    parts = [turn.prompt, _INTRO, excerpt(notes, 20_000), last_calls]
    return Prompt("\n\n".join(filter(None, parts)), turn.number, "fresh")


def interrupted_elsewhere(turn: Turn, path: Path) -> Prompt | None:
    """A first prompt with the record of a turn that began with another model, or before an upgrade.

    The masked file is quoted, since the text may be going to another vendor.
    """
    for other in sorted(path.parent.glob(f"{path.stem.rpartition('-')[0]}-????????.jsonl")):
        lines = [json.loads(line) for line in other.read_bytes().split(b"\n")[:-1]]
        starts = (i for i, line in enumerate(lines) if "purpose" in line and line["turn"] == turn.number)
        said = [
            text
            for line in lines[next(starts, len(lines)) :]
            if "purpose" not in line
            for text in (
                line["text"],
                *(f"{call['name']} {call['arguments']}" for call in line.get("calls", ())),
            )
        ]
        if record := "\n".join(excerpt(text, 2000) for text in said if text):
            lead = "These were its tool calls and their results. The last call may have run only in part."
            return Prompt(
                "\n\n".join([turn.prompt, _INTRO, lead, quoted(excerpt(record, 40_000))]), turn.number
            )
    return None
