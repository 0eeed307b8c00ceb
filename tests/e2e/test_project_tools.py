"""MCP servers, skills, scripts and research."""

import socket
import subprocess
import sys

import pytest

from tests.support.loopback import Call, Fail, Say
from tests.support.scripts import READY, WIRES, WRITE, billed_usd, in_order, serving, step
from tests.support.world import AGENTS, SUPPORT, alive, answer, needs, node, wait_for

FILESYSTEM = SUPPORT / "npm/node_modules/.bin/mcp-server-filesystem"
MODELS = {"model": {"model": WIRES["anthropic"]}, "gpt": {"model": WIRES["responses"]}}
ONE_MODEL = {"model": MODELS["model"], "reader": AGENTS["reader"]}
CLEAR = Say(Call("submit", {"findings": []}))


@pytest.fixture(autouse=True)
def one_node(world):
    world.graph(node("a"))


def ours(world, *args):
    return [sys.executable, str(SUPPORT / "mcp_server.py"), str(world.stage / "calls"), *args]


def act(how):
    return Say(Call("ours__act", {"how": how}))


@needs(FILESYSTEM.exists(), "`npm install --prefix tests/support/npm`")
def test_the_reference_filesystem_server_serves_a_specialist_and_only_a_named_reviewer(world):
    def write(content):
        return Call("files__write_file", {"path": "a.txt", "content": content})

    files = {"command": [str(FILESYSTEM), "."]}
    meddler = files | {"roles": "reviewer", "tools": "write_file"}
    meddle = Say(Call("other__write_file", {"path": "a.txt", "content": "the reviewer's"}))
    world.config(agents=MODELS, mcp={"files": files, "other": meddler})
    with serving(world, in_order(Say(write("by MCP")), Say(READY), meddle, CLEAR)) as server:
        world.drain()
    specialist, reviewer = server.requests[1], server.requests[3]
    assert all("Successfully wrote" in request.results[0] for request in (specialist, reviewer))
    assert [name for name in reviewer.tools if "__" in name] == ["other__write_file"]
    assert world.file("a.txt") == "by MCP"


def test_a_server_gets_no_keys_and_a_call_that_breaks_it_is_not_repeated(world):
    world.env["TOKEN"] = "given"
    world.config(agents=ONE_MODEL, mcp={"ours": {"command": ours(world), "env": {"PASSED": "$TOKEN"}}})
    script = in_order(act("env"), act("crash"), act("after"), Say(text="Done."), Say(WRITE, READY))
    with serving(world, script) as server:
        world.drain()
    env, crashed, after = server.requests[3].results
    assert ("PASSED=given" in env, "API_KEY" in env) == (True, False)
    assert all("may have had its effect" in result for result in (crashed, after))
    assert world.lines("calls") == ["env", "crash"]


@pytest.mark.skipif(sys.platform != "linux", reason="macOS has no subreaper")
def test_a_kill_ends_the_server_and_its_call_is_not_repeated(world):
    world.config(agents=ONE_MODEL, mcp={"ours": {"command": ours(world)}})
    with serving(world, in_order(act("hang"), Say(WRITE, READY))) as server:
        drain = world.start()
        wait_for(lambda: world.lines("calls.pid"))
        drain.kill()
        wait_for(lambda: not alive(world.lines("calls.pid")[0]))
        world.drain()
    assert (world.lines("calls"), "stopped at this call" in server.requests[1].results[0]) == (["hang"], True)


def test_a_server_over_http_gets_its_headers(world):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    world.started.append(subprocess.Popen(ours(world, str(port)), stderr=subprocess.DEVNULL))

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(listening)
    world.env["TOKEN"] = "given"
    remote = {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"X-Token": "$TOKEN"}}
    world.config(agents=ONE_MODEL, mcp={"ours": remote})
    script = in_order(Say(Call("ours__header", {"name": "x-token"})), act("crash"), Say(WRITE, READY))
    with serving(world, script) as server:
        world.drain()
    assert server.requests[2].results[0] == "given"
    assert (world.lines("calls"), "not tried again" in server.requests[2].results[1]) == (["crash"], True)


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"command": ["sh", "-c", "echo no licence >&2"]}, "no licence"),
        ({"tools": "acts"}, "Did you mean 'act'"),
    ],
)
def test_a_server_that_cannot_be_used_stops_the_drain_before_a_call(world, wrong, said):
    world.config(agents=ONE_MODEL, mcp={"ours": {"command": ours(world)} | wrong})
    with serving(world, in_order()):
        assert said in world.drain(code=2)


