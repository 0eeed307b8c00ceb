"""Models through the real SDKs, against the strict loopback server."""

import json
import re
import signal
import threading
from contextlib import contextmanager

import pytest

from tests.loopback import Call, Fail, Say, Server
from tests.world import AGENTS, BRANCH, node, wait_for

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


@pytest.fixture(autouse=True)
def one_node(world):
    world.graph(node("a"))


def test_two_keys_and_no_config_are_enough(world):
    (world.repo / "rootrun.yaml").unlink()
    finding = {"severity": "high", "claim": "Too short.", "evidence": "One line."}
    turns = {
        "implement": [Say(WRITE, text="Writing."), Say(READY)],
        "review": [
            Say(Call("read", {"path": "a.txt"}), Call("bash", {"command": 'touch "$STAGE/wrote"'})),
            Say(Call("submit", {"findings": [finding]})),
        ],
        "rule": [Say(Call("submit", {"rulings": [{"finding": "F1", "uphold": True, "reason": "Yes."}]}))],
        "reconcile": [Say(Call("edit", {"path": "a.txt", "old": "one", "new": "one\nBAD"}), READY)],
        "recheck": [Say(Call("submit", {"findings": []}))],
        "fix": [Say(Call("edit", {"path": "a.txt", "old": "BAD", "new": "two"}), READY)],
    }
    with serving(world, lambda request: turns[step(request)][request.replies]) as server:
        output = world.drain()
    assert world.file("a.txt") == "one\ntwo"
    assert "reviewer:   openai (openai:gpt-6.2-sol)" in output
    by_step = {step(request): request for request in server.requests}
    assert [by_step[s].wire for s in ("implement", "review", "rule")] == [
        "anthropic",
        "responses",
        "anthropic",
    ]
    assert by_step["implement"].tools == ["read", "search", "write", "edit", "bash", "submit"]
    assert by_step["review"].tools == by_step["rule"].tools == ["read", "search", "submit"]
    assert by_step["review"].results[0] == "1\tone"
    assert not (world.stage / "wrote").exists()
    assert len(by_step["fix"].prompts) == 3  # one conversation for the whole node
    assert any(usage["cache_read"] for model, usage in server.billed if "claude" in model)

    # Input, cache read, cache write and output, in USD per million tokens.
    rates = {"claude-opus-5-5": (4, 0.2, 5, 20), "gpt-6.2-sol": (2, 0.1, 2.5, 10)}
    owed = 0
    for model, u in server.billed:
        counts = (
            u["input"] - u["cache_read"] - u["cache_write"],
            u["cache_read"],
            u["cache_write"],
            u["output"],
        )
        owed += sum(count * rate for count, rate in zip(counts, rates[model], strict=True)) / 1e6
    assert world.status()["spend_usd"] == pytest.approx(owed)


@pytest.mark.parametrize("wire", WIRES)
def test_a_rough_conversation_stays_valid(world, wire):
    limit = {"anthropic": "max_tokens", "responses": "max_output_tokens"}.get(wire, "length")
    script = in_order(
        Say(Call("bash", {"command": "touch cut-call-ran"}), stop=limit),
        Say(Call("nonsense", {}), Call("read", {"file": "x"}), READY),
        Say(),
        Say(WRITE, Call("submit", {"status": "finished"})),
        Say(Call("search", {"pattern": "^on"}), READY),
    )
    with serving(world, script, wire) as server:
        world.drain()
    assert world.touched() == ["a.txt"]
    assert "cut off at the output limit" in server.requests[1].prompts[-1]
    assert [result[:6] for result in server.requests[2].results] == ["Error:"] * 3
    assert "no call to `submit`" in server.requests[3].prompts[-1]
    assert "status: Input should be" in server.requests[4].prompts[-1]


@pytest.mark.parametrize("wire", THREE)
def test_failures_are_retried_and_no_tool_runs_twice(world, wire):
    count = Call("bash", {"command": "echo ran >> a.txt"})
    failures = [Fail(429), Fail(529), Fail(200, "overloaded_error"), Fail(200, "cut"), Fail(200, "silent")]
    script = in_order(*(reply for failure in failures for reply in (failure, Say(count))), Say(READY))
    with serving(world, script, wire):
        world.drain()
    assert (world.touched(), world.file("a.txt").split()) == (["a.txt"], ["ran"] * 5)


