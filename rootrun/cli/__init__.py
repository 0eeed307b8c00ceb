"""The command line. Each command is the function of its name, in the module that COMMANDS gives."""

import atexit
import gc
import io
import os
import sys
import tempfile
import traceback
from collections.abc import Container
from importlib import import_module

import typer

from rootrun import __version__
from rootrun.errors import INTERRUPTED, RootrunError

COMMANDS = {
    "demo": ("demo", "Watch scripted agents build a sample feature. It needs no key and no network."),
    "init": ("init", "Write rootrun.yaml, and offer a pre-commit hook and a skill for coding agents."),
    "doctor": (
        "doctor",
        "Test git, the hook, the sandbox and the agents' settings. Only --try calls a model.",
    ),
    "do": ("drain", "Have agents write, review and commit one task, on a branch of its own."),
    "plan": ("plan", "Turn a request into requirements and a plan."),
    "graph": ("plan", "Turn a plan into a graph: a list of small changes, called nodes."),
    "check": ("check", "Validate a graph, and show its schedule and what slows it. It calls no model."),
    "council": ("council", "Have three models judge whether a graph meets the requirements."),
    "drain": ("drain", "Have agents write, review and commit a graph's nodes. Run it again to continue."),
    "status": ("status", "Show the state of each node and which ones need you, or list all runs."),
    "show": ("status", "Show one node's diff, review and cost."),
    "revise": ("revise", "Ask for a change to a node, even one that is running or committed."),
    "drop": ("revise", "Stop a node and its dependants, and take their commits off the branch."),
    "resolve": ("resolve", "Answer a node that needs you."),
    "gate": ("gate", "Run the hook on an escalated node's worktree, after you have edited it."),
    "approve": ("resolve", "Let a node that waits for your approval commit its current diff."),
    "publish": ("publish", "Push a run, and open or update its pull request, or one for each node."),
    "sync": ("publish", "Take in comments, failed checks, merges and a moved base; drain; and publish."),
    "report": ("report", "Show a run's time, cost and findings, or compare two runs."),
    "serve": ("serve", "Follow this repository's runs and answer their questions in a browser."),
    "lessons": ("report", "Offer to add what went wrong in a run to the prompts of later runs."),
    "eval": ("eval", "Measure a configuration on fixed cases, or compare two."),
    "clean": ("clean", "Remove unused worktrees. Unfinished work, branches and logs are kept."),
    "schema": ("check", "Print the JSON Schema of a graph or of rootrun.yaml."),
}


def build_app(wanted: Container[str]) -> typer.Typer:
    """Only the wanted commands are imported. The others are just listed, which keeps start-up quick."""
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    for name, (module, summary) in COMMANDS.items():
        function = getattr(import_module(f"rootrun.cli.{module}"), name) if name in wanted else lambda: None
        app.command(name, help=summary)(function)
    return app


def main() -> None:
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # nor is there any use in collecting on the way out
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    completing = os.environ.get("COMP_WORDS") or os.environ.get("_TYPER_COMPLETE_ARGS", "")
    try:
        build_app([*sys.argv[1:], *completing.split()])(prog_name="rootrun")
    except KeyboardInterrupt:  # while a command is being imported
        sys.exit(INTERRUPTED)
    except (RootrunError, OSError) as error:
        _fail(str(error), error.exit_code if isinstance(error, RootrunError) else 2)
    except Exception:
        with tempfile.NamedTemporaryFile("w", prefix="rootrun-crash-", suffix=".log", delete=False) as log:
            traceback.print_exc(file=log)
        _fail(f"This is a bug in rootrun. Your work is kept. Please report it with {log.name}", 1)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"rootrun {__version__}")
        raise typer.Exit


_VERSION = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Print the version.")


def _root(_: bool = _VERSION) -> None:
    """Have coding agents turn a list of small changes into reviewed commits that pass your hook."""


def _fail(message: str, code: int) -> None:
    from rootrun.terminal import complain

    complain(message)
    sys.exit(code)
