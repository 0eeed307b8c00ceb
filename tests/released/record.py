"""Makes the files in version-1/: `python -m tests.released.record PYTHON`.

PYTHON belongs to an environment that has commit af469f8 installed. The files record what that release did, so
they are never made again from a later one.
"""

import json
import sys
import tempfile
from pathlib import Path

from tests.released.observe import Installed, agent_requests
from tests.released.stored import VERSION_1, anonymous, configure, pack
from tests.support.loopback import Call, Fail, Say
from tests.support.scripts import READY, serving
from tests.support.world import BRANCH, LOG, World, answer, finds, node, rules, wait_for

TALK = [Call("write", {"path": "talk.txt", "content": "talk\n"}), Call("bash", {"command": "cat talk.txt"})]


def finished(world, release):
    """A council, an upheld finding, a subtask, a failed hook, `reads`, a model, and a move to a new base."""
    configure(world, council=True)
    world.graph(
        node("a"), node("b", "a", overlap=False), node("c", reads="version"), node("talk", specialist="model")
    )
    subtask = {"intent": "Add a.1.", "acceptance": ["It exists."], "writes": ["a.1.txt"]}
    elsewhere = {"finding": "F2", "uphold": False, "reason": "It is elsewhere.", "subtask": subtask}
    world.on("a.review.1", finds("It is wrong.", "So is the parser."))
    world.on("a.rule", answer(rulings=[{"finding": "F1", "uphold": True, "reason": "Yes."}, elsewhere]))
    world.on(
        "a.reconcile",
        "echo A > a.txt",
        answer(status="ready", replies=[{"finding": "F1", "action": "fixed"}]),
    )
    world.on("b.implement", "echo BAD > b.txt")
    world.on("b.fix", "echo b > b.txt")
    world.on("c.implement.2", "echo C > c.txt")
    with serving(world, lambda request: Say([*TALK, READY][request.replies])):
        release.run("drain", "graph.yaml")
        world.commit({"version": "2\n"})
        release.run("drain", "graph.yaml", "--onto", "main")


def paused(world, release):
    """A conversation cut short, an escalation, two approvals (one given), and half a move to a new base."""
    configure(world)
    chain = [node("a"), node("b", "a", overlap=False), node("c", "b", overlap=False)]
    approvals = [node(id, approve=True) for id in ("approved", "unapproved")]
    world.graph(*chain, node("disputed"), *approvals, node("talk", specialist="model"))
    world.on("disputed.review", finds("It is slow."))
    world.on("disputed.recheck", finds("It is still slow."))
    world.on("disputed.rule", rules(F1=True, F2=True))

    def script(request):
        if request.replies < len(TALK):
            return Say(TALK[request.replies])
        log = world.repo / ".git" / LOG
        wait_for(lambda: [log.read_text().count(f'"{kind}"') for kind in ("Escalated", "Landed")] == [3, 3])
        return Fail(402)

    with serving(world, script):
        release.run("drain", "graph.yaml", code=4)
        release.run("approve", "graph.yaml", "approved")
        world.git("switch", "-q", BRANCH)
        world.commit({"mine.txt": "mine\n"})
        world.git("switch", "-q", "main")
        world.commit({"b.txt": "upstream\n"})
        world.on("b.catch-up", answer(status="blocked", message="Which one?"))
        release.run("drain", "graph.yaml", "--onto", "main", code=3)


def main(python):
    VERSION_1.mkdir(exist_ok=True)
    for story in (finished, paused):
        with tempfile.TemporaryDirectory() as root:
            world = World(Path(root).resolve())
            release = Installed(python, world)
            story(world, release)
            pack(world, story.__name__)
            said = release.outputs() | {"surface": release.surface() if story is finished else {}}
            said["requests"] = sorted(agent_requests(world))
            text = json.dumps(said, indent=1, sort_keys=True).encode()
            (VERSION_1 / f"{story.__name__}.json").write_bytes(anonymous(world, text) + b"\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
