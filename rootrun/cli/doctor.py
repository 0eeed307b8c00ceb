from pathlib import Path

import anyio
import typer

from rootrun.app.doctor import examine
from rootrun.cli.common import ConfigFile
from rootrun.git.repo import Repo
from rootrun.project.project import Project, config_for
from rootrun.terminal import say, say_output
from rootrun.workspace.settings import TRIAL_BRANCH

_STYLES = {"ok": "green", "warn": "yellow", "fail": "bold red"}


def doctor(
    graph: Path | None = typer.Argument(None, metavar="GRAPH", help="Try the hook on this graph's branch."),
    config: ConfigFile = None,
    try_calls: bool = typer.Option(
        False, "--try", help="Also call each agent and MCP server once. This can cost a few cents."
    ),
) -> None:
    branch = TRIAL_BRANCH
    if graph:
        project = Project(graph, config)
        branch, config = project.branch.name, project.config_path

    async def all_pass(repo: Repo) -> bool:
        results = []
        async for check in examine(repo, config_for(repo, config), branch, try_calls):
            first, _, rest = check.detail.partition("\n")
            say(f"{check.result:4}  {check.name}: {first}", _STYLES[check.result])
            for text in filter(None, (rest.strip(), check.remedy and f"Hint: {check.remedy}")):
                say_output(text, indent=6)
            results.append(check.result)
        if not try_calls:
            say("No agent was called. `rootrun doctor --try` makes one tiny call to each.", "dim")
        return "fail" not in results

    raise typer.Exit(0 if anyio.run(all_pass, Repo(Path.cwd())) else 2)