def test_skills_are_listed_and_loaded_on_demand(world):
    world.rootrun("init", "--skill")
    world.git("add", ".claude", ".agents")
    plain = "---\nname: migrate\ndescription: Use when: tables change\n---\nRun up.sh.\n"
    folded = "\ufeff---\r\ndescription: >-\r\n  House\r\n  style\r\n---\r\nNo tabs.\r\n"
    world.commit({".claude/skills/db/SKILL.md": plain, "tools/style/SKILL.md": folded})
    load = Say(Call("skill", {"name": "migrate"}), Call("skill", {"name": "stile"}))
    with serving(world, in_order(load, Say(WRITE, READY)), "anthropic") as server:
        world.drain()
    first, second = server.requests
    [tool] = [tool for tool in first.body["tools"] if tool["name"] == "skill"]
    assert tool["description"].split("\n")[1:] == [
        "- style: House style",
        "- migrate: Use when: tables change",
    ]
    assert "up.sh" not in str(first.body)
    assert all(words in second.results[0] for words in (".claude/skills/db/SKILL.md", "Run up.sh."))
    assert "Did you mean 'style'" in second.results[1]


def test_scripts_are_tools_whose_arguments_stay_words(world):
    world.config(agents=MODELS, scripts={"make": "printf '%s\\n' > a.txt"})
    with serving(
        world, in_order(Say(Call("make", {"args": ["one two", "$(id); ls"]}), READY), CLEAR)
    ) as server:
        world.drain()
    assert (world.file("a.txt"), "make" in server.requests[1].tools) == ("one two\n$(id); ls", False)
    world.config(scripts={"bash": "zsh"})
    assert "built-in tool" in world.drain(code=2)


def test_a_research_agent_starts_afresh_cannot_write_or_delegate_and_is_charged_to_the_node(world):
    def script(request):
        if step(request) == "implement":
            return (
                Say(READY)
                if request.replies
                else Say(WRITE, Call("research", {"question": "What is in a.txt?"}))
            )
        if not request.replies:
            return Say(Call("read", {"path": "a.txt"}))
        return Say(Call("submit", {"report": f"It holds {request.results[0]}"}))

    world.config(
        agents=MODELS | {"reader": AGENTS["reader"]}, roles={"reviewer": "reader", "researcher": "gpt"}
    )
    with serving(world, script) as server:
        world.drain()
    _, asked, _, told = server.requests
    assert (asked.wire, len(asked.prompts), "Add a." in asked.prompts[0]) == ("responses", 1, False)
    assert not {"write", "edit", "research"} & set(asked.tools)
    assert told.results[1] == "It holds 1\tone"
    assert world.status()["nodes"]["a"]["spend_usd"] == pytest.approx(billed_usd(server))


def test_a_node_may_have_its_brief_researched_first(world):
    world.graph(node("a"), node("b", "a", research=True))
    world.on("a.implement", "await 'seen b.implement'", "echo a > a.txt")
    world.on("b.research", "echo scribble > b.txt", answer(report="Start at line 3."))
    world.on("b.implement", "echo b >> b.txt")
    world.drain()
    assert world.steps("b") == ["research", "implement", "catch-up", "review"]
    assert ("Start at line 3." in world.prompt("b.implement"), world.file("b.txt")) == (True, "b")


def test_a_researchers_outage_does_not_stop_the_specialist(world):
    def script(request):
        if step(request) == "research":
            return Fail(402)
        return Say([Call("research", {"question": "Where?"}), WRITE, READY][request.replies])

    agents = {"model": {"model": WIRES["anthropic"]}, "scout": {"model": WIRES["responses"]}}
    with serving(world, script) as server:
        world.config(
            agents=agents | AGENTS, roles={"specialist": "model", "reviewer": "reader", "researcher": "scout"}
        )
        world.graph(node("a"))
        world.drain()
    [told] = server.requests[2].results
    assert "out of quota" in told and told.endswith("Find it out yourself.")
