"""A command's output on disk, which may be far larger than memory."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import anyio

from rootrun.base.masking import mask
from rootrun.base.text import excerpt

_CHUNK = 4_000_000
_LONGEST_WORD = 20_000


class Tail:
    """The lines of a file that another process is still writing."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0

    def lines(self) -> Iterator[bytes]:
        """Yield the complete lines that were added since the last call."""
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._offset)
            while (line := file.readline()).endswith(b"\n"):
                self._offset += len(line)
                yield line


async def finish_log(log: Path, limit: int = 30_000) -> str:
    """Mask the log's secrets, and return a bounded excerpt. Masking is first, so no cut splits a secret."""
    if log.stat().st_size > limit:
        await anyio.to_thread.run_sync(_mask_file, log)
    else:
        _mask_file(log)
    rest = f"The whole output is in {log}"
    if log.stat().st_size <= 4 * limit:
        return excerpt(log.read_text("utf-8", "replace"), limit, rest)
    with log.open("rb") as file:
        head = file.read(limit // 2).decode(errors="replace")
        size = file.seek(-(limit // 2), os.SEEK_END)
        tail = file.read().decode(errors="replace")
    return f"{head}\n[... {size - limit // 2:,} bytes left out. {rest}]\n{tail}"


def _mask_file(log: Path) -> None:
    """This can work in place, because a mask is never longer than its secret."""
    with log.open("rb") as source, log.open("r+b") as target:
        held = ""
        while chunk := source.read(_CHUNK).decode("latin-1"):
            # The last word is held back, since the next chunk may finish a secret that it begins.
            text = held + chunk
            cut = len(text) - len(re.split(r"[\s\"']", text[-_LONGEST_WORD:])[-1])
            target.write(mask(text[:cut]).encode("latin-1"))
            held = text[cut:]
        target.write(mask(held).encode("latin-1"))
        target.truncate()
