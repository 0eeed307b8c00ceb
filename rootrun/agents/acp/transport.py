"""Lines of JSON to and from an agent. The SDK's own transport sets no limit on what an agent may send."""

import json
from contextlib import suppress

import anyio
from anyio.abc import ByteStream
from anyio.streams.buffered import BufferedByteReceiveStream

from rootrun.agents.clis.stream import Json, json_object
from rootrun.base.text import one_line
from rootrun.system.process import MAX_OUTPUT_BYTES

MAX_LINE_BYTES = 20_000_000
# Short lines take more time than their bytes suggest, and a request holds memory until its answer is read.
LEAST_LINE_BYTES, LEAST_REQUEST_BYTES = 200, 20_000

_CLOSED = (anyio.BrokenResourceError, anyio.ClosedResourceError)


class Transport:
    def __init__(self, stream: ByteStream) -> None:
        self.flooded = False
        self.result: Json = {}  # the latest as it was sent, since the SDK drops fields that agents still use
        self.stray = ""  # the latest line that was not a message
        self._stream, self._lines = stream, BufferedByteReceiveStream(stream)
        self._sending, self._ended = anyio.Lock(), anyio.Event()
        self._left = MAX_OUTPUT_BYTES

    async def send(self, message: Json) -> None:
        try:
            async with self._sending:
                await self._stream.send(f"{json.dumps(message)}\n".encode())
        except _CLOSED:
            raise ConnectionError from None

    async def receive(self) -> Json | None:
        with suppress(anyio.IncompleteRead, *_CLOSED):
            while line := await self._line():
                if not (message := json_object(line)):
                    self.stray = one_line(line[:10_000].decode(errors="replace"), 500) or self.stray
                    continue
                self._left -= LEAST_REQUEST_BYTES if "method" in message and "id" in message else 0
                if isinstance(result := message.get("result"), dict):
                    self.result = result
                return message
        self._ended.set()
        return None

    async def finish(self) -> None:
        """An agent saves its session and exits when its input ends."""
        async with self._sending:
            await self._stream.send_eof()
        await self._ended.wait()

    async def close(self) -> None:
        return None  # the stream ends with the process

    async def _line(self) -> bytes:
        with suppress(anyio.DelimiterNotFound):
            if self._left > 0:
                line = await self._lines.receive_until(b"\n", MAX_LINE_BYTES)
                self._left -= max(len(line), LEAST_LINE_BYTES)
                return line + b"\n"
        self.flooded = True
        return b""
