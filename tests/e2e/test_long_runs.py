"""The long story with its report, and a day on a virtual clock."""

import json
import mmap
import re
import struct
import sys
import time
from functools import partial
from pathlib import Path

import anyio
import pytest

from rootrun.app.drain import DrainOptions
from rootrun.base.clock import Clock
from rootrun.cli.drain import drain_in_terminal
from rootrun.project.project import Project
from tests.support.loopback import Call, Fail, Say
from tests.support.scripts import READY, WIRES, WRITE, billed_usd, in_order, serving
from tests.support.world import BRANCH, answer, finds, node, rules

HOUR = 3600


def report(world, *args):
    return json.loads(world.rootrun("report", "graph.yaml", *args, "--json"))


def test_subtask_escalation_edit_moved_base_and_approval_in_one_run(world):
    nodes = [node("1"), node("2", "1"), node("3", "2", approve=True)]
    world.graph(*nodes, overlap=False)
    world.on("1.implement.1", "echo BAD > 1.txt")
    world.on("1.fix", "echo one > 1.txt")
    world.on("2.review.1", finds("The parser is broken.", "It is too slow."))
    task = {"intent": "Mend the parser.", "acceptance": ["It parses."], "writes": ["2.1.txt"]}
    first = [{"finding": "F1", "uphold": False, "reason": "Elsewhere.", "subtask": task}]
    world.on("2.rule.1", answer(rulings=[*first, {"finding": "F2", "uphold": True, "reason": "Yes."}]))
    world.on("2.recheck.1", finds("It is still slow."))
    world.on("2.rule.2", rules(F3=True))
    world.drain(code=3)
    assert report(world)["incomplete"] == {"2": "escalated", "3": "blocked", "2.1": "blocked"}

    world.resolve("2", "--guide", "Speed does not matter.")
    nodes[0]["intent"] = "Add 1, in capitals."
    world.graph(*nodes, overlap=False)
    world.on("1.implement.2", "echo ONE > 1.txt")
    world.commit({"2.txt": "upstream\n"})
    world.on("2.catch-up", "echo both > 2.txt")
    assert "rootrun approve graph.yaml 3" in world.drain("--onto", "main", code=3)
    world.rootrun("approve", "graph.yaml", "3")
    world.drain()

    assert world.landed() == ["1", "1", "2", "2.1", "3"]
    hook_runs, found = len(world.lines("gated")), report(world)
    assert (found["complete"], found["incomplete"]) == (["1", "2", "3", "2.1"], {})
    assert found["findings"] == {"raised": 3, "upheld": 2}
    reviews = sum(turn.endswith(("review", "recheck")) for turn in world.lines("turns"))
    assert found["reviewers"] == {"reader": {"reviews": reviews, "raised": 3, "upheld": 2}}
    # The one run that is no node's is the trial of the base at the first red.
    assert (found["gate"]["runs"], found["gate"]["red"]) == (hook_runs - 1, 1)
    assert found["hooks"] == {"pre-commit": {"runs": hook_runs - 1, "caught": 1}}
    assert (found["drains"], found["escalations"], found["nodes"]["1"]["fixes"]) == (3, 2, 1)
    assert (found["parallelism"]["peak"], set(found["roles"])) == (
        1,
        {"specialist", "reviewer", "foreman", "gate"},
    )
    assert [world.file(f"{id}.txt") for id in ("1", "2", "2.1", "3")] == ["ONE", "both", "2.1", "3"]
    for commit in world.git("rev-list", f"main..{BRANCH}").split():
        assert world.git("rev-parse", f"{commit}^{{tree}}") in world.lines("gated")[:hook_runs]
        world.git("checkout", "-q", commit)
        world.sh(".git/hooks/pre-commit")


def test_a_report_counts_tokens_as_the_server_did_and_compares_runs(world):
    world.graph(node("a"))
    assert "no previous run" in world.rootrun("report", "graph.yaml", "previous", code=2)
    with serving(world, in_order(Say(WRITE), Say(READY)), "anthropic") as server:
        world.drain()
    used = report(world)["nodes"]["a"]["roles"]["specialist"]
    for ours, theirs in (
        ("input_tokens", "input"),
        ("cached_tokens", "cache_read"),
        ("output_tokens", "output"),
    ):
        assert used[ours] == sum(usage[theirs] for _, usage in server.billed) > 0
    assert (used["calls"], used["spend_usd"]) == (2, pytest.approx(billed_usd(server), abs=1e-6))
    world.write({"before.json": json.dumps(report(world)), ".rootrun/prompts/review.md": "Be brief."})
    world.config(limits={"fixes": 1})
    world.graph(node("a"), node("@b|"))
    world.drain("--fresh")
    for other in ("previous", "before.json"):
        text = world.rootrun("report", "graph.yaml", other)
        assert re.search(r"complete +2 of 2 +1 of 1", text)
        differences = [line.split()[0] for line in text.split("settings\n")[1].splitlines()[1:]]
        assert differences == ["specialist", "foreman", "prompts", "prompt", "fixes"]
        assert WIRES["anthropic"] in text
    assert "| @<!-- -->b\\| | landed |" in world.rootrun("report", "graph.yaml", "--markdown")


class VirtualClock(Clock):
    """Seconds that the runner and the server have both skipped, in a file that they share."""

    def __init__(self, path):
        with path.open("r+b") as file:
            self._shared = mmap.mmap(file.fileno(), 8)

    def skipped(self):
        return struct.unpack("d", self._shared)[0]

    def skip(self, seconds):
        self._shared[:] = struct.pack("d", self.skipped() + max(seconds, 0))

    def now(self):
        return time.time() + self.skipped()

    async def sleep_until(self, moment):
        self.skip(moment - self.now())
        await anyio.lowlevel.checkpoint()


def drain_on_virtual_clock(path):
    """In the runner: waits for a vendor take no time. Deadlines on real processes stay real."""
    project = Project(Path("graph.yaml"), to_run=True, clock=VirtualClock(path))
    sys.exit(drain_in_terminal(project, DrainOptions(wait=True)))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
def test_a_day_with_outages_and_quota_pauses_ends_in_bounded_memory(world):
    (path := world.stage / "clock").write_bytes(bytes(8))
    clock, megabytes = VirtualClock(path), []

    def script(request):
        """Every six hours, half an hour's outage and a quota that is spent for one."""
        phase = clock.skipped() % (6 * HOUR)
        if 2 * HOUR < phase < 2.5 * HOUR:
            return Fail(529)
        if 4 * HOUR < phase < 5 * HOUR:
            return Fail(429, headers={"retry-after": f"{5 * HOUR - phase + 1:.0f}"})
        clock.skip(240)
        status = Path(f"/proc/{world.started[0].pid}/status").read_text()
        megabytes.append(int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1000)
        id = request.prompts[0].split("(node ")[1].split(")")[0]
        work = [Call("search", {}), Call("write", {"path": f"{id}.txt", "content": id}), READY]
        return Say(work[request.replies], text="word " * 10_000)

    world.graph(*(node(f"n{n}") for n in range(96)))
    with serving(world, script, "anthropic", budget_usd=500):
        assert world.start(prepare=partial(drain_on_virtual_clock, path)).wait(300) == 0
    said, found = (world.root / "output").read_text(), report(world)
    assert (len(found["complete"]), found["drains"], found["seconds"] > 24 * HOUR) == (96, 1, True)
    assert all(re.search(f"HTTP {status}.*Waiting until", said) for status in (429, 529))
    # Keeping each reply, as text and as it was on the wire, would add 14 MB over the second half.
    assert max(megabytes) - max(megabytes[: len(megabytes) // 2]) < 7
