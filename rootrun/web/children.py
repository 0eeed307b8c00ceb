"""Running rootrun itself as a child: a drain for the server, or the server for a drain."""

import subprocess
import sys
import threading

import anyio

from rootrun.base.text import excerpt, printable
from rootrun.project.project import Project
from rootrun.project.requests import InvalidRequest


def command(verb: str, project: Project, *options: str) -> list[str]:
    config = [f"--config={project.config_path.absolute()}"] if project.config_path else []
    # -P keeps the checkout's own modules from shadowing ours.
    program = [sys.executable, "-P", "-m", "rootrun"]
    graph = project.known_as() or str(project.graph.path.absolute())
    return [*program, verb, *options, *config, graph]


async def start_drain(project: Project, *options: str) -> None:
    """Returns once the drain has begun, or raises the error that stopped it. It outlives the server."""
    output = project.repo.folder / "output" / f"{project.folder.name}.log"
    output.parent.mkdir(parents=True, exist_ok=True)
    before = project.log.state.drain
    with output.open("wb") as file:
        child = subprocess.Popen(
            command("drain", project, *options),
            cwd=project.repo.root,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    threading.Thread(target=child.wait, daemon=True).start()
    while True:
        ended = child.returncode is not None
        project.log.refresh()
        if project.log.state.drain is not before:
            return
        if ended:
            said = excerpt(printable(output.read_text(errors="replace")), 10_000).strip()
            cause, _, hint = said.rpartition("\n  Hint: ") if "\n  Hint: " in said else (said, "", "")
            raise InvalidRequest(cause or f"The drain exited with status {child.returncode}.", hint)
        await anyio.sleep(0.05)
