"""Images that `read` shows. They are checked, since a vendor's refusal would end the conversation."""

import base64
import re
import struct

from rootrun.agents.tools.action import Refusal
from rootrun.models.messages import Image

# The lowest of the vendors' limits, which are Anthropic's: 5 MB once encoded, and 8,000 pixels a side.
MAX_BYTES = 3_750_000
MAX_PIXELS = 8000

_STARTS = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
}


class Caption(str):
    """A tool's text that has an image with it."""

    image: Image


def as_image(path: str, data: bytes) -> Caption | None:
    kind = next((kind for kind, start in _STARTS.items() if re.match(start, data, re.DOTALL)), None)
    if not kind:
        return None
    if kind == "gif":  # Gemini takes none, and OpenAI no animated one
        raise Refusal(f"{path} is a GIF, which cannot be shown. Convert it to PNG.")
    if not (size := _size(kind, data)) or not all(size):
        raise Refusal(f"{path} begins as a {kind.upper()} image, but it is damaged or incomplete.")
    if len(data) > MAX_BYTES or max(size) > MAX_PIXELS:
        limits = f"{MAX_BYTES:,} bytes or {MAX_PIXELS:,} pixels a side"
        raise Refusal(f"{path} is over {limits}, so it cannot be shown. Read a smaller copy.")
    caption = Caption(f"{path} is an image of {size[0]} by {size[1]} pixels.")
    caption.image = Image(f"image/{kind}", base64.b64encode(data).decode())
    return caption


def _size(kind: str, data: bytes) -> tuple[int, ...] | None:
    """The width and height, or None if the file is cut short."""
    try:
        if kind == "png":
            return struct.unpack_from(">II", data, 16) if b"IEND" in data else None
        return _jpeg_size(data) if kind == "jpeg" else _webp_size(data)
    except struct.error:
        return None


def _jpeg_size(data: bytes) -> tuple[int, ...] | None:
    at = 2
    while True:
        marker, length = struct.unpack_from(">xBH", data, at)
        if 0xC0 <= marker <= 0xC2:  # a baseline, extended or progressive frame
            return struct.unpack_from(">HH", data, at + 5)[::-1] if b"\xff\xd9" in data[at:] else None
        at += 1 if marker == 0xFF else 2 + length


def _webp_size(data: bytes) -> tuple[int, ...] | None:
    if len(data) < 8 + struct.unpack_from("<I", data, 4)[0]:
        return None
    if data[12:16] == b"VP8X":
        return tuple(int.from_bytes(data[at : at + 3], "little") + 1 for at in (24, 27))
    if data[12:16] == b"VP8L":
        [bits] = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    return tuple(side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
