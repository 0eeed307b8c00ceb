import select
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from rootrun.cli.common import ConfigFile, can_ask
from rootrun.errors import INTERRUPTED, RootrunError
from rootrun.git.repo import Repo
from rootrun.project.project import Project
from rootrun.terminal import complain, say

Port = Annotated[int | None, typer.Option(min=0, max=65535, metavar="N", help="The port to serve on.")]


def serve(
    graphs: list[Path] | None = typer.Argument(None, metavar="GRAPH", help="Graphs that have not run yet."),
    port: Port = None,
    config: ConfigFile = None,
    descriptor: int | None = typer.Option(None, hidden=True),  # the socket of `drain --serve`
) -> None:
    from rootrun.web import address, server
    from rootrun.web.runs import Runs

    if config and not graphs:
        raise RootrunError("--config needs a graph.", "A run that has been drained remembers its config.")
    repo = Repo(Path.cwd())
    runs, token = Runs(repo, graphs or (), config), address.token(repo)
    if descriptor is not None:
        return server.serve_beside(runs, token, descriptor)
    with address.listen(repo, port) as listener:
        typer.echo(address.url(listener, token))
        server.serve(runs, token, listener)


@contextmanager
def beside(project: Project, wanted: bool, port: int | None) -> Iterator[None]:
    """Serve during a drain, from another process, which shares neither its loop nor its objects."""
    if not wanted:
        if port is not None:
            raise RootrunError("--port needs --serve.", "Add --serve.")
        yield
        return

    from rootrun.web import address
    from rootrun.web.children import command

    with address.listen(project.repo, port) as listener:
        url = address.url(listener, address.token(project.repo))
        child = subprocess.Popen(
            command("serve", project, f"--descriptor={listener.fileno()}"),
            stdin=subprocess.PIPE,  # the server ends when this closes, however we end
            stdout=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    typer.echo(url)
    before = project.log.state.drain
    with child:
        try:
            yield
        except (typer.Exit, RootrunError) as ending:
            stopped_on_page = child.stdout and select.select([child.stdout], [], [], 0)[0]
            has_begun = project.log.state.drain is not before
            if not (stopped_on_page if ending.exit_code == INTERRUPTED else can_ask() and has_begun):
                raise
            if isinstance(ending, RootrunError):
                complain(str(ending))
            # The end of a drain is when a person most needs the page.
            say(f"\nThe page stays up until Ctrl-C: {url}")
            with suppress(KeyboardInterrupt):
                child.wait()
            raise typer.Exit(ending.exit_code) from None
