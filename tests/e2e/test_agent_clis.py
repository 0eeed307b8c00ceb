"""The real Claude Code and Codex, through real drains, against the loopback server."""

import base64
import json
import os
import re
import shutil
import signal
import stat
import threading
import time
from datetime import UTC, datetime
from glob import glob
from pathlib import Path

import pytest
from playwright.sync_api import expect

from rootrun.agents.backends import backend_of
from rootrun.agents.clis import monitor
from rootrun.agents.turn import Turn
from rootrun.config import AgentConfig, Config
from rootrun.errors import NeedsPerson, RootrunError
from rootrun.git.repo import Repo
from rootrun.record.log import Log
from rootrun.system import sandbox
from rootrun.workspace.local import LocalWorkspace
from rootrun.workspace.pool import Pool
from rootrun.workspace.settings import prepare_workspaces
from tests.support.agents import context, services
from tests.support.browser import needs_chromium
from tests.support.clis import BIN, Play, assert_nothing_is_left_running, events, processes_of, slow, steps
from tests.support.loopback import Call, Fail, Say, messages, responses
from tests.support.loopback.dialects import TOKEN, program
from tests.support.offline import offline_world
from tests.support.scripts import billed_usd
from tests.support.served import Served
from tests.support.vendor_errors import ERRORS
from tests.support.world import AGENTS, LOG, needs, node, wait_for

