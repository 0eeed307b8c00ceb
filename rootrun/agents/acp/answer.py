"""Finding the answer in an agent's last message, without taking a quotation for it."""

import json
import re
import secrets
from contextlib import suppress
from itertools import islice

MAX_OBJECTS = 2000  # in one answer
MAX_READ = 20_000_000  # characters


class AnswerFinder:
    def __init__(self, prompt: str) -> None:
        self.mark = f"ANSWER-{secrets.token_hex(3)}"  # no file or earlier message has this line
        self._read: list[str] = []
        self._length = 0
        self.has_read(prompt)

    def has_read(self, text: str) -> None:
        """Note a text that the agent could be quoting."""
        self._length += len(text)
        if self._length <= MAX_READ:
            self._read.append(_bare(text))

    def find(self, message: str) -> str:
        """The JSON object with which the message ends, or ''."""
        text = message.rstrip().removesuffix("```").rstrip()
        if (start := _object_start(text)) is None:
            return ""
        answer, lead = text[start:], text[:start].rpartition(self.mark)[2]
        stands_alone = _bare(lead) in ("", "json")
        may_be_quoted = self._length > MAX_READ or _bare(answer) in "\n".join(self._read)
        return answer if stands_alone or not may_be_quoted else ""


def _object_start(text: str) -> int | None:
    starts = [found.start() for found in re.finditer(r'\{\s*["}]', text)] if text.endswith("}") else []
    for start in islice(reversed(starts), MAX_OBJECTS):
        with suppress(ValueError, RecursionError):
            json.loads(text[start:])
            return start
    return None


def _bare(text: str) -> str:
    """Without what a diff, a listing with line numbers, a string or Markdown adds around the same words."""
    return re.sub(r"[^\w{}\[\]]+|[\d_]+", "", text)
