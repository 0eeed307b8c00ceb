"""Gates that are not where a default install puts them, and passes that prove nothing."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.world import SUPPORT, needs, node, rules, tool

NPM_PROGRAMS = SUPPORT / "npm/node_modules/.bin"
CHECK = {"id": "check", "name": "check", "entry": "sh -c '! grep BAD \"$@\"' --", "language": "system"}
LEFTHOOK = "pre-commit:\n  commands:\n    lint: {run: '! grep BAD {staged_files}', %s}\n"

_lists_hooks = (
    "hook list" in subprocess.run([tool("git"), "hook", "-h"], capture_output=True, text=True).stdout
)
new_git = pytest.mark.skipif(not _lists_hooks, reason="needs git 2.54")


def pre_commit_config(**more):
    return json.dumps({"repos": [{"repo": "local", "hooks": [CHECK | {"files": "txt$"} | more]}]})


@pytest.fixture(autouse=True)
def a_bad_change_and_no_hook(world):
    (world.repo / ".git/hooks/pre-commit").unlink()
    world.env["PATH"] += f"{os.pathsep}{NPM_PROGRAMS}"
    world.graph(node("a"))
    world.on("a.implement", "echo BAD > a.txt")
    world.on("a.fix", "echo good > a.txt")


def assert_gates_as_for_a_person(world, gate_file):
    assert not world.succeeds("echo BAD > own.txt && git add own.txt && git commit -qm own")
    world.git("rm", "-qf", "own.txt")
    assert "The hook passed, but" not in world.drain()
    assert world.file("a.txt") == "good"
    world.graph(node("a"), node("b", writes="**"))
    world.on("b.implement", f"echo >> '{gate_file}'; git add -f '{gate_file}'; echo b > b.txt")
    world.on("b.rule", rules(F1=False, F2=False))
    world.rootrun("drain", "graph.yaml", *world.where, code=3 if world.git("ls-files", gate_file) else 0)
    assert gate_file not in world.touched()


def config_hook(world, event, command, name="mine"):
    world.git("config", "--add", f"hook.{name}.event", event)
    world.git("config", f"hook.{name}.command", command)


@needs(NPM_PROGRAMS.exists(), "tests/support/npm installed")
@pytest.mark.parametrize("folder", ["frontend/.husky", ".config/hooks"])
def test_husky_in_another_folder(world, folder):
    world.commit({f"{folder}/pre-commit": "! git grep BAD -- '*.txt'\n"})
    world.sh(f"husky {folder}")
    assert_gates_as_for_a_person(world, f"{folder}/pre-commit")


@pytest.mark.parametrize("manager", ["pre-commit", "prek"])
@pytest.mark.parametrize("path", [".config/checks.yaml", "my checks.yaml"])
def test_a_config_in_another_place(world, manager, path):
    world.commit({path: pre_commit_config()})
    world.sh(f"{manager} install -c '{path}'")
    assert_gates_as_for_a_person(world, path)


def test_a_personal_config_that_git_ignores(world):
    world.write({".pre-commit-config.yaml": pre_commit_config(), ".git/info/exclude": ".pre-commit-*\n"})
    world.sh("pre-commit install")
    assert_gates_as_for_a_person(world, ".pre-commit-config.yaml")


@pytest.mark.parametrize("ignored", ["lefthook-local.yml", ""])
def test_lefthooks_local_file(world, ignored):
    world.commit({"lefthook.yml": LEFTHOOK % "skip: true"})
    world.write({"lefthook-local.yml": LEFTHOOK % "skip: false", ".git/info/exclude": ignored})
    world.sh("lefthook install")
    assert_gates_as_for_a_person(world, "lefthook-local.yml")


def test_a_file_that_lefthook_extends(world):
    world.commit(
        {"lefthook.yml": "extends:\n  - ci/checks.yml\n", "ci/checks.yml": LEFTHOOK % "glob: '*.txt'"}
    )
    world.sh("lefthook install")
    assert_gates_as_for_a_person(world, "ci/checks.yml")


@new_git
def test_a_hook_in_gits_config(world):
    world.use("git")
    world.commit({"check": '#!/bin/sh\n[ -n "$SKIP" ] || ! git grep BAD -- "*.txt"\n'})
    config_hook(world, "pre-commit", "./check")
    assert "That is the gate" in world.rootrun("init")
    assert_gates_as_for_a_person(world, "check")


@new_git
def test_hooks_in_gits_config_follow_the_rules_of_other_hooks(world):
    world.use("git")
    world.hook('echo file >> "$STAGE/ran"')
    config_hook(world, "pre-commit", 'echo "first$SKIP" >> "$STAGE/ran"; ! git grep BAD')
    config_hook(world, "pre-commit", "false", name="off")
    world.git("config", "hook.off.enabled", "false")
    config_hook(world, "commit-msg", "git interpret-trailers --in-place --trailer Ticket=7", name="ticket")
    for event in ("post-index-change", "post-commit", "reference-transaction"):
        config_hook(world, event, 'pwd >> "$STAGE/others"; :', name="any other")
    world.env["SKIP"] = " skipped"
    world.drain()
    assert (world.file("a.txt"), world.lines("ran")[-2:]) == ("good", ["first", "file"])
    assert "Ticket: 7" in world.trailers()
    assert world.lines("others") == []


def test_checks_that_are_skipped_on_the_runs_branch_are_reported(world):
    world.commit({"lefthook.yml": LEFTHOOK % "only: [{ref: 'feature/*'}]"})
    world.sh("lefthook install")
    assert "lefthook skipped lint on rootrun/graph" in world.drain()
    world.graph(node("a"), branch="feature/a")
    assert "The hook passed, but" not in world.drain("--fresh")
    assert world.git("show", "feature/a:a.txt") == "good"


@pytest.mark.parametrize("install", ["true", "pre-commit install", "prek install"])
@pytest.mark.parametrize(
    ("change", "why"), [({"stages": ["manual"]}, "stage"), ({"files": "py$"}, "skipped")]
)
def test_a_pass_with_no_check_is_reported_once(world, install, change, why):
    world.commit({".pre-commit-config.yaml": pre_commit_config(**change)})
    world.sh(install)
    world.graph(node("a"), node("b"))
    [note] = [line for line in world.drain().splitlines() if "no check ran" in line]
    assert why in note


def test_an_editable_install_behind_a_version_manager_is_redirected(world):
    world.commit({".python-version": "own\n", "src/pkg/__init__.py": "OK = True\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", world.root / "own"], check=True)
    (next(world.root.glob("own/lib/*/site-packages")) / "pkg.pth").write_text(f"{world.repo}/src\n")
    shim = f'[ -f .python-version ] && exec {world.root}/own/bin/python "$@"\nexec {sys.executable} "$@"'
    world.write({"../shims/python3": f"#!/bin/sh\n{shim}\n"})
    world.env["PATH"] = f"{world.root}/shims{os.pathsep}{world.env['PATH']}"
    world.hook("python3 -c 'import pkg; assert pkg.OK'")
    world.graph(node("a", writes="src/"))
    world.on("a.implement", "echo 'OK = False' > src/pkg/__init__.py")
    world.on("a.fix", "echo 'OK = 1' > src/pkg/__init__.py")
    world.drain()
    assert world.file("src/pkg/__init__.py") == "OK = 1"