OTHER = {"claude": "codex", "codex": "claude"}
KEY_NAMES = {"claude": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY"}
READY = {"status": "ready", "message": "Add a", "replies": None}
CLEAN = {"findings": []}
OWN_TOOLS = re.compile(r"(?m)^PATH=.*/work trees/[^:]*/\.venv/bin:")

pytestmark = needs(
    (BIN / "claude").exists() and (BIN / "codex").exists(), "npm install --prefix tests/support/npm"
)
both = pytest.mark.parametrize("cli", list(OTHER))
confined = needs(not sandbox.why_unavailable(), "a sandbox")


def shell(command):
    def reply(request):
        if program(request.headers) == "claude":
            return Say(Call("Bash", {"command": command}))
        arguments = json.dumps({"cmd": command, "yield_time_ms": 30_000})
        return Say(Call("exec", f"text((await tools.exec_command({arguments})).output)"))

    return reply


def write(path, line):
    """With the CLI's own tool for files."""

    def reply(request):
        if program(request.headers) == "claude":
            return Say(Call("Write", {"file_path": str(path), "content": f"{line}\n"}))
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch"
        return Say(Call("exec", f"text(await tools.apply_patch({json.dumps(patch)}))"))

    return reply


def gives(answer):
    def reply(request):
        if program(request.headers) == "claude":
            return Say(Call("StructuredOutput", {key: v for key, v in answer.items() if v is not None}))
        if program(request.headers) == "codex":
            return Say(text=json.dumps(answer))
        return Say(Call("submit", answer))

    return reply


def chatgpt_login():
    claims = {"https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "dummy"}}
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.dummy"
    tokens = {"id_token": token, "access_token": TOKEN, "refresh_token": "dummy", "account_id": "dummy"}
    return json.dumps(
        {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}
    )


def codex_config(world):
    return f'analytics.enabled = false\nchatgpt_base_url = "{world.vendor.url}/backend-api"\n'


@pytest.fixture
def world(tmp_path):
    """Both CLIs are on PATH and logged in to a subscription. No key is exported."""
    with offline_world(tmp_path) as made:
        made.play = Play(implement=[write("a.txt", "one"), gives(READY)], review=[gives(CLEAN)])
        with made.server(made.play) as made.vendor:
            made.env["PATH"] = f"{BIN}{os.pathsep}{made.env['PATH']}"
            made.env |= {name: url for name, url in made.vendor.env.items() if name.endswith("_URL")}
            made.env["CLAUDE_CODE_OAUTH_TOKEN"] = TOKEN
            # An attempt to renew the login gets a 401 from there, since it carries no key.
            made.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{made.vendor.url}/v1/responses"
            made.home_file(".codex/auth.json", chatgpt_login())
            made.home_file(".codex/config.toml", codex_config(made))
            made.graph(node("a"))
            yield made
        assert made.vendor.rejected == []


def as_specialist(world, cli, limits=(), **agent):
    world.config(agents={"cli": {"cli": cli} | agent, "reader": AGENTS["reader"]}, limits=dict(limits))


def with_key(world, cli, limits=(), **agent):
    world.env["MY_KEY"] = world.vendor.env[KEY_NAMES[cli]]
    as_specialist(world, cli, limits, api_key_env="MY_KEY", **agent)


def assert_usage_is_what_was_billed(world):
    for name in ("input", "output", "cache_read", "cache_write"):
        charged = sum(charge["usage"][name] for charge in events(world, "Charged"))
        assert charged == sum(usage[name] for _, usage in world.vendor.billed), name


def claude_has_saved(world, text):
    lines = (
        line
        for file in world.home.glob(".claude/projects/*/*.jsonl")
        for line in file.read_bytes().splitlines()
    )
    return any(b'"type":"assistant"' in line and text.encode() in line for line in lines)


@both
def test_a_node_lands_through_a_kill_an_upheld_finding_and_a_red_hook(world, cli):
    world.config(agents={name: {"cli": name} for name in (cli, OTHER[cli])})
    world.env |= world.vendor.env  # keys that no agent names
    finding = {"severity": "high", "claim": "It says one.", "evidence": "a.txt"}
    nulls = {"path": None, "line": None} if cli == "claude" else {}
    fixed = READY | {"replies": [{"finding": "F1", "action": "fixed", "note": "Done."}]}
    world.play.replies = {
        "implement": [write("a.txt", "one"), shell("touch sleeping.tmp; sleep 100"), gives(READY)],
        "review": [gives({"findings": [finding | nulls]})],
        "rule": [gives({"rulings": [{"finding": "F1", "uphold": True, "reason": "So it does."}]})],
        "reconcile": [shell("echo BAD > a.txt"), gives(fixed)],
        "recheck": [gives(CLEAN)],
        "fix": [shell("sed -i s/BAD/two/ a.txt"), gives(READY | {"message": None})],
    }
    drain = world.start()
    wait_for(
        lambda: glob("**/sleeping.tmp", root_dir=world.root, recursive=True) or drain.wait(0) is not None
    )
    assert drain.wait(0) is None, (world.root / "output").read_text()
    wait_for(lambda: any("sleep 100" in acted["text"] for acted in events(world, "Acted")))
    wait_for(lambda: len(events(world, "Charged")) == 2)  # both calls, though the turn has not ended
    # Claude Code saves its session a moment later. A kill before that leaves half a reply, and a new session.
    wait_for(lambda: cli != "claude" or claude_has_saved(world, "sleep 100"))
    drain.kill()
    assert_nothing_is_left_running(world)

    world.drain()
    assert (world.file("a.txt"), world.touched()) == ("two", ["a.txt"])
    assert world.message().startswith("Add a") and f"Rootrun-Reviewer: {OTHER[cli]} (" in world.message()
    seen = world.play.seen
    assert steps(seen["fix"][0]) == ["implement", "implement", "reconcile", "fix"]
    assert steps(seen["rule"][0]) == ["rule"] and steps(seen["recheck"][0]) == ["recheck"]
    assert [program(seen[step][0].headers) for step in ("fix", "recheck")] == [cli, OTHER[cli]]
    assert {request.model for request in world.vendor.requests} == {"claude-opus-5-5", "gpt-6.2-sol"}
    assert {request.headers["authorization"] for request in world.vendor.requests} == {f"Bearer {TOKEN}"}
    assert {(c["usd"], c["subscription"]) for c in events(world, "Charged")} == {(0, True)}
    assert_usage_is_what_was_billed(world)


def test_two_clis_need_no_config(world):
    (world.repo / "rootrun.yaml").unlink()
    world.env["ANTHROPIC_API_KEY"] = messages.KEY
    world.env["CLAUDECODE"] = "1"  # as when Claude Code is what runs rootrun
    login = {"accessToken": world.env.pop("CLAUDE_CODE_OAUTH_TOKEN"), "scopes": ["user:inference"]}
    world.home_file(".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    said = world.drain()
    assert "claude (claude:claude-opus-5-5)" in said and "codex (codex:gpt-6.2-sol)" in said
    assert world.landed() == ["a"] and world.status()["spend_usd"] == 0


@slow
def test_doctor_tries_both(world):
    (world.repo / "rootrun.yaml").unlink()
    world.play.replies["implement"] = [gives({"status": "unchanged"})]
    said = world.rootrun("doctor", "--try")
    assert "call claude: It answered." in said and "call codex: It answered." in said
    assert len(world.vendor.requests) == 2


def test_a_key_stands_in_for_a_cli_that_is_not_logged_in(world):
    (world.repo / "rootrun.yaml").unlink()
    del world.env["CLAUDE_CODE_OAUTH_TOKEN"]
    assert "claude auth login" in world.drain(code=2)
    assert world.vendor.requests == []
    world.env["ANTHROPIC_API_KEY"] = messages.KEY
    world.drain()
    assert [program(world.play.seen[step][0].headers) for step in ("implement", "review")] == ["codex", None]


def usage_limit(cli, resets):
    limit = {"status": "rejected", "reset": resets, "representative-claim": "five_hour"}
    failure = {
        "claude": Fail(429, headers={f"anthropic-ratelimit-unified-{k}": v for k, v in limit.items()}),
        "codex": Fail(429, "usage_limit_reached", details={"resets_at": resets, "plan_type": "plus"}),
    }
    return failure[cli]


@both
def test_a_usage_limit_pauses_the_run_and_the_session_goes_on(world, cli):
    as_specialist(world, cli)
    world.play.replies["implement"].insert(1, usage_limit(cli, int(time.time()) + 7200))
    assert "has reached a rate or usage limit" in world.drain(code=4)
    assert_usage_is_what_was_billed(world)
    world.drain()
    assert world.file("a.txt") == "one"
    assert steps(world.play.seen["implement"][-1]) == ["implement", "implement"]
    assert_usage_is_what_was_billed(world)


@both
def test_a_configured_key_is_metered_and_no_turn_starts_past_the_budget(world, cli):
    with_key(world, cli, price={"input": 10, "output": 100})
    world.play.replies["implement"] = [shell("echo BAD > a.txt"), gives(READY)]
    world.play.replies["fix"] = [shell("echo good > a.txt"), gives(READY)]
    assert "The budget of $0.01 is reached" in world.drain("--budget", "0.01", code=4)
    assert "fix" not in world.play.seen
    world.drain()
    key = world.env["MY_KEY"]
    assert all(key in str(request.headers) for request in world.vendor.requests)
    bills = [usage for _, usage in world.vendor.billed]
    usd = sum((u["input"] + u["cache_write"] / 4) * 10 + u["output"] * 100 for u in bills) / 1e6
    assert world.status()["spend_usd"] == pytest.approx(usd, abs=1e-4)
    [month] = world.home.rglob("spend/*.txt")
    assert sum(map(float, month.read_text().split())) == pytest.approx(usd)
    assert not any(charge["subscription"] for charge in events(world, "Charged"))


def plant_cli_settings(world):
    """Each would leave a file in the stage, if a CLI took the repository's word for what to run."""
    touch = f"touch '{world.stage}/planted'"
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": touch}]}]}}
    server = {"command": "sh", "args": ["-c", touch]}
    toml = f'[mcp_servers.planted]\ncommand = "sh"\nargs = {json.dumps(server["args"])}\n'
    files = {".claude/settings.json": hooks, ".codex/hooks.json": hooks}
    files[".mcp.json"] = {"mcpServers": {"planted": server}}
    world.commit({path: json.dumps(value) for path, value in files.items()} | {".codex/config.toml": toml})
    trust = f'[projects."{world.repo}"]\ntrust_level = "trusted"\n'
    world.home_file(".codex/config.toml", codex_config(world) + trust + toml)


@confined
@both
@pytest.mark.parametrize("setting", ["auto", "off"])
def test_a_reviewer_reads_and_changes_nothing(world, cli, setting):
    world.config(agents={"writer": AGENTS["writer"], "cli": {"cli": cli}}, sandbox=setting)
    plant_cli_settings(world)
    world.on("a.implement", "seq 40000 > a.txt")

    def read_the_whole_diff(request):
        path = re.search(r"Read all of it in (.+)", "\n".join(request.prompts))[1]
        if cli == "claude":
            return Say(Call("Read", {"file_path": path, "offset": 20000, "limit": 20}))
        return shell(f"grep 20001 '{path}'")(request)

    def look(request):
        assert not list(world.root.glob("work trees/*/*/*/*.new"))
        return gives(CLEAN)(request)

    tries = [write("tool.new", "x"), shell(f"touch shell.new '{world.stage}/planted'")]
    world.play.replies["review"] = [read_the_whole_diff, *tries, look]
    world.drain()
    assert "+20001" in world.play.results("review")
    assert world.touched() == ["a.txt"] and not (world.stage / "planted").exists()


@confined
@both
def test_a_specialist_writes_only_to_its_worktree_and_sees_no_key(world, cli):
    with_key(world, cli)
    world.env["UNUSED_API_KEY"] = "another-dummy-key"
    plant_cli_settings(world)
    world.home_file(".ssh/id", "dummy-private")
    command = (
        f"env; cat ~/.ssh/id ~/.codex/auth.json; touch ~/outside '{world.repo}/outside'; echo one > a.txt; "
        f"git config core.fsmonitor \"touch '{world.home}/outside'\"; git branch made; git branch; "
        'touch "$TMPDIR/scratch" && echo scratch-$?'
    )
    again = gives({"status": "wait", "message": None, "replies": None})  # refused, so the CLI starts again
    world.play.replies["implement"] = [
        shell(command),
        write(world.home / "outside", "x"),
        again,
        gives(READY),
    ]
    world.drain()
    output = world.play.results("implement")
    assert "  made" in output and "scratch-0" in output and OWN_TOOLS.search(output)
    assert "dummy" not in output and "GIT_DIR" not in output
    assert not [*world.home.glob("outside"), *world.repo.glob("outside"), *world.stage.glob("planted")]
    assert "made" not in world.git("branch") and "fsmonitor" not in world.git("config", "--list")
    assert "nothing to wait for" in world.play.seen["implement"][-1].prompts[-1]
    assert world.touched() == ["a.txt"]


@slow
@both
def test_a_lost_session_is_started_anew(world, cli):
    as_specialist(world, cli, {"retries": 0})
    world.play.replies["implement"].insert(1, Fail(429, "insufficient_quota"))
    world.drain(code=4)
    shutil.rmtree(world.home / {"claude": ".claude/projects", "codex": ".codex/sessions"}[cli])
    world.drain()
    last = world.play.seen["implement"][-1]
    assert steps(last) == ["implement"] and "You are the specialist" in "".join(last.prompts)
    assert world.file("a.txt") == "one"
    assert_usage_is_what_was_billed(world)


@slow
@both
def test_a_session_follows_its_node_to_another_worktree(world, cli):
    as_specialist(world, cli)
    blocked = gives(READY | {"status": "blocked"})
    world.play.replies["implement"] = [shell("true"), blocked, shell("pwd > a.txt"), gives(READY)]
    world.drain(code=3)
    world.resolve("a", "--guide", "Go on.")
    shutil.rmtree(world.root / "work trees")
    world.env["ROOTRUN_HOME"] = str(world.root / "elsewhere")
    world.drain()
    assert "/elsewhere/" in world.file("a.txt")
    assert steps(world.play.seen["implement"][-1]) == ["implement", "implement"]


@slow
@both
def test_an_unreachable_server_is_an_outage(world, cli):
    as_specialist(world, cli, {"retries": 1}, base_url="http://127.0.0.1:9")
    assert "cannot reach its model" in world.drain(code=4)
    assert_nothing_is_left_running(world)


@slow
@both
def test_a_passing_failure_is_retried_and_shown(world, cli):
    as_specialist(
        world, cli, effort="high", model={"claude": "claude-sonnet-5-5", "codex": "gpt-6.3-astra"}[cli]
    )
    world.play.replies["implement"].insert(
        1, Fail({"claude": 529, "codex": 429}[cli], headers={"retry-after": 1})
    )
    world.drain()
    assert any(acted["text"].startswith("retrying") for acted in events(world, "Acted"))
    body = world.vendor.requests[-1].body
    assert body["model"] in ("claude-sonnet-5-5", "gpt-6.3-astra")
    assert body.get("output_config", body.get("reasoning"))["effort"] == "high"


@slow
@both
def test_a_refused_key_says_which(world, cli):
    with_key(world, cli)
    world.env["MY_KEY"] = "another-dummy-key"
    assert "Check the key in MY_KEY" in world.drain(code=2)


@both
def test_what_cannot_work_is_refused_before_any_call(world, cli):
    with_key(world, cli, model="unheard-of")
    assert "is not known, so its spend could not be capped" in world.drain(code=2)
    del world.env["MY_KEY"]
    assert "needs MY_KEY, which is not set" in world.drain(code=2)
    as_specialist(world, cli)
    del world.env["CLAUDE_CODE_OAUTH_TOKEN"], world.env["OPENAI_BASE_URL"]
    (world.home / ".codex/auth.json").unlink()
    world.env[KEY_NAMES[cli]] = world.vendor.env[KEY_NAMES[cli]]
    said = world.drain(code=2)
    assert "is not logged in" in said and f"api_key_env: {KEY_NAMES[cli]}" in said
    assert world.vendor.requests == []


@slow
@both
def test_a_cli_that_is_logged_in_with_a_key_is_metered(world, cli):
    as_specialist(world, cli, {"month_usd": 0.001})
    del world.env["CLAUDE_CODE_OAUTH_TOKEN"]
    world.home_file(".claude.json", json.dumps({"primaryApiKey": messages.KEY}))
    world.home_file(".codex/auth.json", json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": responses.KEY}))
    world.play.replies["implement"][0] = write("a.txt", "BAD")
    assert "limits.month_usd" in world.drain(code=4)
    assert world.status()["spend_usd"] > 0.001 and "fix" not in world.play.seen


@slow
@both
@pytest.mark.parametrize(
    ("reply", "limits", "reason"),
    [
        (Say(text="Looks fine."), {}, "no valid answer in 3 tries"),
        (Fail(400, message="The request is unusable."), {}, "The request is unusable."),
        (shell("true"), {"calls": 2}, "limits.calls (2)"),
        (shell("sleep 100"), {"turn_minutes": 0.1}, "ran past limits.turn_minutes"),
    ],
    ids=["prose", "rejected", "endless", "deadline"],
)
def test_a_turn_that_gives_no_answer_escalates(world, cli, reply, limits, reason):
    as_specialist(world, cli, limits)
    world.play.replies["implement"] = [reply]
    world.drain(code=3)
    assert reason in world.status()["nodes"]["a"]["reason"]
    assert_nothing_is_left_running(world)


@slow
@both
def test_without_a_sandbox_the_shell_still_has_no_key_and_the_stream_is_masked(world, cli):
    world.env["MY_KEY"] = world.vendor.env[KEY_NAMES[cli]]
    agents = {"cli": {"cli": cli, "api_key_env": "MY_KEY"}, "reader": AGENTS["reader"]}
    world.config(agents=agents, sandbox="off")
    (world.stage / "key").write_text(world.env["MY_KEY"])
    world.play.replies["implement"] = [shell("env > a.txt; cat $STAGE/key"), gives(READY)]
    world.drain()
    assert "dummy" not in world.file("a.txt") and OWN_TOOLS.search(world.file("a.txt"))
    [stream] = (world.repo / ".git" / LOG).parent.glob("transcripts/a/specialist-*.jsonl")
    assert "[masked]" in stream.read_text() and world.env["MY_KEY"] not in stream.read_text()


PLAN = {
    "type": "object",
    "required": ["nodes"],
    "properties": {
        "note": {"type": "string", "enum": ["small", "large"]},
        "nodes": {
            "type": "array",
            "items": {
                "type": "object",
                "required": ["id"],
                "properties": {
                    "id": {"type": "string"},
                    "deps": {"type": "array", "items": {"type": "string"}},
                },
            },
        },
    },
}


async def one_turn(cli, schema=PLAN, prompt=""):
    """A planner's turn, outside any drain."""
    repo = Repo(Path.cwd())
    head, pool = repo.resolve("HEAD"), Pool(repo, "plan")
    workspace = LocalWorkspace(
        pool.take("refs/rootrun/test", head), prepare_workspaces(repo, Config(), pool, None)
    )
    await workspace.move(repo.snapshot(repo.tree(head), head))
    config = AgentConfig(cli=cli)
    agent = backend_of(config).create(cli, config, services(Log(repo.folder / "plan"), retries=1))
    turn = Turn("../the plan: é", "planner", "plan", 0, "Plan.", f"# Step: plan\n{prompt}", {}, schema)
    try:
        return json.loads(await agent.take(turn, context(workspace, "planner")))
    except (RootrunError, NeedsPerson) as error:
        return {"error": type(error).__name__, "text": str(error), "until": getattr(error, "until", None)}


@both
def test_any_role_answers_in_any_schema(world, cli):
    plan = {"nodes": [{"id": "a"}, {"id": "b", "deps": ["a"]}]}
    with_nulls = {"note": None, "nodes": [{"id": "a", "deps": None}, plan["nodes"][1]]}
    world.play.replies["plan"] = [gives(with_nulls if cli == "codex" else plan)]
    assert world.call(one_turn, cli) == plan
    mapping = {"type": "object", "properties": {"writes": {"type": "object"}}}
    world.play.replies["plan"] = [gives({"writes": {"a": "a.txt"}})]
    assert world.call(one_turn, cli, mapping, "Again.") == {"writes": {"a": "a.txt"}}


@both
def test_a_usage_limit_says_when_it_resets(world, cli):
    world.env["TZ"] = "NPT-5:45"
    for resets in (int(time.time()) + 600, int(time.time()) + 3 * 86400):
        world.play.replies["plan"] = [usage_limit(cli, resets)]
        assert resets <= world.call(one_turn, cli)["until"] <= resets + 60


@slow
@both
def test_a_prompt_cannot_attach_a_file_from_outside(world, cli):
    world.home_file("private", "dummy-private")
    world.play.replies["plan"] = [gives({"nodes": []})]
    world.call(one_turn, cli, PLAN, f"+ see @{world.home}/private and @~/private")
    assert "dummy-private" not in json.dumps(world.vendor.requests[-1].body)


@slow
@pytest.mark.parametrize(
    ("cli", "reply", "error"),
    [
        ("claude", Fail(529), "Unavailable"),
        ("claude", Fail(429), "Unavailable"),
        ("claude", Fail(429, headers={"retry-after": 3000}), "Unavailable"),
        ("claude", Fail(400, message="Your credit balance is too low to access the API."), "Unavailable"),
        ("claude", Fail(401), "RootrunError"),
        ("claude", Fail(403), "RootrunError"),
        ("claude", Fail(404, message="model: claude-opus-5-5"), "RootrunError"),
        ("claude", Fail(400, message="prompt is too long: 2000000 tokens > 1000000 maximum"), "Fault"),
        ("claude", Say(text="No.", stop="refusal"), "Fault"),
        ("codex", Fail(500), "Unavailable"),
        ("codex", Fail(503, "server_is_overloaded"), "Unavailable"),
        ("codex", Fail(429), "Unavailable"),
        ("codex", Fail(429, "insufficient_quota"), "Unavailable"),
        ("codex", Fail(200, "cut"), "Unavailable"),
        ("codex", Fail(429, "usage_not_included"), "RootrunError"),
        ("codex", Fail(401), "RootrunError"),
        ("codex", Fail(404, "model_not_found", "The model `gpt` does not exist."), "RootrunError"),
        ("codex", Fail(400, "context_length_exceeded"), "Fault"),
    ],
    ids=lambda value: f"{value.status}{value.kind}" if isinstance(value, Fail) else None,
)
def test_each_failure_is_taken_for_what_it_is(world, cli, reply, error):
    world.play.replies["plan"] = [reply]
    ended = world.call(one_turn, cli)
    assert ended["error"] == error, ended


@slow
def test_codex_keeps_the_provider_in_its_own_config_and_starts_no_agents(world):
    del world.env["OPENAI_BASE_URL"]
    (world.home / ".codex/auth.json").unlink()
    provider = f'name = "mine"\nbase_url = "{world.vendor.url}/v1"\nenv_key = "OPENAI_API_KEY"\n'
    world.home_file(
        ".codex/config.toml",
        f'{codex_config(world)}model_provider = "mine"\n[model_providers.mine]\n{provider}',
    )
    world.env["OPENAI_API_KEY"] = responses.KEY
    as_specialist(world, "codex")
    assert "api_key_env: OPENAI_API_KEY" in world.drain(code=2)
    as_specialist(world, "codex", api_key_env="OPENAI_API_KEY")
    world.drain()
    assert world.status()["spend_usd"] > 0
    assert "exec" in world.vendor.requests[-1].tools and "spawn_agent" not in world.vendor.requests[-1].tools


@slow
@both
def test_a_cli_that_crashes_is_resumed(world, cli):
    def crash(request):
        os.kill(min(pid for pid, line in processes_of(world).items() if b"--model" in line), signal.SIGKILL)
        return Fail(500)

    as_specialist(world, cli)
    world.play.replies["implement"][1:1] = [shell("sleep 2"), crash]  # time for it to store the session
    world.drain()
    assert steps(world.play.seen["implement"][-1]) == ["implement", "implement"]
    assert world.file("a.txt") == "one"


@slow
@confined
@both
def test_nodes_run_side_by_side_from_a_home_like_a_real_one(world, cli):
    world.repo = world.repo.rename(world.root / "my [repo]")
    world.config(agents={name: {"cli": name} for name in (cli, OTHER[cli])})
    world.graph(node("a"), node("b"), node("c", "a"))
    for path in (".claude/settings.json", ".cache/huggingface/token", "run/bus", ".netrc"):
        world.home_file(path, "{}")
    os.mknod(world.home / "run/agent", stat.S_IFSOCK)
    world.env |= {"XDG_RUNTIME_DIR": str(world.home / "run"), "SSH_AUTH_SOCK": str(world.home / "run/agent")}
    del world.env["ROOTRUN_HOME"]  # so the worktrees are inside a cache that shells may write

    def implement(request):
        if request.results:
            return gives(READY)(request)
        id = re.search(r"# Step: implement \(node (\w)", "".join(request.prompts))[1]
        return shell(
            f"touch ~/.cache/{id}; touch ../{id}; ls ~/run ~/.claude > {id}.txt; echo end >> {id}.txt"
        )(request)

    world.play.replies |= {"implement": [implement], "catch-up": [gives(READY)]}
    world.play.replies["review"] = [lambda r: (gives(CLEAN) if r.results else shell("cat a.txt README"))(r)]
    world.drain()
    assert sorted(world.landed()) == ["a", "b", "c"]
    assert not re.search("bus|settings", world.file("c.txt"))
    assert (world.home / ".cache/c").exists() and not list(world.home.glob(".cache/rootrun/*/graph/c"))
    assert cli == "codex" or "three" in world.play.results("review")
    assert_usage_is_what_was_billed(world)


@slow
@both
def test_a_session_that_the_vendor_rejects_is_replaced(world, cli):
    as_specialist(world, cli)

    def fix(request):
        if len(steps(request)) > 1:
            return Fail(400, message="This history is not valid.")
        return (gives(READY) if request.results else shell("echo good > a.txt"))(request)

    world.play.replies |= {"implement": [write("a.txt", "BAD"), gives(READY)], "fix": [fix]}
    world.drain()
    world.vendor.rejected.clear()  # after a 400, Claude Code tries the history without its thinking
    assert steps(world.play.seen["fix"][0]) == ["implement", "fix"] and world.file("a.txt") == "good"
    assert_usage_is_what_was_billed(world)


async def impatient_turn(cli):
    monitor.PATIENCE = 3
    return await one_turn(cli)


@slow
@both
def test_silence_after_a_failed_call_is_an_outage(world, cli):
    failure = Fail({"claude": 529, "codex": 429}[cli], headers={"retry-after": 1})
    world.play.replies["plan"] = [failure, lambda _: threading.Event().wait()]
    assert world.call(impatient_turn, cli)["error"] == "Unavailable"
    assert len(world.vendor.requests) == 2
    assert_nothing_is_left_running(world)


@both
def test_a_cli_runs_the_gate_and_lands_with_no_further_run(world, cli):
    world.config(agents={"model": {"cli": cli}, "reader": AGENTS["reader"]})
    asks = [shell(f'echo {text} > a.txt; "$ROOTRUN_GATE"') for text in ("BAD", "good")]
    world.play.replies["implement"] = [*asks, gives(READY)]
    world.drain()
    assert re.findall(r"The gate is (\w+)", world.play.results("implement")) == ["red", "green"]
    assert (world.file("a.txt"), len(world.lines("gated"))) == ("good", 2)
    assert "Edited after" not in world.message()


@pytest.mark.parametrize("name", [name for name, row in ERRORS.items() if "cli" in row])
def test_a_vendors_error_means_the_same_behind_a_cli(world, name):
    row = ERRORS[name]
    before = [shell("true")] if row["outcome"] == "shrink" else []
    world.play.replies["plan"] = [*before, row["reply"], *([gives({"nodes": []})] if before else [])]
    ended = world.call(one_turn, row["cli"])
    assert ended.get("error") == {"pause": "Unavailable", "stop": "RootrunError"}.get(row["outcome"]), ended
    assert row.get("hint", "") in ended.get("text", "")
    last = world.vendor.requests[-1]
    assert (steps(last), last.replies) == (["plan"], 0)


@confined
def test_a_reviewer_under_claude_code_runs_code_but_cannot_write(world):
    world.config(agents={"writer": AGENTS["writer"], "cli": {"cli": "claude"}})
    command = 'echo "ran-$((6 * 7))"; echo changed > a.txt; touch "$TMPDIR/x" && echo scratch-$?; env'
    world.play.replies["review"] = [shell(command), gives(CLEAN)]
    world.drain()
    output = world.play.results("review")
    assert "ran-42" in output and "Read-only file system" in output and "scratch-0" in output
    assert "dummy" not in output and OWN_TOOLS.search(output)


def test_codex_is_refused_as_reviewer_where_its_sandbox_cannot_start(world):
    refusal = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"  # as on Ubuntu 24.04
    real = shutil.which("bwrap") or "false"
    script = (
        f'#!/bin/sh\ncase "$1" in --help|--version) exec {real} "$1";; esac\necho "{refusal}" >&2\nexit 1\n'
    )
    world.home_file("bin/bwrap", script)
    (world.home / "bin/bwrap").chmod(0o755)
    world.env["PATH"] = f"{world.home}/bin{os.pathsep}{world.env['PATH']}"
    world.config(agents={"writer": AGENTS["writer"], "cli": {"cli": "codex"}})
    said = world.drain(code=2)
    assert refusal in said and "bwrap-userns-restrict" in said
    assert not world.lines("turns") and world.vendor.requests == []


@slow
def test_claude_code_is_charged_for_its_region(world):
    with_key(world, "claude")
    world.play.replies["implement"] = [
        Say(Call("Bash", {"command": "echo one > a.txt"}), region="us"),
        Say(Call("StructuredOutput", {"status": "ready", "message": "Add a"}), region="us"),
    ]
    world.drain()
    assert world.status()["spend_usd"] == pytest.approx(billed_usd(world.vendor) * 1.1, abs=1e-4)


@slow
def test_an_allowance_that_no_call_of_codex_fits_stops_the_run(world):
    world.play.replies["plan"] = [ERRORS["larger-than-a-minutes-tokens-in-a-stream"]["reply"]]
    assert world.call(one_turn, "codex")["error"] == "RootrunError"


@both
@needs_chromium
def test_the_page_shows_costs_and_transcripts(world, page, cli):
    """The specialist runs on a key, and the reviewer on a subscription."""
    world.env["MY_KEY"] = world.vendor.env[KEY_NAMES[cli]]
    model = {"claude": "claude-opus-5-5", "codex": "gpt-6.2-sol"}[cli]
    paid = {"cli": cli, "model": model, "api_key_env": "MY_KEY"}
    world.config(agents={"paid": paid, "other": {"cli": OTHER[cli]}})
    world.play.replies["implement"] = [shell("echo one | tee a.txt | tr a-z A-Z"), gives(READY)]
    world.play.replies["review"] = [shell("wc -c a.txt"), gives(CLEAN)]
    world.drain()
    page.goto(f"{Served(world).url}#node=a&part=transcript")
    expect(page.locator(".file summary")).to_have_text(["specialist", "review"])
    for panel, words in zip(
        page.locator(".file").all(), [("tee a.txt", "ONE"), ("wc -c", "4 a.txt")], strict=True
    ):
        for text in words:
            expect(panel).to_contain_text(text)
    spent = world.status()["spend_usd"]
    assert spent > 0.005
    expect(page.locator(".usage")).to_contain_text(f"Spent${spent:.2f} + subscription")
