"""Opt-in tests that meet a real model. docs/contributing.md says how to run them."""

import os
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path

import anyio
import pytest

from rootrun.agents.api.transcript import Transcript
from rootrun.agents.backends import backend_of
from rootrun.agents.turn import InvalidAnswer, Turn, ask, schema_of
from rootrun.config import AgentConfig
from rootrun.models.messages import Completion
from rootrun.record.log import Log
from rootrun.roles.answers import Work
from tests.support.agents import context, services
from tests.support.world import node

LLAMA = os.environ.get("ROOTRUN_TEST_LLAMA")

# The model is too small for the real prompts, and needs its calls spelled out. This proves the wire only.
SYSTEM = "You are a coding agent. Reply only with a tool call. Use write, then call submit."
PROMPT = """\
Create hello.txt. Reply with these two calls:
<tool_call>
{"name": "write", "arguments": {"path": "hello.txt", "content": "hello"}}
</tool_call>
<tool_call>
{"name": "submit", "arguments": {"status": "ready"}}
</tool_call>"""

# So small a model is thrown by any change in its tools, so it is shown only the answer's first three keys.
SCHEMA = schema_of(Work) | {"properties": dict(list(schema_of(Work)["properties"].items())[:3])}


@pytest.mark.skipif(not LLAMA, reason="set ROOTRUN_TEST_LLAMA to the address of a llama.cpp server")
@pytest.mark.parametrize(("vendor", "path"), [("chat", "/v1"), ("openai", "/v1"), ("anthropic", "")])
def test_a_local_model_drives_the_tool_loop(workspace, tmp_path, monkeypatch, vendor, path):
    monkeypatch.setenv("LLAMA_KEY", "unused")
    config = AgentConfig(
        model=f"{vendor}:local",
        base_url=LLAMA + path,
        api_key_env="LLAMA_KEY",
        family="local",
        price={"input": 1, "output": 1},
        max_tokens=200,
    )
    log = Log(tmp_path / "run")
    agent = backend_of(config).create("local", config, services(log, retries=2, calls=8))

    turn = Turn("a", "specialist", "implement", 1, SYSTEM, PROMPT, {}, SCHEMA)
    given = context(workspace, "specialist")

    async def two_turns():
        async with aclosing(agent):
            answer = await ask(agent, turn, given, Work, minutes=10, check=None)
            # This sends the calls and their results back. The model rarely makes a second call.
            with suppress(InvalidAnswer):
                await agent.take(replace(turn, number=2, prompt="Thank you."), given)
        return answer

    assert anyio.run(two_turns).status == "ready"
    assert Path(workspace.path, "hello.txt").read_text().strip() == "hello"
    [transcript] = log.transcripts("a").iterdir()
    first, *_, last = (m for m in Transcript(transcript).messages if isinstance(m, Completion))
    assert last.stop == "done"
    assert last.usage.input > first.usage.input + first.usage.output
    assert log.state.spend > 0


@pytest.mark.skipif(
    not os.environ.get("ROOTRUN_TEST_LIVE"), reason="set ROOTRUN_TEST_LIVE=1 to spend up to $4"
)
def test_the_vendors_drain_a_small_graph(world):
    world.env |= {name: os.environ[name] for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")}
    world.config(
        agents={"opus": {"model": "anthropic:claude-opus-5-5"}, "gpt": {"model": "openai:gpt-6.2-sol"}}
    )
    world.commit({".gitignore": "/*.yaml\n__pycache__/\n"})
    world.hook("python3 -m compileall -q .")
    world.graph(
        node(
            "double", writes="double.py", intent="Add `double(n)` to double.py.", acceptance="double(2) is 4."
        ),
        node("main", "double", "main.py", intent="Add main.py, which prints double(21).", specialist="gpt")
        | {"acceptance": "`python3 main.py` prints 42."},
    )
    assert world.start("--budget", "4").wait(1200) == 0, (world.root / "output").read_text()
    assert world.landed() == ["double", "main"]
    assert "double" in world.file("main.py")
    assert 0 < world.status()["spend_usd"] <= 4
