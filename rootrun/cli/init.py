import shutil
import subprocess
import sys
from pathlib import Path

import typer

from rootrun.agents.assignments import Assignments
from rootrun.agents.backends import check_agent
from rootrun.cli.common import bundled, confirmed
from rootrun.config import FILE_NAME
from rootrun.errors import RootrunError
from rootrun.git.repo import Repo
from rootrun.project.project import config_file, config_for
from rootrun.terminal import say
from rootrun.workspace.find_hooks import OFFERED_GATE, has_gate
from rootrun.workspace.hook_managers import PRE_COMMIT_CONFIG

_SKILLS = (".claude/skills/rootrun/SKILL.md", ".agents/skills/rootrun/SKILL.md")  # Claude Code's and Codex's
_PRE_COMMIT = """\
repos:
  - repo: local
    hooks:
      - id: rootrun-gate
        name: lint, types and affected tests
        entry: python3 {script}
        language: system
        pass_filenames: false
        always_run: true
        stages: [pre-commit]
"""
_OFFER = (
    "There is no pre-commit hook, and a drain needs one. rootrun has one that checks the changed packages "
    "and those that depend on them. Here it would run: {checks}."
)
_NO_OFFER = (
    "There is no pre-commit hook, and a drain needs one. rootrun's own is for Python, JavaScript, Rust and "
    "Go, and would check none of the files that git tracks here."
)


def init(
    gate: bool | None = typer.Option(None, "--gate/--no-gate", help="Add rootrun's hook if there is none."),
    skill: bool | None = typer.Option(None, "--skill/--no-skill", help="Add a skill for your coding agents."),
) -> None:
    repo = Repo(Path.cwd())
    if existing := config_file(repo.root):
        say(f"{existing.name} is already there, and is left as it is.")
    else:
        shutil.copyfile(Path(__file__).with_name(FILE_NAME), repo.root / FILE_NAME)
        say(f"Wrote {FILE_NAME}.")
    _offer_gate(repo, gate)
    _offer_skill(repo.root, skill)
    _name_agents(repo)


def _name_agents(repo: Repo) -> None:
    try:
        assignments = Assignments(config_for(repo, None))
        roles = assignments.for_node()
        writer, reader = roles["specialist"][0], roles["reviewer"][0]
        for name in (writer, reader):
            check_agent(name, assignments.agents[name], repo.root)
    except RootrunError as error:
        say(f"A drain cannot start yet. {error}", "yellow")
    else:
        say(f"{writer} will write and {reader} will review. `rootrun doctor --try` tests both.")


def _offer_skill(root: Path, wanted: bool | None) -> None:
    if not (absent := [path for path in _SKILLS if not (root / path).exists()]):
        return
    question = "Add a skill that teaches Claude Code and Codex to plan and drain with rootrun?"
    if not confirmed(wanted, question):
        say("`rootrun init --skill` adds a skill that teaches your coding agents to use rootrun.")
        return
    for path in absent:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path(__file__).with_name("SKILL.md"), root / path)
        say(f"Wrote {path}.")


def _offer_gate(repo: Repo, gate: bool | None) -> None:
    if has_gate(repo):
        say("This repository has a pre-commit hook or its config. That is the gate.")
        return
    command = [sys.executable, "-I", str(bundled("hooks/gate.py")), "--list"]
    listed = subprocess.run(command, cwd=repo.root, capture_output=True, text=True)
    if listed.returncode:
        hint = listed.stderr.strip() or "Write an executable .git/hooks/pre-commit that runs your tests."
        if gate:
            raise RootrunError(_NO_OFFER, hint)
        return say(f"{_NO_OFFER} {hint}")
    say(_OFFER.format(checks=listed.stdout.strip()))
    if not confirmed(gate, "Add it?"):
        say("Add your own, or run `rootrun init --gate`.")
        return
    script = repo.root / OFFERED_GATE
    script.parent.mkdir(exist_ok=True)
    if not script.exists():
        shutil.copyfile(bundled("hooks/gate.py"), script)
    (repo.root / PRE_COMMIT_CONFIG).write_text(_PRE_COMMIT.format(script=OFFERED_GATE))
    say(f"Wrote {PRE_COMMIT_CONFIG} and {OFFERED_GATE}. From the repository root, try it and commit it:")
    say(f"python3 {OFFERED_GATE}", indent=2)
    say(f"git add {PRE_COMMIT_CONFIG} {OFFERED_GATE} && git commit -m 'Add a pre-commit gate'", indent=2)
