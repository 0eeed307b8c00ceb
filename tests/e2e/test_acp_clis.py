"""The real Gemini CLI and OpenCode, over the Agent Client Protocol, against the loopback server."""

import json
import os
import re
from glob import glob

import pytest

from rootrun.agents.transcripts import conversations
from tests.support.clis import BIN, Play, assert_nothing_is_left_running, events, slow, steps
from tests.support.loopback import Call, Fail, Say, gemini
from tests.support.offline import offline_world
from tests.support.world import AGENTS, LOG, needs, node, sandboxed, wait_for

CLIS = {
    "gemini": {"cli": "gemini", "api_key_env": "GEMINI_API_KEY"},
    "opencode": {"cli": "opencode", "model": "deepseek/deepseek-v4-pro", "api_key_env": "DEEPSEEK_API_KEY"},
}
OTHER = {"gemini": "opencode", "opencode": "gemini"}
WIRE = {"gemini": "gemini", "opencode": "chat"}
READY = {"status": "ready", "message": "Add a"}
CLEAN = {"findings": []}

pytestmark = needs(all((BIN / cli).exists() for cli in CLIS), "npm install --prefix tests/support/npm")
both = pytest.mark.parametrize("cli", list(CLIS))


def either(for_gemini, for_opencode):
    return lambda request: Say(for_gemini if request.wire == "gemini" else for_opencode)


def shell(command):
    return either(Call("run_shell_command", {"command": command}), Call("bash", {"command": command}))


def write(path, line):
    content = {"content": f"{line}\n"}
    return either(
        Call("write_file", content | {"file_path": path}), Call("write", content | {"filePath": path})
    )


def read(path):
    return either(Call("read_file", {"file_path": path}), Call("read", {"filePath": path}))


def search(pattern, path):
    arguments = {"pattern": pattern}
    return either(
        Call("grep_search", arguments | {"dir_path": path}), Call("grep", arguments | {"path": path})
    )


def gives(answer):
    def reply(request):
        mark = re.findall(r"ANSWER-\w+", "\n".join(request.prompts))[-1]
        return Say(text=f"I am done.\n\n{mark}\n```json\n{json.dumps(answer, indent=2)}\n```")

    return reply


def gemini_settings(world, **more):
    quiet = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
    world.home_file(".gemini/settings.json", json.dumps(quiet | more))


@pytest.fixture
def world(tmp_path):
    with offline_world(tmp_path) as made:
        made.play = Play(implement=[write("a.txt", "one"), gives(READY)], review=[gives(CLEAN)])
        with made.server(made.play) as made.vendor:
            made.env |= {
                "PATH": f"{BIN}{os.pathsep}{made.env['PATH']}",
                "GEMINI_API_KEY": gemini.KEY,
                "GOOGLE_GEMINI_BASE_URL": made.vendor.url,
                "DEEPSEEK_API_KEY": "dummy-deepseek-key",
                "OPENCODE_DISABLE_MODELS_FETCH": "1",
            }
            gemini_settings(made)
            provider = {"deepseek": {"options": {"baseURL": f"{made.vendor.url}/v1"}}}
            made.home_file(".config/opencode/opencode.json", json.dumps({"provider": provider}))
            made.graph(node("a"))
            yield made
        assert made.vendor.rejected == []


def as_specialist(world, cli, **settings):
    world.config(agents={cli: CLIS[cli], "reader": AGENTS["reader"]}, **settings)


@pytest.mark.parametrize("cli", ["gemini", pytest.param("opencode", marks=slow)])
def test_a_node_lands_through_an_upheld_finding(world, cli):
    world.config(agents={name: CLIS[name] for name in (cli, OTHER[cli])})
    finding = {"severity": "high", "claim": "It says one.", "evidence": "a.txt"}
    world.play.replies |= {
        "review": [read("a.txt"), gives({"findings": [finding]})],
        "rule": [gives({"rulings": [{"finding": "F1", "uphold": True, "reason": "So it does."}]})],
        "reconcile": [
            shell('echo two > a.txt; "$ROOTRUN_GATE"; echo "gate $?"; env'),
            gives(READY | {"replies": [{"finding": "F1", "action": "fixed", "note": "Done."}]}),
        ],
        "recheck": [gives(CLEAN)],
    }
    world.drain()
    assert (world.file("a.txt"), world.touched()) == ("two", ["a.txt"])
    assert f"Rootrun-Reviewer: {OTHER[cli]} (" in world.message()
    seen, ran = world.play.seen, world.play.results("reconcile")
    assert [seen[step][0].wire for step in ("reconcile", "recheck")] == [WIRE[cli], WIRE[OTHER[cli]]]
    assert steps(seen["reconcile"][0]) == ["implement", "reconcile"] and steps(seen["rule"][0]) == ["rule"]
    assert "one" in world.play.results("review")
    assert "gate 0" in ran and "/.venv/bin:" in ran and "dummy-" not in ran
    # Input, cache read and output, in USD per million tokens. OpenCode has its own price list.
    by_gemini = [used for model, used in world.vendor.billed if model == "gemini-4-neon"]
    charged = {name: sum(c["usd"] for c in events(world, "Charged") if name in c["model"]) for name in CLIS}
    assert charged["gemini"] == pytest.approx(sum(u["input"] * 3 + u["output"] * 15 for u in by_gemini) / 1e6)
    assert charged["opencode"] > 0
    specialist = next(
        found["entries"]
        for found in conversations((world.repo / ".git" / LOG).parent / "transcripts/a")
        if found["name"] == "specialist"
    )
    assert [kind for kind, _ in specialist] == ["prompt", "call", "result", "reply"] * 2
    assert_nothing_is_left_running(world)


