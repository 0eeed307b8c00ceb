"""The REST API, on the real server."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from rootrun.system import sandbox
from tests.support.loopback import Say
from tests.support.scripts import READY, WRITE, in_order, serving
from tests.support.served import HOLD, RUN, Served
from tests.support.world import LOG, answer, needs, node, wait_for

BLOCKED = answer(status="blocked", message="Which one?")


def events(text):
    """Each event's fields."""
    blocks = (dict(line.split(": ", 1) for line in block.splitlines()) for block in text.split("\n\n"))
    return [block for block in blocks if "data" in block]


def refuses(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_only_the_holder_of_the_token_on_loopback_is_answered(world):
    world.graph(node("a"))
    served = Served(world, "graph.yaml")
    assert served.get() == world.status()
    for path in (RUN, f"{RUN}?token={served.token}", f"{RUN}/events", "/openapi.json"):
        assert "token" in served.call("GET", path, code=401, headers={"Authorization": "Bearer é"})["cause"]
    for header in ({"Host": "example.invalid"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}):
        served.call("POST", f"{RUN}/drain", code=403, headers=header)
        served.call("GET", "/", code=403, headers=header)
    page = served.open("GET", "/", headers={"Authorization": ""})
    policy = page.getheader("content-security-policy")
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    assert served.token not in page.read().decode()
    assert served.open("POST", f"{RUN}/nodes", headers={"Content-Length": "2000000"}).status == 413
    assert served.call("GET", "/api/runs/grahp", code=404)["hint"] == "Did you mean 'graph'?"
    assert "Choose another" in world.rootrun("serve", "--port", str(served.port), code=2)


@needs(not sandbox.why_unavailable(), "a sandbox")
def test_a_hook_cannot_read_the_token_of_a_server_that_starts_after_it(world):
    world.graph(node("a"))
    world.hook(
        'touch "$STAGE/hooked"; until test -e "$STAGE/go"; do sleep 0.05; done\n'
        'grep -rh "" ~ > "$STAGE/read"; true'
    )
    drain = world.start()
    wait_for((world.stage / "hooked").exists)
    served = Served(world)
    (world.stage / "go").touch()
    assert drain.wait(90) == 0
    assert "[user]" in world.lines("read") and served.token not in (world.stage / "read").read_text()
    files = (path for path in (world.root / "home").rglob("*") if path.is_file())
    assert [f.stat().st_mode & 0o777 for f in files if served.token.encode() in f.read_bytes()] == [0o600]


def test_answers_follow_the_rules_of_the_command_line(world):
    world.graph(node("a", approve=True), node("b/1 %", writes="b.txt"), node("c"), name="feat/x")
    world.on("c.implement.1", BLOCKED)
    (world.stage / "b").mkdir()
    world.on("b/1 %.implement", BLOCKED)
    world.drain(code=3)
    served, run = Served(world), "/api/runs/feat%2Fx"
    assert served.call("GET", "/api/runs/feat/x") == world.status()

    def post(path, code=200, **body):
        return served.call("POST", f"{run}/nodes/{path}", body, code)

    seen = served.call("GET", f"{run}/nodes/a")
    assert seen["choices"] == ["approve", "guide", "accept", "skip"]
    assert "another diff" in post("a/approve", 409, fingerprint="0" * 32)["cause"]
    (Path(seen["worktree"]) / "a.txt").write_text("slipped in\n")
    assert "has changed" in post("a/approve", 409, fingerprint=seen["fingerprint"])["cause"]
    (Path(seen["worktree"]) / "a.txt").write_text("a\n")
    post("a/approve", 422)
    post("a/approve", fingerprint=seen["fingerprint"])
    post("c/approve", 409, fingerprint=seen["fingerprint"])
    post("c/resolve", 409, action="amend")
    post("c/resolve", 422, action="guide", guidance=" ")
    post("c/resolve", action="guide", guidance="The first.")
    assert "is pending" in post("c/resolve", 409, action="skip")["cause"]
    post("d/resolve", 404, action="skip")
    assert post("b%2F1%20%25/resolve", action="skip")["nodes"]["b/1 %"]["state"] == "skipped"
    world.drain()
    assert [n["state"] for n in served.call("GET", run)["nodes"].values()] == ["landed", "skipped", "landed"]
    assert world.request("c.implement")["guidance"] == "The first."


def test_a_drain_is_started_refused_and_stopped(world):
    world.graph(node("a"))
    world.on("a.implement", "echo a > a.txt", HOLD)
    served = Served(world, "graph.yaml")
    served.call("DELETE", f"{RUN}/drain", code=409)
    world.git("branch", "rootrun")
    assert served.post("/drain", code=422) == {
        "cause": "The branch rootrun is in the way of rootrun/graph.",
        "hint": "Rename it with `git branch -m rootrun old-rootrun`, or choose another `branch:`.",
    }
    world.git("branch", "-D", "rootrun")
    try:
        assert served.post("/drain", {"jobs": 2, "budget_usd": 3}, 202)["running"]
        served.post("/drain", code=409)
        wait_for(lambda: world.steps("a"))
        served.stop()  # the drain goes on, and the next server can stop it
        served = Served(world)
        assert not served.call("DELETE", f"{RUN}/drain")["running"]
    finally:
        (world.stage / "go").touch()
    seen = served.get("/overview")
    assert (seen["jobs"], seen["budget_usd"], seen["ended"]["exit_code"]) == (2, 3, 130)
    assert seen["nodes"][0]["reason"] == "its work is saved"
    world.drain()


def test_nodes_and_subtasks_join_a_live_run_and_a_finished_one(world):
    world.config(deny=["secret/"])
    world.graph(node("a"), node("b", "a"))
    world.on("a.implement", HOLD, "echo a > a.txt")
    world.on("e.implement", "mkdir secret; echo e > secret/e")
    drain, served = world.start(), Served(world)
    wait_for(lambda: world.steps("b"))
    for wrong, words in (
        (node("a"), "Duplicate id"),
        (node("c", "aa"), "Did you mean 'a'?"),
        (node("c", writes="../x"), "outside the repository"),
        (node("c", colour="red"), "colour"),
        (node("c", reviewer="redaer"), "Did you mean 'reader'?"),
        (node("c", specialist="writer", reviewer="writer"), "both of the family"),
    ):
        assert words in " ".join(served.post("/nodes", wrong, 422).values())
    served.post("/nodes/a/subtasks", node("a.1", "b"), 422)
    served.post("/nodes/a/subtasks", node("a.1"), 201)
    served.post("/nodes", node("c", "b", specialist="reader"), 201)
    (world.stage / "go").touch()
    assert drain.wait(90) == 0
    assert world.landed() == ["a", "a.1", "b", "c"]
    assert "Rootrun-Specialist: reader" in world.message()

    served.post("/nodes", node("e", writes="secret/"), 201)
    assert served.post("/nodes/b/subtasks", node("b.1"), 201)["nodes"]["c"]["state"] == "stale"
    world.on("c.implement", "echo again > c.txt")
    world.drain(code=3)
    assert world.landed()[4:] == ["b.1", "c"]
    assert served.get("/nodes/e")["choices"][0] == "approve"


def test_events_resume_and_a_run_outlives_its_graph(world):
    world.graph(node("a"), node("b", "a"))
    world.drain()
    served = Served(world)

    def since(last):
        return events(served.call("GET", f"{RUN}/events?follow=false", headers={"Last-Event-ID": last}))

    whole = since("")
    assert [e["data"] for e in whole] == (world.repo / ".git" / LOG).read_text().splitlines()[1:]
    assert (since(whole[3]["id"]), served.get("/overview")["last_event"]) == (whole[4:], whole[-1]["id"])
    world.drain("--fresh")
    reset, first, *_ = since(whole[3]["id"])
    assert (reset["event"], json.loads(first["data"])["event"]) == ("reset", "DrainStarted")
    sound = served.get()
    assert sound == world.status()

    graph = world.repo / "graph.yaml"
    text = graph.read_text()
    for spoil, words in ((lambda: graph.write_text("nodes: ["), "Not valid YAML"), (graph.unlink, "is gone")):
        spoil()
        assert [run["name"] for run in served.call("GET", "/api/runs")["runs"]] == ["graph"]
        found = served.get()
        assert words in found.pop("problem")["cause"] and found == sound
        assert served.get("/nodes/b")["diff"]["files"][0]["path"] == "b.txt"
        assert words in served.post("/drain", code=409)["cause"]
    graph.write_text(text)
    assert served.get() == sound
    with (world.repo / ".git" / LOG).open("a") as log:
        log.write("junk\n")
    assert all("damaged" in served.get(code=409)["cause"] for _ in range(2))


@pytest.mark.parametrize("killed", [False, True])
def test_a_drains_own_server_ends_with_it(world, killed):
    world.graph(node("a"))
    world.on("a.implement", HOLD, "echo a > a.txt")
    served = Served(world, "graph.yaml", "--serve", verb="drain")
    wait_for(lambda: served.states() == {"a": "active"})
    served.process.kill() if killed else (world.stage / "go").touch()
    assert served.process.wait(90) == (-9 if killed else 0)
    wait_for(lambda: refuses(served.port))


def test_a_models_transcript_and_spend_are_shown(world):
    world.graph(node("a"))
    with serving(world, in_order(Say(WRITE, text="Writing."), Say(READY)), "anthropic"):
        world.drain()
    served = Served(world)
    [found] = served.get("/nodes/a/transcript")["conversations"]
    assert (found["name"], found["entries"][0][0]) == ("specialist", "prompt")
    assert found["entries"][1:3] == [["reply", "Writing."], ["call", "write\npath: a.txt\ncontent: one\n"]]
    spend = served.get()["spend_usd"]
    assert spend > 0 and served.get("/timeline")["spend"][-1][1] == pytest.approx(spend)


def test_a_task_is_started_revised_and_listed(world):
    served, run = Served(world), "/api/runs/tidy-up"
    assert "outside" in served.call("POST", "/api/runs", {"text": "Tidy up", "writes": ["/x"]}, 422)["cause"]
    world.on("tidy-up.implement", HOLD, "echo one > t.txt")
    world.on("tidy-up.revise", "echo two > t.txt")
    started = served.call("POST", "/api/runs", {"text": "Tidy up"}, 202)
    assert (started["name"], started["running"]) == ("tidy-up", True)
    served.call("POST", "/api/runs", {"text": "Tidy up"}, 409)
    served.call("GET", f"{run}/nodes/tidy-up/since-revision", code=409)
    wait_for(lambda: world.steps("tidy-up"))
    served.call("POST", f"{run}/nodes/tidy-up/revise", {"text": " "}, 422)
    served.call("POST", f"{run}/nodes/tidy-up/revise", {"text": "Say two."})
    (world.stage / "go").touch()
    wait_for(lambda: not served.call("GET", run)["running"])
    commit = world.git("rev-parse", "rootrun/tidy-up")
    assert "+two" in served.call("GET", f"{run}/nodes/{commit}/since-revision")["diff"]
    assert served.call("GET", "/api/runs?status=true") == json.loads(world.rootrun("status", "--json"))


def test_part_of_a_graph_is_drained_and_dropped(world):
    world.graph(node("a"), {"id": "p", "intent": "Hold one.", "nodes": [node("b")]}, node("c"))
    world.drain("--only", "a")
    served = Served(world, "graph")
    served.post("/drain", {"only": ["nope"]}, 422)
    served.post("/drain", {"only": ["p"]}, 202)
    wait_for(lambda: not served.get()["running"])
    assert world.landed() == ["a", "b"]
    served.post("/nodes/nope/drop", code=404)
    assert served.post("/nodes/p/drop")["to_drop"] == ["b"]
    served.drain()
    assert world.landed() == ["a", "c"]


def test_other_commands_do_not_import_the_server(world):
    world.graph(node("a"))
    command = [sys.executable, "-X", "importtime", "-m", "rootrun", "drain", "graph.yaml"]
    imported = subprocess.run(command, cwd=world.repo, env=world.env, capture_output=True, text=True).stderr
    assert "rootrun.app.drain" in imported
    assert not any(name in imported for name in ("fastapi", "uvicorn", "rootrun.web"))


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(world):
    world.graph(node("a"), node("b"), node("c", approve=True))
    world.on("b.implement", BLOCKED)
    world.drain(code=3)
    served = Served(world)
    world.git("switch", "-q", "rootrun/graph")  # so that each drain is refused, and none is left running
    (world.stage / "schemathesis.toml").write_text(
        '[parameters]\n"path.name" = "graph"\n"path.id" = "b"\n"query.follow" = false\n'
        '[[operations]]\ninclude-operation-id = ["start", "do"]\ngeneration.max-examples = 2\n'
        "phases.coverage.enabled = false\n"
    )
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = ["schemathesis", "run", f"{served.origin}/openapi.json", f"--checks={checks}", "--seed=1"]
    command += [
        "--max-examples=10",
        "--phases=coverage,fuzzing",
        "-H",
        f"Authorization: Bearer {served.token}",
    ]
    done = subprocess.run(command, cwd=world.stage, env=world.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr + served.output.read_text()
    assert "Tested: 22" in done.stdout
    assert served.output.read_text() == f"{served.url}\n"
