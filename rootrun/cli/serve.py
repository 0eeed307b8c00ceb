from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rootrun.cli.common import ConfigFile, can_ask
from rootrun.errors import Paused, RootrunError, Undecided

if TYPE_CHECKING:
    from rootrun.project.project import Project

Port = Annotated[
    int | None,
    typer.Option(min=0, max=65535, metavar="N", help="The page's port; by default, the repository's own."),
]


def serve(
    graphs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[GRAPH]...", help="Graphs that have moved, or were never drained."),
    ] = None,
    port: Port = None,
    config: ConfigFile = None,
    descriptor: Annotated[int | None, typer.Option(hidden=True)] = None,  # the socket of `drain --serve`
) -> None:
    """Watch and steer this repository's runs in a browser, or by REST."""
    from rootrun.git.repo import Repo
    from rootrun.web import address, server
    from rootrun.web.runs import Runs

    if config and not graphs:
        raise RootrunError("--config goes with a graph.", "A run that was drained remembers its own.")
    repo = Repo(Path.cwd())
    runs, token = Runs(repo, graphs or (), config), address.token(repo)
    if descriptor is not None:
        return server.serve_beside(runs, token, descriptor)
    with address.listen(repo, port) as listener:
        typer.echo(address.url(listener, token))
        server.serve(runs, token, listener)


@contextmanager
def beside(project: "Project", wanted: bool, port: int | None) -> Iterator[None]:
    """Serve during a drain, from another process, which shares neither its loop nor its objects."""
    if not wanted:
        if port is not None:
            raise RootrunError("--port goes with --serve.", "Add --serve.")
        yield
        return
    import subprocess

    from rootrun.terminal import complain, say
    from rootrun.web import address
    from rootrun.web.children import command

    with address.listen(project.repo, port) as listener:
        url = address.url(listener, address.token(project.repo))
        child = subprocess.Popen(
            command("serve", project, f"--descriptor={listener.fileno()}"),
            stdin=subprocess.PIPE,  # it ends when this closes, however we do
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    typer.echo(url)
    with child:
        try:
            yield
        except (typer.Exit, Paused, Undecided) as ending:
            if not can_ask() or ending.exit_code not in (0, Paused.exit_code, Undecided.exit_code):
                raise
            if isinstance(ending, RootrunError):
                complain(str(ending))
            # The end of a drain is when a person most needs the page.
            say(f"\nThe page stays up until Ctrl-C: {url}")
            with suppress(KeyboardInterrupt):
                child.wait()
            raise typer.Exit(ending.exit_code) from None
