"""Killing a drain and running it again: `python -m tests.support.faults --kills 1000`. Linux only.

The graph has an upheld finding, an early start, a red hook, a formatter and a model on the wire. Its
agents and its hook all leave a detached process behind.
"""

import argparse
import itertools
import json
import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from rootrun.record.log import Log
from tests.support.loopback import Call, Say
from tests.support.scripts import WIRES, billed_usd, serving
from tests.support.world import AGENTS, BRANCH, LOG, World, answer, finds, node, rules

STRAY = "(setsid sleep 1000 >/dev/null 2>&1 &)"
HOOK = f"""{STRAY}
if grep -qs ugly d.txt; then echo neat > d.txt; exit 1; fi
! git grep -n BAD && git write-tree >> "$STAGE/green"
"""
FILES = {"a.txt": "mended", "b.txt": "after mended", "c.txt": "good", "d.txt": "neat", "m.txt": "model"}
MODEL = [
    Call("bash", {"command": STRAY}),
    Call("write", {"path": "m.txt", "content": "model\n"}),
    Call("submit", {"status": "ready", "message": "Add m"}),
]
FAULTS = ("lost", "doubled", "ungated", "surviving", "repeated", "uncounted", "disturbed")


class Trial:
    """One run, through any number of kills. `counts` says what went wrong."""

    def __init__(self, world, server):
        self.world, self.server, self.counts = world, server, Counter()
        self._finished = []  # at each kill: how many turns and calls had begun, and what had been recorded
        world.config(agents=AGENTS | {"model": {"model": WIRES["anthropic"]}}, limits={"node_usd": 25})
        world.graph(node("a"), node("b", "a"), node("c"), node("d"), node("m", specialist="model"))
        world.hook(HOOK)
        world.on("a.implement", STRAY, "echo first > a.txt")
        world.on("a.review", finds("wrong"))
        world.on("a.rule", rules(F1=True))
        world.on("a.reconcile", "echo mended > a.txt", answer(status="ready"))
        for turn in ("b.implement", "b.catch-up"):
            world.on(turn, 'echo "after $(cat a.txt)" > b.txt')
        world.on("c.implement", "echo BAD > c.txt")
        world.on("c.fix", STRAY, "echo good > c.txt")
        world.on("d.implement", "echo ugly > d.txt")
        self._checkout = self._look_at_checkout()

    def kill_at(self, event, recorded):
        """Whether the drain got as far as that event."""
        return self._after(self.world.start(prepare=partial(die_at, event, recorded)))

    def kill_after(self, seconds):
        drain = self.world.start()
        drain.wait(seconds)
        drain.kill()
        return self._after(drain)

    def finish(self):
        world = self.world
        world.drain()
        world.git("fsck", "--no-dangling")
        landed, trees = world.landed(), world.git("log", "--format=%T", f"main..{BRANCH}").split()
        names = world.git("ls-tree", "--name-only", BRANCH).split()
        self.counts["lost"] += sum(p not in names or world.file(p) != text for p, text in FILES.items())
        self.counts["doubled"] += len(trees) - len(set(landed))
        self.counts["ungated"] += len(set(trees) - set(world.lines("green")))
        self.counts["surviving"] += len(self._survivors())
        for turns, calls, answered, replies in self._finished:
            self.counts["repeated"] += len(answered.intersection(world.lines("turns")[turns:]))
            self.counts["repeated"] += sum(r.replies < replies for r in self.server.requests[calls:])
        self.counts["uncounted"] += world.status()["spend_usd"] < billed_usd(self.server) - 1e-6
        self.counts["disturbed"] += self._look_at_checkout() != self._checkout
        return +self.counts

    def _after(self, drain):
        status = drain.wait(120)
        assert status in (0, -signal.SIGKILL), (self.world.root / "output").read_text()
        self.counts["kills"] += bool(status)
        self.counts["surviving"] += len(self._survivors())
        log = self.world.repo / ".git" / LOG
        answers = [e for e in _entries(log) if e.get("event") in ("Answered", "Reviewed", "Ruled")]
        answered = {f"{e['node']}.{e.get('step', 'rule')}" for e in answers}
        replies = sum(
            "stop" in m for file in log.parent.glob("transcripts/m/*.jsonl") for m in _entries(file)
        )
        self._finished.append((len(self.world.lines("turns")), len(self.server.requests), answered, replies))
        return bool(status)

    def _survivors(self):
        """The processes with this world's environment, once they have had ten seconds to end."""
        marker, deadline = f"STAGE={self.world.stage}".encode(), time.monotonic() + 10
        while True:
            found = []
            for environ in Path("/proc").glob("[0-9]*/environ"):
                with suppress(OSError):
                    found += [environ.parent.name] * (marker in environ.read_bytes().split(b"\0"))
            if not found or time.monotonic() > deadline:
                return found
            time.sleep(0.02)

    def _look_at_checkout(self):
        files = [(self.world.repo / ".git" / name).read_bytes() for name in ("HEAD", "config", "index")]
        return files, self.world.git("--no-optional-locks", "status", "--porcelain=2", "--branch")


@contextmanager
def trial():
    with tempfile.TemporaryDirectory(prefix="rootrun-faults-") as root:
        world = World(Path(root).resolve())
        with serving(world, lambda request: Say(MODEL[request.replies])) as server:
            yield Trial(world, server)


def at_event(event, recorded):
    with trial() as run:
        run.kill_at(event, recorded)
        return run.finish()


def at_random(seed, longest):
    """Up to eight kills of one run, so that recovery is interrupted too."""
    rng = random.Random(seed)
    with trial() as run:
        for _ in range(8):
            if not run.kill_after(rng.uniform(0, longest)):
                break
        return run.finish()


def die_at(number, recorded):
    """In the runner: SIGKILL just before its nth event is written, or just after."""
    append, count = Log.append, itertools.count(1)

    def dying(log, event):
        due = next(count) == number
        if recorded or not due:
            append(log, event)
        if due:
            os.kill(os.getpid(), signal.SIGKILL)

    Log.append = dying


def request_at(number, request, made):
    """In the runner: a person's command runs just before its nth event is written."""
    append, count = Log.append, itertools.count(1)

    def interrupted(log, event):
        due = next(count) == number and type(event).__name__ != "DrainEnded"
        if due and not subprocess.run(["rootrun", *request], capture_output=True).returncode:
            made.touch()
        append(log, event)

    Log.append = interrupted


def _entries(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    args, total = parser.parse_args(), Counter()

    def count(what, found):
        total.update(found)
        if found.keys() - {"kills"}:
            print(what, dict(found), flush=True)
        return found["kills"]

    for recorded in (False, True):
        for event in itertools.count(1):
            if total["kills"] >= args.kills or not count(
                ("event", event, recorded), at_event(event, recorded)
            ):
                break
    print(f"{total['kills']} kills at events", flush=True)
    with trial() as run:
        began = time.monotonic()
        run.world.drain()
        seconds = time.monotonic() - began
    for seed in itertools.takewhile(lambda _: total["kills"] < args.kills, itertools.count(args.seed)):
        count(("seed", seed), at_random(seed, seconds / 2))
    print(f"{total['kills']} kills in all:", ", ".join(f"{total[name]} {name}" for name in FAULTS))
    return any(total[name] for name in FAULTS)


if __name__ == "__main__":
    from tests.support import faults  # under its own name, which the forked runner can import

    __spec__ = None  # with these two gone, each forked runner does not run this module again
    del __file__
    raise SystemExit(faults.main())
