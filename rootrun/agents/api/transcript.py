"""A role's conversations on disk. Append-only, because vendors sign the history before a reasoning block."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import TypeAdapter

from rootrun.base.masking import mask_json
from rootrun.models.messages import Call, Completion, Message, Prompt, Result

IMAGE_BYTES = 15_000  # what an image counts as. Vendors scale it down, and charge by its area

_READER: TypeAdapter[Message] = TypeAdapter(Message, config={"defer_build": True})


class Transcript:
    """Secrets are masked in the file. A message that has any is also kept unmasked in a private file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        whole, newline, _incomplete = path.read_bytes().rpartition(b"\n")
        os.truncate(path, len(whole + newline))
        self.messages: list[Message] = []
        for line in whole.splitlines():
            text = self._verbatim().read_bytes() if self._verbatim().exists() else line
            self.messages.append(_READER.validate_python(json.loads(text)))

    def add(self, message: Message) -> None:
        line, masked = json.dumps(asdict(message)), json.dumps(mask_json(asdict(message)))
        self._verbatim().unlink(missing_ok=True)
        if masked != line:
            self._verbatim().touch(0o600)
            self._verbatim().write_text(line)
        with self.path.open("a") as file:
            file.write(masked + "\n")
        self.messages.append(message)

    @property
    def conversation(self) -> list[Message]:
        """The messages that are sent to the model, which are all those since the last fresh start."""
        starts = [i for i, m in enumerate(self.messages) if isinstance(m, Prompt) and m.purpose == "fresh"]
        return self.messages[max(starts, default=0) :]

    def turn(self, number: int) -> list[Message]:
        """The messages from a turn's first prompt on."""
        starts = (i for i, m in enumerate(self.messages) if isinstance(m, Prompt) and m.turn == number)
        return self.messages[next(starts, len(self.messages)) :]

    def last_reply(self) -> tuple[Completion | None, list[Result]]:
        """The reply since the last prompt, if there is one, and the results that its calls have so far."""
        results: list[Result] = []
        for message in reversed(self.messages):
            if not isinstance(message, Result):
                return message if isinstance(message, Completion) else None, results
            results.insert(0, message)
        return None, []

    def unanswered(self) -> list[Call]:
        reply, results = self.last_reply()
        return reply.calls[len(results) :] if reply else []

    def tokens(self, preamble_bytes: int, bytes_per_token: int) -> int:
        """The next request's size: the vendor's last count, and an allowance for the bytes since."""
        size = 1000  # for the vendor's own framing
        for message in reversed(self.conversation):
            if isinstance(message, Completion) and message.usage:
                return message.usage.input + message.usage.output + size // bytes_per_token
            if isinstance(message, Result) and message.image:
                size, message = size + IMAGE_BYTES, replace(message, image=None)
            size += len(json.dumps(asdict(message)))
        return (size + preamble_bytes) // bytes_per_token

    def _verbatim(self) -> Path:
        return self.path.with_suffix(f".{len(self.messages)}.verbatim")
