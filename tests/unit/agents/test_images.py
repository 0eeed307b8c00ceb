"""An image that a model reads reaches it on every wire, unless the model cannot see."""

import base64
import json
import struct
import zlib
from dataclasses import replace
from types import SimpleNamespace

import anyio
import pytest

from rootrun.agents.api.transcript import Transcript
from rootrun.models.messages import Prompt, Result
from tests.support.loopback import Call, Say, Server
from tests.support.scripts import WIRES, in_order
from tests.support.tools import Tools
from tests.unit.models.test_wires import Client


def png(width, height):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes((width + 1) * height), 0))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def read(data):
    async def file(path, reach):
        return data

    return anyio.run(lambda: Tools(SimpleNamespace(path=".", read=file)).call("read", path="shot"))


@pytest.mark.parametrize(
    ("data", "said"),
    [(png(3, 2)[:-12], "incomplete"), (png(1, 8001), "smaller copy"), (b"\xff\xd8\xff\xe0", "incomplete")],
    ids=["cut", "tall", "empty"],
)
def test_an_image_that_a_vendor_would_refuse_is_not_sent(data, said):
    result = read(data)
    assert said in result.text and result.error and not result.image


@pytest.mark.parametrize(
    "data",
    [
        b"\xff\xd8\xff\xe0\0\x04ab\xff\xc2\0\x08\x08\0\x14\x01\x2c\x01\xff\xd9",
        base64.b64decode("UklGRiAAAABXRUJQVlA4TBQAAAAvK8EEAAcQEf0PAAnh/3wpov+pPQ=="),
    ],
    ids=["jpeg", "webp"],
)
def test_the_size_is_read_from_the_header(data):
    assert read(data).text == "shot is an image of 300 by 20 pixels."


@pytest.mark.parametrize("wire", WIRES)
def test_an_image_is_sent_again_after_a_restart(wire, tmp_path, monkeypatch):
    client, result = Client(tmp_path, monkeypatch), read(data := png(600, 400))
    with Server(in_order(Say(Call("now", {}), Call("now", {})), Say(text="Black."))) as server:
        first, second = client.call(server, WIRES[wire]).calls
        client.history.add(replace(result, call=first.id))
        client.history.add(Result(second.id, "Noon."))
        client.history.add(Prompt("Go on.", 1))
        client.history = Transcript(client.history.path)
        assert client.history.tokens(0, bytes_per_token=3) < 10_000  # its bytes are not counted as text
        client.call(server, WIRES[wire])
    sent, sees = json.dumps(server.requests[1].body), wire != "mistral"
    assert (base64.b64encode(data).decode() in sent, "cannot be shown" in sent) == (sees, not sees)
    assert "shot is an image of 600 by 400 pixels." in sent
    assert server.requests[1].prompts[-1].endswith("Go on.")
