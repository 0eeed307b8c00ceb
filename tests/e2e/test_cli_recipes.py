"""Recipes that run other CLIs as command agents: the manual's, as it is printed there, and earlier ones."""

import json
import os
import re
import shutil

import pytest
from ruamel.yaml import YAML

from tests.support.clis import BIN
from tests.support.loopback import Call, Say, gemini
from tests.support.offline import offline_world
from tests.support.scripts import step
from tests.support.world import AGENTS, ROOT, SUPPORT, finds, node, rules

MANUAL = ROOT / "docs/agents.md"
ANSWERS = {
    "implement": {"status": "ready", "message": "Add a"},
    "reconcile": {
        "status": "ready",
        "replies": [{"finding": "F1", "action": "rebutted", "note": "It is so."}],
    },
    "review": {"findings": [{"severity": "low", "claim": "It is terse.", "evidence": "a.txt"}]},
    "rule": {"rulings": [{"finding": "F1", "uphold": True, "reason": "Say more."}]},
    "recheck": {"findings": []},
}
WRITES = {
    "gemini": Call("write_file", {"file_path": "a.txt", "content": "one\n"}),
    "opencode": Call("write", {"filePath": "a.txt", "content": "one\n"}),
}
AIDER_EDIT = "a.txt\n```\n<<<<<<< SEARCH\n=======\none\n>>>>>>> REPLACE\n```\n"

pytestmark = [
    pytest.mark.skipif(not os.environ.get("ROOTRUN_TEST_CLIS"), reason="set ROOTRUN_TEST_CLIS=1"),
    pytest.mark.parametrize("cli", ["gemini", "aider", "opencode"]),
]


def recipe(cli):
    blocks = re.findall(r"(?s)```yaml\n(.*?)```", MANUAL.read_text())
    released = SUPPORT / "released_recipes.yaml"
    return YAML(typ="safe").load(blocks[-1] if cli == "aider" else released)["agents"][cli]


def point_at(world, url):
    world.env |= {
        "PATH": f"{BIN}{os.pathsep}{world.env['PATH']}",
        "GEMINI_API_KEY": gemini.KEY,
        "GOOGLE_GEMINI_BASE_URL": url,
        "DEEPSEEK_API_KEY": "dummy-deepseek-key",
        "DEEPSEEK_API_BASE": f"{url}/v1",
        "AIDER_ANALYTICS": "false",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
    }
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
    }
    world.home_file(".gemini/settings.json", json.dumps(settings))
    provider = {"deepseek": {"options": {"baseURL": f"{url}/v1"}}}
    world.home_file(".config/opencode/opencode.json", json.dumps({"provider": provider}))


@pytest.fixture
def world(tmp_path, cli):
    if not (shutil.which(cli) or (BIN / cli).exists()):
        pytest.skip(f"needs {cli} on PATH")

    def script(request):
        writing = step(request) == "implement"
        if writing and cli in WRITES and not request.results:
            return Say(WRITES[cli])
        edit = AIDER_EDIT if writing and cli == "aider" else ""
        return Say(text=f"{edit}Here is my answer.\n```json\n{json.dumps(ANSWERS[step(request)])}\n```")

    with offline_world(tmp_path) as made, made.server(script) as server:
        point_at(made, server.url)
        made.graph(node("a"))
        yield made
        assert server.rejected == []


def test_as_specialist(world, cli):
    agents = {cli: recipe(cli), "reader": AGENTS["reader"]}
    world.config(agents=agents, roles={"foreman": "reader"})
    world.on("a.review", finds("It is terse."))
    world.on("a.rule", rules(F1=True))
    world.drain()
    assert (world.file("a.txt"), world.touched()) == ("one", ["a.txt"])
    assert world.message().startswith("Add a")
    assert world.request("a.recheck")["replies"] == ANSWERS["reconcile"]["replies"]


def test_as_reviewer_and_foreman(world, cli):
    world.config(agents={"writer": AGENTS["writer"], cli: recipe(cli)}, roles={"foreman": cli})
    world.drain()
    [finding] = world.request("a.reconcile")["findings"]
    assert (finding["claim"], finding["ruling"]) == ("It is terse.", "Say more.")
    assert world.touched() == ["a.txt"]
