"""demo, init and the terminal."""

import os
import pty
import re
import subprocess
import sys

import pytest

from rootrun import __version__
from rootrun.config import Config, load_config
from tests.support.world import node


def test_the_demo_shows_what_it_promises(world):
    output = world.rootrun("demo", str(world.root / "demo"))
    for words in ("scripted", "implement, early", "F1 upheld", "the hook failed", "4 of 4 landed"):
        assert words in output
    world.repo = world.root / "demo"
    commits = world.git("rev-list", "main..rootrun/search").split()
    assert len(commits) == 4
    assert "Foreman upheld" in world.rootrun("show", "search.yaml", "index")
    for commit in commits:
        world.git("checkout", "-q", commit)
        subprocess.run(
            [".git/hooks/pre-commit"], cwd=world.repo, env=world.env, check=True, capture_output=True
        )


@pytest.mark.slow
def test_init_leads_to_a_gate_that_a_drain_uses(world):
    for path in ("rootrun.yaml", ".git/hooks/pre-commit"):
        (world.repo / path).unlink()
    assert "would check none of the files" in world.rootrun("init")
    assert "would check none of the files" in world.rootrun("init", "--gate", code=2)
    world.commit({"calc.py": ""})
    assert "Here it would run: mypy, pytest, ruff." in world.rootrun("init")
    assert "rootrun init --gate" in world.rootrun("init")
    assert not (world.repo / ".pre-commit-config.yaml").exists()
    config = world.repo / "rootrun.yaml"
    assert load_config(config) == Config()
    config.write_text(re.sub(r"(?m)^# (?=\w+:|  )", "", config.read_text()))
    assert load_config(config).roles.reviewer == ("gpt",)

    world.config()
    world.commit(
        {"calc.py": "N = 1\n", "test_calc.py": "import calc\n\n\ndef test_n():\n    assert calc.N\n"}
    )
    assert "left as it is" in world.rootrun("init", "--gate")
    world.git("add", "--all")
    world.git("commit", "-qm", "Add a gate")
    world.graph(node("a", writes="calc.py"))
    world.on("a.implement", "echo 'N = 0' > calc.py")
    world.on("a.fix", "echo 'N = 2' > calc.py")
    world.drain()
    assert "test_n" in world.request("a.fix")["gate_output"]


def test_a_terminal_gets_a_live_table(world):
    world.graph(node("a"), node("b", writes="a.txt"))
    world.on("a.implement", "await 'test -e \"$STAGE/go\"'", "echo a > a.txt")
    world.on("b.implement", "echo b > a.txt")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "rootrun", "drain", "graph.yaml"]
    env = world.env | {"TERM": "xterm", "NO_COLOR": "1", "COLUMNS": "100"}
    world.started.append(subprocess.Popen(command, cwd=world.repo, env=env, stdout=theirs, stderr=theirs))
    os.close(theirs)
    screen = b""
    while not re.search(
        rb"a +active +implement +0:\d\d.*\nb +pending +waits for a: both write a.txt", screen
    ):
        screen = re.sub(rb"\x1b\[[\d;]*m", b"", screen + os.read(ours, 4096))
    (world.stage / "go").touch()
    while b"git merge" not in screen:
        screen += os.read(ours, 4096)
    assert world.started[0].wait(60) == 0
    os.close(ours)


def test_version_and_errors_outside_a_run(world):
    assert world.rootrun("--version") == f"rootrun {__version__}\n"
    assert "Cannot read nope.yaml" in world.rootrun("check", "nope.yaml", code=2)
    assert "inside a git checkout" in world.rootrun("status", "graph.yaml", code=2, cwd=world.stage)
    world.graph(node("docs", "shema"), node("schema"))
    assert world.drain(code=2) == (
        "graph.yaml:1: Node 'docs' depends on unknown node 'shema'.\n  Hint: Did you mean 'schema'?\n"
    )


def test_doctor_passes_a_sound_repository_and_leaves_nothing_behind(world):
    output = world.rootrun("doctor")
    names = [
        "git",
        "sandbox",
        "families",
        "agent writer",
        "agent reader",
        "signing",
        "setup",
        "imports",
        "gate",
        "worktree",
    ]
    assert re.findall(r"(?m)^(?:ok|warn) +([\w ]+):", output) == names
    assert len(world.git("worktree", "list").splitlines()) == 1
    assert len(world.lines("gated")) == 1


def test_doctor_gives_a_remedy_for_each_failure(world):
    world.commit({"old.txt": "BAD\n"})
    world.git("config", "commit.gpgsign", "true")
    world.git("config", "gpg.program", "false")
    world.config(agents={"gpt": {"model": "openai:gpt-6.2-sol"}, "oss": {"model": "ollama:gpt-x:cloud"}})
    output = world.rootrun("doctor", code=2)
    assert re.findall(r"(?m)^fail +([\w ]+):", output) == [
        "families",
        "agent gpt",
        "agent oss",
        "signing",
        "gate",
    ]
    assert all("Hint: " in part for part in output.split("\nfail")[1:])
    world.config(setup="no-such-tool")
    assert "fail  setup" in world.rootrun("doctor", code=2)


def test_a_reader_that_goes_away_does_not_stop_the_drain(world):
    world.graph(node("a"))
    world.sh('(rootrun drain graph.yaml; echo $? > "$STAGE/code") | true')
    assert (world.lines("code"), world.landed()) == (["0"], ["a"])


def test_easy_mistakes_are_named(world):
    world.graph(node("a"))
    world.git("branch", "rootrun")
    assert "git branch -m rootrun" in world.drain(code=2)
    world.write(
        {"graph.yaml": "nodes:\n- id: a\n  intent: Fix issue #12 first\n  acceptance: A # ok\n  writes: a\n"}
    )
    assert (
        world.drain(code=2)
        == "graph.yaml:3: YAML treats ' #' as the start of a comment.\n  Hint: Put quotes around the text.\n"
    )
