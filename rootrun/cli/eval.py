import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rootrun.cli.common import AsJson, Budget, ConfigFile
from rootrun.errors import Paused, RootrunError, Unavailable, Undecided

if TYPE_CHECKING:
    from rootrun.evals.case import Case
    from rootrun.evals.evaluation import Evaluation

OWN_CASES = ".rootrun/cases"


def eval(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[CASE]...", help="Names, or patterns such as 'review-*'.")
    ] = None,
    config: ConfigFile = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="FILE|REV", help="Compare with this config file or git revision.")
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Trials of each case.")] = 3,
    budget: Budget = None,
    folder: Annotated[
        Path | None,
        typer.Option("--cases", metavar="FOLDER", help="Use these in place of the shipped cases."),
    ] = None,
    no_grade: Annotated[bool, typer.Option("--no-grade", help="Leave roles.grader out.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no finished trial.")] = False,
    as_json: AsJson = False,
    listing: Annotated[bool, typer.Option("--list", help="List the cases. No model call.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Test the cases themselves. No model call.")] = False,
    from_history: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Make N cases from recent commits. No model call.")
    ] = None,
    test: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="For --from-history: such as 'pytest {tests}'.")
    ] = None,
    gate: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="For --from-history: the hook, if not all tests.")
    ] = None,
) -> None:
    """Measure a configuration on fixed cases, or compare two."""
    from rootrun.evals.candidate import read_baseline, read_candidate
    from rootrun.evals.case import SHIPPED, load_cases
    from rootrun.evals.evaluation import BASELINE, CANDIDATE, Plan, evaluation
    from rootrun.git.repo import Repo
    from rootrun.project.project import config_for

    if listing + check + bool(from_history) + bool(baseline) > 1:
        raise RootrunError("--list, --check, --from-history and --baseline do not combine.", "Give one.")
    commands = {key: command for key, command in (("test", test), ("gate", gate)) if command}
    if commands and not from_history:
        raise RootrunError("--test and --gate are for --from-history.", "Edit the case's file instead.")
    if from_history and names:
        raise RootrunError("--from-history takes no case names.", "Leave them out.")
    if from_history:
        return _make(from_history, commands, folder, config, as_json)
    source = folder or SHIPPED
    cases = load_cases(source, names or ())
    if listing:
        return _list(cases, as_json)
    if check:
        return _check(cases, source, config, as_json)
    repo = Repo(Path.cwd())
    own = config_for(repo, config)
    sides = {BASELINE: read_baseline(repo, baseline, config)} if baseline else {}
    sides[CANDIDATE] = read_candidate(repo, config)
    plan = Plan(repo, source, cases, sides, repeats, graded=bool(own.roles.grader) and not no_grade)
    with evaluation(plan, own.limits.overridden(None, budget).budget_usd, fresh) as run:
        _measure(run, as_json)


def _measure(run: "Evaluation", as_json: bool) -> None:
    from rootrun.base.text import excerpt, plural
    from rootrun.cli.signals import until_signal
    from rootrun.evals import measures
    from rootrun.terminal import evals as shown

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
            _print_json(measures.as_json(run))
        else:
            shown.summary(run)
    if run.unscored:
        first = excerpt(next(iter(run.unscored.values())), 2000)
        cause = f"{plural(len(run.unscored), 'trial')} could not be scored. {first}"
        raise RootrunError(cause, "Mend that, then run the same command.")
    if worse := measures.regressions(measures.measures(run)):
        cause = f"Regression: the candidate is worse in {', '.join(worse).replace('_', ' ')}."
        raise Undecided(cause, "Keep the baseline, or read the records to see what went wrong.")


def _warn_if_unconfined(run: "Evaluation") -> None:
    from rootrun.system.sandbox import why_unavailable
    from rootrun.terminal import complain

    if any(side.settings["sandbox"] == "off" for side in run.plan.sides.values()) or why_unavailable():
        complain("There is no sandbox: a model's shell can read the cases, and do all that you can.")


def _list(cases: "dict[str, Case]", as_json: bool) -> None:
    from rootrun.base.text import one_line
    from rootrun.terminal import say

    if as_json:
        return _print_json(
            {name: {"kind": case.label, "nodes": len(case.nodes)} for name, case in cases.items()}
        )
    for name, case in cases.items():
        say(f"{name:{max(map(len, cases))}}  {case.label:6}  {one_line(case.nodes[0].intent, 80)}")


def _check(cases: "dict[str, Case]", source: Path, file: Path | None, as_json: bool) -> None:
    from rootrun.cli.signals import until_signal
    from rootrun.evals.soundness import flaw
    from rootrun.git.repo import Repo
    from rootrun.project.project import config_for
    from rootrun.terminal import say

    repo = Repo(Path.cwd())
    config, flaws = config_for(repo, file), dict[str, str | None]()

    async def check_all() -> None:
        for name, case in cases.items():
            flaws[name] = await flaw(case, repo, source, config)
            if not as_json:
                say(f"{name}: {flaws[name] or 'sound'}", "red" if flaws[name] else "")

    until_signal(check_all)
    if as_json:
        _print_json({"flaws": flaws})
    if unsound := [name for name in flaws if flaws[name]]:
        raise RootrunError(f"Not sound: {', '.join(unsound)}.", "Mend or remove those cases.")


def _make(
    count: int, commands: dict[str, str], folder: Path | None, file: Path | None, as_json: bool
) -> None:
    import shlex

    from rootrun.base.text import excerpt, plural
    from rootrun.cli.signals import until_signal
    from rootrun.evals.history import make_cases
    from rootrun.git.repo import Repo
    from rootrun.project.project import config_for
    from rootrun.terminal import say

    repo = Repo(Path.cwd())
    into, made = folder or repo.root / OWN_CASES, list[str]()

    async def make_all() -> None:
        async for title, result in make_cases(repo, config_for(repo, file), into, count, commands):
            if isinstance(result, Path):
                made.append(os.path.relpath(result))
            if not as_json:
                say(title, "bold")
                say(made[-1] if isinstance(result, Path) else f"Left out. {excerpt(result, 600)}", indent=2)

    until_signal(make_all)
    if not made:
        raise RootrunError(
            "No recent commit makes a new case.",
            "One must change code, and tests that fail without it. Pass --test if they are not unittest's.",
        )
    if as_json:
        return _print_json({"cases": made})
    say(f"\nMade {plural(len(made), 'case')}. See that each intent says all that its tests expect, then run:")
    say(f"rootrun eval --cases {shlex.quote(os.path.relpath(into))}", indent=2)


def _print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))