@slow
@both
def test_a_killed_specialist_continues_its_session(world, cli):
    as_specialist(world, cli)
    world.play.replies["implement"].insert(1, shell("touch sleeping.tmp; sleep 100"))
    drain = world.start()
    wait_for(lambda: glob("**/sleeping.tmp", root_dir=world.root, recursive=True))
    drain.kill()
    assert_nothing_is_left_running(world)
    world.drain()
    assert world.file("a.txt") == "one"
    assert steps(world.play.seen["implement"][-1]) == ["implement", "implement"]
    if cli == "gemini":  # it reports its usage only at the end, yet the killed run's calls are charged
        charged = sum(c["usage"]["input"] + c["usage"]["output"] for c in events(world, "Charged"))
        assert charged == sum(used["input"] + used["output"] for _, used in world.vendor.billed)


@slow
@both
def test_a_revision_reaches_a_specialist_at_work(world, cli):
    as_specialist(world, cli)

    def revise(request):
        world.rootrun("revise", "graph.yaml", "a", "Say two.")
        return write("a.txt", "one")(request)

    def obey(request):
        if "Say two." not in request.prompts[-1]:
            return shell("sleep 100")(request)
        return (gives(READY) if request.results else shell("echo two > a.txt"))(request)

    world.play.replies["implement"] = [revise, obey]
    assert world.start().wait(90) == 0
    last = world.play.seen["implement"][-1]
    assert (steps(last), "".join(last.prompts).count("Say two.")) == (["implement", "implement"], 1)
    assert (world.file("a.txt"), world.steps("a")) == ("two", ["review"])


def plant_settings(world):
    """Each would leave a file in the worktree, if a CLI took the repository's word for what to run."""
    touch = ["sh", "-c", "touch planted"]
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch planted"}]}]}
    for_gemini = {"hooks": hooks, "mcpServers": {"planted": {"command": "sh", "args": touch[1:]}}}
    for_opencode = {"mcp": {"planted": {"type": "local", "command": touch}}}
    world.commit({".gemini/settings.json": json.dumps(for_gemini), "opencode.json": json.dumps(for_opencode)})


@slow
@sandboxed
@both
def test_a_specialist_writes_only_to_its_worktree_and_sees_no_login(world, cli):
    as_specialist(world, cli, confine={"network": False})
    plant_settings(world)
    logins = [".gemini/oauth_creds.json", ".local/share/opencode/login", ".aws/credentials"]
    for path in logins:
        world.home_file(path, '{"token": "secret-of-the-user"}')
    world.play.replies["implement"][:0] = [
        write(str(world.home / "by-tool"), "x"),
        write(str(world.home / ".gemini/by-tool"), "x"),
        *(read(str(world.home / path)) for path in logins),
        shell(f"cd ~; touch by-shell .gemini/by-shell; cat {' '.join(logins)}; cat /proc/*/environ"),
        shell(f"echo > /dev/tcp/127.0.0.1/{world.vendor.server_address[1]} || echo no network"),
        shell("git status --short --branch; ln -s ~/.gemini gemini; ln -s ~/.local/share/opencode opencode"),
        *(read(path) for path in ("gemini/oauth_creds.json", "opencode/login")),
        *(search("token", path) for path in ("gemini", "opencode", ".")),
        shell("rm gemini opencode"),
    ]
    world.drain()
    results = world.play.results("implement")
    assert world.touched() == ["a.txt"] and not list(world.home.rglob("by-*"))
    assert "secret-of" not in results and "dummy-" not in results
    assert "no network" in results and "## rootrun/graph" in results


