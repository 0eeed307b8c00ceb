"""Scripting the model behind a real agent CLI, and looking at what the CLI has left."""

import json
import os
import re
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.world import LOG, SUPPORT

BIN = SUPPORT / "npm/node_modules/.bin"

slow = pytest.mark.skipif(not os.environ.get("ROOTRUN_TEST_CLIS"), reason="set ROOTRUN_TEST_CLIS=1")


class Play:
    """Replies for each step, in order. The last one repeats."""

    def __init__(self, **replies):
        self.replies = replies
        self.seen = defaultdict(list)

    def __call__(self, request):
        step = steps(request)[-1]
        self.seen[step].append(request)
        queue = self.replies[step]
        reply = queue.pop(0) if len(queue) > 1 else queue[0]
        return reply(request) if callable(reply) else reply

    def results(self, step):
        return "\n".join(result for request in self.seen[step] for result in request.results[-1:])


def steps(request):
    return [found for text in request.prompts for found in re.findall(r"(?m)^# Step: (\S+)", text)]


def events(world, kind):
    lines = (world.repo / ".git" / LOG).read_text().splitlines()
    return [event for event in map(json.loads, lines) if event.get("event") == kind]


def processes_of(world):
    """The command line, by id, of each process that has this world's home and so was started by the test."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if b"HOME=%s\0" % bytes(world.home) in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "cmdline").read_bytes()
    return found


def assert_nothing_is_left_running(world):
    deadline = time.monotonic() + 15  # far less than any command here sleeps
    while left := processes_of(world):
        assert time.monotonic() < deadline, left
        time.sleep(0.05)
