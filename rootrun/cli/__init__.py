"""The command line. Commands import what they need when they run, so that --help is quick."""

import atexit
import gc
import io
import sys
import tempfile
import traceback
from typing import Annotated

import typer

from rootrun import __version__
from rootrun.cli import check, clean, council, demo, doctor, drain, eval, graph, init, lessons, plan, report
from rootrun.cli.resolve import approve, resolve
from rootrun.cli.schema import schema
from rootrun.cli.serve import serve
from rootrun.cli.status import show, status
from rootrun.errors import RootrunError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(demo.demo, init.init, doctor.doctor),
    *(plan.plan, graph.graph, check.check, council.council),
    *(drain.drain, status, show, resolve, approve),
    *(report.report, serve, lessons.lessons, eval.eval, clean.clean, schema),
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"rootrun {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Run a graph of small changes through coding agents: one reviewed, green commit per node."""


def main() -> None:
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # nor is there any use in collecting on the way out
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="rootrun")
    except (RootrunError, OSError) as error:
        _fail(str(error), error.exit_code if isinstance(error, RootrunError) else 2)
    except Exception:
        with tempfile.NamedTemporaryFile("w", prefix="rootrun-crash-", suffix=".log", delete=False) as log:
            traceback.print_exc(file=log)
        _fail(f"This is a bug in rootrun. Your work is kept. Please report it with {log.name}", 1)


def _fail(message: str, code: int) -> None:
    from rootrun.terminal import complain

    complain(message)
    sys.exit(code)