@pytest.mark.parametrize(
    ("wire", "reply", "code", "words"),
    [
        ("anthropic", Fail(529), 4, "is unavailable"),
        ("anthropic", Fail(402, "billing_error"), 4, "out of quota"),
        ("responses", Fail(429, "insufficient_quota"), 4, "out of quota"),
        ("responses", Fail(401), 2, "Check the agent's key"),
        ("anthropic", Fail(400, message="prompt is too long"), 3, "prompt is too long"),
        ("anthropic", Say(READY, stop="refusal"), 3, "refused to go on"),
        ("anthropic", Say(READY, stop="model_context_window_exceeded"), 3, "filled its model's context"),
        ("anthropic", Say(READY, stop="schema_enforcement_failed"), 4, "was discarded"),
        ("responses", Say(READY, stop="content_filter"), 3, "refused to go on"),
        ("gemini", Say(READY, stop="content_filter"), 3, "refused to go on"),
    ],
)
def test_each_ending_has_a_meaning_and_the_work_survives_it(world, wire, reply, code, words):
    with serving(world, in_order(Say(WRITE), reply, Say(READY)), wire, retries=0):
        assert words in world.drain(code=code)
        if code == 3:
            world.resolve("a", "--guide", "Go on.")
        world.drain()
    assert world.file("a.txt") == "one"


@pytest.mark.parametrize("wire", THREE)
def test_a_conversation_continues_after_ctrl_c_in_a_tool(world, wire):
    hang = Call("bash", {"command": 'touch "$STAGE/hung"; sleep 600'})
    with serving(world, in_order(Say(WRITE, hang), Say(READY)), wire) as server:
        drain = world.start()
        wait_for((world.stage / "hung").exists)
        drain.send_signal(signal.SIGINT)
        assert drain.wait(60) == 130
        world.drain()
    assert server.requests[1].results[0] == "Wrote a.txt."
    assert "was stopped" in server.requests[1].results[1]
    assert world.file("a.txt") == "one"


def test_a_call_in_flight_at_a_kill_stays_spent(world):
    release = threading.Event()
    script = in_order(lambda _: release.wait(60) and Fail(500), Say(WRITE, READY))
    with serving(world, script, "anthropic") as server:
        drain = world.start()
        wait_for(lambda: server.requests)
        drain.kill()
        drain.wait()
        release.set()
        assert "The budget of $1.00 is reached" in world.drain("--budget", "1", code=4)
        assert len(server.requests) == 1
        world.drain()
    assert world.status()["spend_usd"] > 32_000 * 20 / 1e6


def test_the_budget_holds_across_jobs_and_restarts(world):
    world.graph(*(node(id) for id in "abcd"))
    endless = Say(Call("search", {}), text="word " * 20_000)
    with serving(world, lambda _: endless, "anthropic") as server:
        for _ in range(2):
            assert "--budget" in world.drain("--budget", "3", code=4)
    floor = sum(usage["output"] * 20 for _, usage in server.billed) / 1e6
    assert 1 < floor < world.status()["spend_usd"] <= 3


@pytest.mark.parametrize(("limits", "calls"), [({"calls": 3}, 3), ({"node_usd": 0.5}, 1)])
def test_an_agent_that_never_finishes_is_stopped(world, limits, calls):
    """With no usage in the replies, each call costs its reservation, which is over $0.25."""
    with serving(world, lambda _: Say(Call("search", {}), usage=False), "gemini", **limits) as server:
        assert f"limits.{next(iter(limits))}" in world.drain(code=3)
    assert len(server.requests) == calls
    assert world.status()["spend_usd"] > 0.25 * calls


def test_keys_reach_neither_shell_nor_hook_nor_another_server(world):
    world.hook('env > "$STAGE/hook-env"')
    script = in_order(Say(Call("bash", {"command": "env | tee a.txt"})), Say(READY))
    with serving(world, script) as server:
        world.env |= {"MY_TOKEN": "my-dummy-token", "COPY": f"Bearer {server.env['OPENAI_API_KEY']}"}
        local = {"model": "chat:qwen3", "base_url": f"{server.url}/v1", "price": {"input": 0, "output": 0}}
        world.config(agents={"local": local, **AGENTS, "unused": local | {"api_key_env": "MY_TOKEN"}})
        world.drain("--budget", "0")
    seen = [world.file("a.txt"), "\n".join(world.lines("hook-env"))]
    assert all("ROOTRUN_SLOT=" in text for text in seen)
    seen.append(json.dumps(dict(server.requests[0].headers)))
    for key in (server.env["OPENAI_API_KEY"], server.env["ANTHROPIC_API_KEY"], "my-dummy-token"):
        assert not any(key in text for text in seen)


def test_a_reviewer_can_read_all_of_a_diff_that_is_too_long(world):
    world.on("a.implement", "seq 100000 > a.txt")

    def read_on(request):
        [path] = re.findall("Read all of it in (.+)", request.prompts[-1])
        assert "\n+50000\n" not in request.prompts[-1]
        return Say(Call("read", {"path": path, "offset": 50_000, "limit": 20}))

    with serving(world, in_order(read_on, Say(Call("submit", {"findings": []})))) as server:
        world.config(agents={"writer": AGENTS["writer"], "gpt": {"model": WIRES["responses"]}})
        world.drain()
    assert "\t+50000\n" in server.requests[1].results[0]
    assert world.git("rev-list", "--count", f"main..{BRANCH}") == "1"
