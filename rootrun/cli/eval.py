import os
import shlex
from pathlib import Path

import typer

from rootrun.base.text import excerpt, one_line, plural
from rootrun.cli.common import AsJson, Budget, ConfigFile, print_json
from rootrun.cli.signals import until_signal
from rootrun.config import Config
from rootrun.errors import Paused, RootrunError, Unavailable, Undecided
from rootrun.evals import measures
from rootrun.evals.candidate import read_baseline, read_candidate
from rootrun.evals.case import SHIPPED, Case, load_cases
from rootrun.evals.evaluation import BASELINE, CANDIDATE, Evaluation, Plan, evaluation
from rootrun.evals.history import make_cases
from rootrun.evals.soundness import flaw
from rootrun.git.repo import Repo
from rootrun.project.project import config_for
from rootrun.system.sandbox import why_unavailable
from rootrun.terminal import complain, say
from rootrun.terminal import evals as shown

OWN_CASES = ".rootrun/cases"
Commands = dict[str, str]


def eval(
    names: list[str] | None = typer.Argument(None, metavar="CASE", help="Names, or globs."),
    config: ConfigFile = None,
    baseline: str | None = typer.Option(
        None, metavar="FILE|REV", help="A config or revision to compare with."
    ),
    repeats: int = typer.Option(3, min=1, max=1000, metavar="N", help="Trials of each case."),
    budget: Budget = None,
    folder: Path | None = typer.Option(None, "--cases", metavar="FOLDER", help="A folder of your cases."),
    no_grade: bool = typer.Option(False, "--no-grade", help="Leave roles.grader out."),
    fresh: bool = typer.Option(False, "--fresh", help="Reuse no finished trial."),
    as_json: AsJson = False,
    listing: bool = typer.Option(False, "--list", help="List the cases, and call no model."),
    check: bool = typer.Option(False, "--check", help="Test the cases themselves, and call no model."),
    from_history: int | None = typer.Option(
        None, min=1, metavar="N", help="Make N cases from recent commits."
    ),
    test: str | None = typer.Option(None, metavar="COMMAND", help="For --from-history: the test command."),
    gate: str | None = typer.Option(None, metavar="COMMAND", help="For --from-history: the hook."),
) -> None:
    if sum(map(bool, (listing, check, from_history, baseline))) > 1:
        raise RootrunError("--list, --check, --from-history and --baseline exclude each other.", "Give one.")
    commands = {key: command for key, command in (("test", test), ("gate", gate)) if command}
    if commands and not from_history:
        raise RootrunError("--test and --gate are for --from-history.", "Edit the case's file instead.")
    if from_history and names:
        raise RootrunError("--from-history takes no case names.", "Leave them out.")
    source = folder or SHIPPED
    if listing:
        return _list(load_cases(source, names or ()), as_json)
    own = config_for(repo := Repo(Path.cwd()), config)
    if from_history:
        return _make(repo, own, folder or repo.root / OWN_CASES, from_history, commands, as_json)
    cases = load_cases(source, names or ())
    if check:
        return _check(repo, own, cases, source, as_json)
    sides = {BASELINE: read_baseline(repo, baseline, config)} if baseline else {}
    sides[CANDIDATE] = read_candidate(repo, config)
    plan = Plan(repo, source, cases, sides, repeats, graded=bool(own.roles.grader) and not no_grade)
    with evaluation(plan, own.limits.overridden(None, budget).budget_usd, fresh) as run:
        _measure(run, as_json)


def _measure(run: Evaluation, as_json: bool) -> None:
    _warn_if_unconfined(run)
    if not as_json:
        shown.opening(run)
    try:
        until_signal(lambda: run.run(lambda slot: None if as_json else shown.announce(run, slot)))
    except Paused as pause:
        when = "when that has passed" if isinstance(pause, Unavailable) else "with that limit raised"
        raise Paused(pause.cause, f"Finished trials are kept. Run the same command {when}.") from None
    finally:
        if as_json:
            print_json(measures.as_json(run))
        else:
            shown.summary(run)
    if run.unscored:
        first = excerpt(next(iter(run.unscored.values())), 2000)
        cause = f"{plural(len(run.unscored), 'trial')} could not be scored. {first}"
        raise RootrunError(cause, "Fix that, then run the same command.")
    if worse := measures.regressions(measures.measures(run)):
        cause = f"Regression: the candidate is worse in {', '.join(worse).replace('_', ' ')}."
        raise Undecided(cause, "Keep the baseline, or read the records to see what went wrong.")


def _warn_if_unconfined(run: Evaluation) -> None:
    if any(side.settings["sandbox"] == "off" for side in run.plan.sides.values()) or why_unavailable():
        complain("There is no sandbox: a model's shell can read the cases, and do all that you can.")


def _list(cases: dict[str, Case], as_json: bool) -> None:
    if as_json:
        return print_json({name: {"kind": c.label, "nodes": len(c.nodes)} for name, c in cases.items()})
    for name, case in cases.items():
        say(f"{name:{max(map(len, cases))}}  {case.label:6}  {one_line(case.nodes[0].intent, 80)}")


def _check(repo: Repo, config: Config, cases: dict[str, Case], source: Path, as_json: bool) -> None:
    flaws: dict[str, str | None] = {}

    async def check_all() -> None:
        for name, case in cases.items():
            flaws[name] = await flaw(case, repo, source, config)
            if not as_json:
                say(f"{name}: {flaws[name] or 'sound'}", "red" if flaws[name] else "")

    until_signal(check_all)
    if as_json:
        print_json({"flaws": flaws})
    if unsound := [name for name in flaws if flaws[name]]:
        raise RootrunError(f"These cases are not sound: {', '.join(unsound)}.", "Fix or remove those cases.")


def _make(repo: Repo, config: Config, into: Path, count: int, commands: Commands, as_json: bool) -> None:
    made: list[str] = []

    async def make_all() -> None:
        async for title, result in make_cases(repo, config, into, count, commands):
            if isinstance(result, Path):
                made.append(os.path.relpath(result))
            if not as_json:
                say(title, "bold")
                say(made[-1] if isinstance(result, Path) else f"Left out. {excerpt(result, 600)}", indent=2)

    until_signal(make_all)
    if not made:
        hint = "A commit must change code, and tests that fail without it. Pass --test for their command."
        raise RootrunError("No recent commit makes a new case.", hint)
    if as_json:
        return print_json({"cases": made})
    say(f"\nMade {plural(len(made), 'case')}. See that each intent says all that its tests expect, then run:")
    say(f"rootrun eval --cases {shlex.quote(os.path.relpath(into))}", indent=2)
