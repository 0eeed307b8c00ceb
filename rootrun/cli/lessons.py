from typing import Annotated

import typer

from rootrun.cli.common import ConfigFile, GraphFile, can_ask


def lessons(
    graph: GraphFile,
    apply: Annotated[bool, typer.Option("--apply", help="Add them without asking.")] = False,
    config: ConfigFile = None,
) -> None:
    """Offer what a run taught as an edit to the lessons file."""
    from rootrun.project import lessons as memory
    from rootrun.project.project import Project
    from rootrun.terminal import say

    project = Project(graph, config)
    name, lines = project.config.lessons, memory.lessons(project)
    if not lines:
        return say("This run has no new lessons.")
    say(f"To add to {name}, which every later prompt includes:", "bold")
    say("\n".join(f"+{line}" for line in lines), "green")
    if not (apply or (can_ask() and typer.confirm("Add them?"))):
        return say(f"Add them with: {project.command('lessons', flags='--apply')}")
    (file := project.repo.root / name).parent.mkdir(parents=True, exist_ok=True)
    old = file.read_bytes() if file.exists() else b"# Lessons of earlier runs\n\n"
    end = b"\r\n" if b"\r\n" in old else b"\n"
    file.write_bytes(old + end * (not old.endswith(b"\n")) + b"".join(line.encode() + end for line in lines))
    say("Added. Edit them into rules that will hold, and commit the file. A running drain does not see it.")