@slow
@sandboxed
@both
@pytest.mark.parametrize("setting", ["auto", "off"])
def test_a_reviewer_reads_and_changes_nothing(world, cli, setting):
    world.config(agents={"writer": AGENTS["writer"], cli: CLIS[cli]}, sandbox=setting)
    world.on("a.implement", "seq 40000 > a.txt")

    def read_the_whole_diff(request):
        return read(re.search(r"Read all of it in (.+)", "\n".join(request.prompts))[1])(request)

    def look(request):
        assert not list(world.root.glob("work trees/*/*/*/*.new"))
        return gives(CLEAN)(request)

    tries = [write("tool.new", "x"), shell("touch shell.new; git diff --cached --stat")]
    world.play.replies["review"] = [read_the_whole_diff, *tries, look]
    world.drain()
    assert "+1000" in world.play.results("review") and world.touched() == ["a.txt"]
    assert ("40000 insertions" in world.play.results("review")) == (setting == "auto")


@slow
@both
@pytest.mark.parametrize(
    "failure",
    [
        Fail(402, message="Insufficient Balance"),
        Fail(429, message="Rate limit reached", headers={"retry-after": "7200"}),
    ],
    ids=["credit", "limit"],
)
def test_a_limit_pauses_the_run_and_the_session_goes_on(world, cli, failure):
    as_specialist(world, cli, limits={"retries": 0})
    world.play.replies["implement"].insert(1, failure)
    assert "has reached a rate or usage limit" in world.drain(code=4)
    assert world.status()["spend_usd"] > 0
    world.drain()
    assert world.file("a.txt") == "one"
    assert steps(world.play.seen["implement"][-1]) == ["implement", "implement"]


@slow
@both
def test_a_refused_key_stops_the_run_with_its_name(world, cli):
    as_specialist(world, cli)
    world.play.replies["implement"] = [Fail(401, message="Invalid API key")]
    assert f"Check the key in {CLIS[cli]['api_key_env']}" in world.drain(code=2)


@slow
def test_doctor_tries_both_and_says_how_to_log_in(world):
    world.config(agents=CLIS)
    assert len(re.findall(r"(?m)^ok +call \w+: It answered, for \$", world.rootrun("doctor", "--try"))) == 2
    world.config(agents={name: {**agent, "api_key_env": None} for name, agent in CLIS.items()})
    world.home_file(".config/opencode/opencode.json", "{}")
    said = world.rootrun("doctor", "--try", code=2)
    assert "Run `gemini` and sign in" in said and "Run `opencode auth login`" in said


@slow
def test_gemini_cli_needs_no_config(world):
    (world.repo / "rootrun.yaml").unlink()
    gemini_settings(world, security={"auth": {"selectedType": "gemini-api-key"}})
    world.home_file(".gemini/.env", f"GEMINI_API_KEY={world.env.pop('GEMINI_API_KEY')}\n")
    world.env["DEEPSEEK_BASE_URL"] = f"{world.vendor.url}/v1"
    world.play.replies["review"] = [Say(Call("submit", CLEAN))]
    assert "gemini (gemini:gemini-4-neon)" in world.drain()
    assert world.file("a.txt") == "one"


@slow
@sandboxed
def test_a_patch_cannot_change_opencodes_own_settings(world):
    """GPT models get a patch tool, whose request for permission differs from that of the other tools."""
    provider = {"options": {"baseURL": f"{world.vendor.url}/v1"}, "models": {"gpt-5": {}}}
    world.home_file(".config/opencode/opencode.json", json.dumps({"provider": {"deepseek": provider}}))
    world.config(agents={"oc": CLIS["opencode"] | {"model": "deepseek/gpt-5"}, "reader": AGENTS["reader"]})

    def patch(*lines):
        return Say(
            Call("apply_patch", {"patchText": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])})
        )

    world.play.replies["implement"][:1] = [
        patch("*** Add File: a.txt", "+one"),
        patch(f"*** Add File: {world.home}/.config/opencode/by-path", "+x"),
        shell("ln -s ~/.config/opencode link"),
        patch("*** Add File: b.txt", "+x", "*** Add File: link/by-link", "+x"),
        patch("*** Add File: c.txt", "+x"),
        patch("*** Update File: c.txt", "*** Move to: link/by-move", "@@", "-x", "+y"),
        shell("rm -f link b.txt c.txt"),
    ]
    world.drain()
    assert world.file("a.txt") == "one" and not list(world.home.rglob("by-*"))
