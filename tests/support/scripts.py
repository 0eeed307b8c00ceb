"""Scripting the loopback server for a world."""

import re
from contextlib import contextmanager

from tests.support.loopback import Call, Server
from tests.support.world import AGENTS

WIRES = {
    "anthropic": "anthropic:claude-opus-5-5",
    "responses": "openai:gpt-6.2-sol",
    "gemini": "google:gemini-4-neon",
    "mistral": "mistral:mistral-large-latest",
}
THREE = ["anthropic", "responses", "gemini"]
WRITE = Call("write", {"path": "a.txt", "content": "one\n"})
READY = Call("submit", {"status": "ready", "message": "Add a"})


def step(request):
    return [found for text in request.prompts for found in re.findall(r"(?m)^# Step: (\S+)", text)][-1]


def billed_usd(server):
    """What the server's own counts cost, broken streams included."""
    # Input, cache read, cache write and output, in USD per million tokens.
    rates = {"claude-opus-5-5": (4, 0.2, 5, 20), "gpt-6.2-sol": (2, 0.1, 2.5, 10)}
    owed = 0
    for model, used in server.billed + server.broken:
        cached = used["cache_read"], used["cache_write"]
        counts = (used["input"] - sum(cached), *cached, used["output"])
        owed += sum(count * rate for count, rate in zip(counts, rates[model], strict=True)) / 1e6
    return owed


def in_order(*replies):
    """A script that gives these replies one by one. A callable is asked for its reply."""
    queue = list(replies)

    def script(request):
        reply = queue.pop(0)
        return reply(request) if callable(reply) else reply

    return script


@contextmanager
def serving(world, script, wire=None, **limits):
    """With a wire, the specialist is a model on it and the reviewer a command."""
    with Server(script) as server:
        world.env |= server.env | {"GEMINI_API_KEY": "gemini-dummy", "MISTRAL_API_KEY": "mistral-dummy"}
        world.env |= dict.fromkeys(["GOOGLE_BASE_URL", "MISTRAL_BASE_URL"], f"{server.url}/v1")
        if wire:
            world.config(agents={"model": {"model": WIRES[wire]}, "reader": AGENTS["reader"]}, limits=limits)
        yield server
    assert server.rejected == []
