"""Models through the real SDKs, against the strict loopback server."""

import json
import re
import signal

import pytest

from tests.support.loopback import Call, Fail, Say
from tests.support.scripts import READY, THREE, WIRES, WRITE, billed_usd, in_order, serving, step
from tests.support.world import AGENTS, BRANCH, node, wait_for


@pytest.fixture(autouse=True)
def one_node(world):
    world.graph(node("a"))


def test_two_keys_and_no_config_are_enough(world):
    (world.repo / "rootrun.yaml").unlink()
    finding = {"severity": "high", "claim": "Too short.", "evidence": "One line."}
    turns = {
        "implement": [Say(WRITE, text="Writing."), Say(READY)],
        "review": [
            Say(Call("read", {"path": "a.txt"}), Call("write", {"path": "a.txt", "content": "mine"})),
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
    assert " ".join(by_step["implement"].tools) == "read search write edit bash research gate submit"
    assert not {"write", "edit"} & {*by_step["review"].tools, *by_step["rule"].tools}
    assert by_step["review"].results[0] == "1\tone"
    assert "no tool 'write'" in by_step["review"].results[1]
    assert len(by_step["fix"].prompts) == 3  # one conversation for the whole node
    assert any(usage["cache_read"] for model, usage in server.billed if "claude" in model)
    assert world.status()["spend_usd"] == pytest.approx(billed_usd(server))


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
        ("anthropic", Fail(400, message="bad image"), 3, "bad image"),
        ("anthropic", Say(READY, stop="refusal"), 3, "refused to go on"),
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


@pytest.mark.parametrize("wire", THREE)
def test_near_its_context_limit_a_specialist_hands_over(world, wire):
    world.commit({"long": "some words here\n" * 1500})

    def script(request):
        if "Write its hand-over" in request.prompts[-1]:
            return Say(Call("bash", {"command": "touch must-not-run"}), text="Only submitting is left.")
        if "Only submitting is left." in request.prompts[0]:
            return Say(READY)
        return Say(WRITE, Call("read", {"path": "long"}))

    with serving(world, script) as server:
        model = {"model": WIRES[wire], "context": 40_000, "max_tokens": 4000}
        world.config(agents={"model": model, "reader": AGENTS["reader"]})
        world.drain()
    last = server.requests[-1]
    assert (len(last.prompts), last.replies, step(last)) == (1, 0, "implement")
    assert 20_000 < max(usage["input"] for _, usage in server.billed) < 36_000
    assert world.touched() == ["a.txt"]


@pytest.mark.parametrize(
    "overflow", [Fail(400, message="prompt is too long"), Say(READY, stop="model_context_window_exceeded")]
)
def test_an_overflow_starts_afresh_once(world, overflow):
    with serving(world, in_order(Say(WRITE), overflow, overflow), "anthropic") as server:
        assert "filled its model's context" in world.drain(code=3)
    assert "Your last tool calls:\nwrite a.txt" in server.requests[-1].prompts[0]


def test_a_refusal_reaches_the_person_the_transcript_and_the_model(world):
    script = in_order(Say(WRITE), Say(text="I will not.", stop="refusal"), Say(READY))
    with serving(world, script, "anthropic") as server:
        assert "refused to go on. I will not." in world.drain(code=3)
        world.resolve("a", "--guide", "It is harmless.")
        world.drain()
    [transcript] = world.repo.glob(".git/rootrun/runs/graph/transcripts/a/*")
    assert '"stop": "refused"' in transcript.read_text()
    assert "refused to go on. I will not." in server.requests[-1].prompts[0]


@pytest.mark.parametrize(
    "reply",
    [Say(Call("bash", {"command": "date +%N; false"})), Say(Call("read", {})), Say(WRITE, stop="max_tokens")],
)
def test_a_model_that_repeats_a_failure_is_stopped(world, reply):
    with serving(world, lambda _: reply, "anthropic") as server:
        output = world.drain(code=3)
    assert "failed the same way 5 times" in output
    assert len(server.requests) == 5
    assert ("cut off at max_tokens" in output) == bool(reply.stop)
    assert ("Try another way" in server.requests[3].prompts[-1]) != bool(reply.stop)
