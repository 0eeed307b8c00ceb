import json
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import typer

from rootrun.app.drain import DrainOptions
from rootrun.base.yamlfile import YamlFile
from rootrun.cli.common import bundled
from rootrun.cli.drain import drain_in_terminal
from rootrun.errors import RootrunError
from rootrun.git.program import git
from rootrun.project.clean import remove_idle_worktrees
from rootrun.project.project import Project
from rootrun.terminal import say

_INTRODUCTION = """\
The agents in this demo are scripted: no model is called, and no key or network is needed.
Git, the worktrees and the pre-commit hook, which runs the sample's tests, are real.
Each change is called a node. One agent writes it, and another reviews it and reports findings.
If a finding is upheld (judged valid) or the hook fails, the first agent fixes it.
A node has landed once it is committed to the branch.
"""


def demo(
    folder: Path | None = typer.Argument(None, metavar="FOLDER", help="By default, a temporary one."),
) -> None:
    folder = (folder or Path(tempfile.mkdtemp(prefix="rootrun-demo-"))).absolute()
    if folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise RootrunError(f"{folder} is not an empty folder.", "Name a new folder, or none.")
    say(_INTRODUCTION)
    # The user's own signing, hooks and templates are no part of the sample.
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    _make_sample(folder)
    os.chdir(folder)
    with tempfile.TemporaryDirectory(prefix="rootrun-worktrees-") as home:
        os.environ["ROOTRUN_HOME"] = home
        project = Project(Path("search.yaml"), to_run=True)
        try:
            code = drain_in_terminal(project, DrainOptions())
        finally:
            remove_idle_worktrees(project.repo, None)
    say(f"\n$ git log main..{project.branch.name}", "bold")
    say(git(folder, "log", "--format=%h %s%n%w(0,4,4)%b", f"main..{project.branch.name}"))
    say(f"Look around: cd {shlex.quote(str(folder))} && rootrun show search.yaml index")
    say("Or, in that folder, see it in a browser: rootrun serve")
    raise typer.Exit(code)


def _make_sample(folder: Path) -> None:
    script = bundled("graphs/search.script.yaml")
    command = [sys.executable, str(bundled("graphs/scripted_agent.py")), str(script)]
    agents = {f"scripted-{n}": {"command": command, "family": f"script-{n}"} for n in ("writer", "reader")}
    config = "agents:\n" + "".join(
        f"  {name}: {json.dumps(agent, ensure_ascii=False)}\n" for name, agent in agents.items()
    )
    for path, text in YamlFile(script).data["repository"].items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    shutil.copyfile(bundled("graphs/search.yaml"), folder / "search.yaml")
    git(folder, "init", "--initial-branch=main")
    settings = {"user.name": "rootrun demo", "user.email": "demo@example.invalid"}
    settings |= {"commit.gpgsign": "false", "core.hooksPath": str(folder / ".git/hooks")}  # for git 2.31
    for key, value in settings.items():
        git(folder, "config", key, value)
    git(folder, "add", "--all")
    git(folder, "commit", "--message=Keep notes in a folder")
    (folder / "rootrun.yaml").write_text(config)
    hook = folder / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\nexec {shlex.quote(sys.executable)} -m unittest\n")
    hook.chmod(0o755)
