"""A conversation on disk. It is append-only, because vendors sign the history before a reasoning block."""

import json
import os
import time
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter

from rootrun.models.messages import Completion, Message, Prompt, Result

_READER: TypeAdapter[Message] = TypeAdapter(Message)


class Transcript:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        whole, newline, _torn = path.read_bytes().rpartition(b"\n")
        os.truncate(path, len(whole + newline))
        self.messages = [_READER.validate_python(json.loads(line)) for line in whole.splitlines()]

    def add(self, message: Message) -> None:
        with self.path.open("a") as file:
            file.write(json.dumps(asdict(message)) + "\n")
        self.messages.append(message)

    def retire(self) -> None:
        """Keep it for reading, and let the next turn start afresh."""
        self.path.rename(self.path.with_suffix(f".{time.time_ns()}.jsonl"))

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

    def most_tokens(self, preamble_bytes: int) -> int:
        """A bound on the next request: the last count by the vendor, and a token for every byte since."""
        tokens = 1000  # for the vendor's own framing
        for message in reversed(self.messages):
            if isinstance(message, Completion) and message.usage:
                return tokens + message.usage.input + message.usage.output
            tokens += len(json.dumps(asdict(message)))
        return tokens + preamble_bytes
