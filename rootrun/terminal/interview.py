"""The planner's questions, and the person's answers."""

from pathlib import Path

import typer

from rootrun import events as ev
from rootrun.base.text import one_line, printable
from rootrun.roles.planning import Survey
from rootrun.terminal import say


def announce(event: ev.Event) -> None:
    match event:
        case ev.Acted():
            say(one_line(event.text), "dim", indent=2)
        case ev.Notice():
            say(f"Note: {event.text}", "yellow")


def settle(survey: Survey, ask: bool) -> tuple[list[str], list[str]]:
    """What the person answered, and what is assumed where they did not."""
    answers, assumed = [], []
    say(f"\n{survey.findings.strip()}")
    say("\nApproaches", "bold")
    names = {str(number): approach.name for number, approach in enumerate(survey.approaches, 1)}
    for number, approach in enumerate(survey.approaches, 1):
        mark = " (recommended)" if number == 1 else ""
        say(f"{number}. {approach.name}{mark}: {approach.summary}", indent=2)
    if ask:
        prompt = "Pick one by number, or describe your own [1]"
        while (choice := _line(prompt) or "1").isdigit() and choice not in names:
            say(f"There is no approach {choice}.", "yellow")
        answers.append(f"Which approach? {names.get(choice, choice)}")
    else:
        assumed.append(f"Which approach? Assumed: {names['1']}")
    for question in survey.questions:
        say(f"\n{question.question}", "bold")
        say(f"{'With no answer, it assumes' if ask else 'Assumed'}: {question.assumption}", indent=2)
        if answer := ask and _line("Your answer"):
            answers.append(f"{question.question} {answer}")
        else:
            assumed.append(f"{question.question} Assumed: {question.assumption}")
    return answers, assumed


def review(plan: Path) -> str:
    """The change that the person wants, if any."""
    say(f"\n{plan.read_text('utf-8')}")
    say(f"That is {plan}. You can also edit it now.", "dim")
    return _line("Say what to change, or press Enter to keep it")


def confirm(question: str, default: bool) -> bool:
    return typer.confirm(printable(question), default)


def _line(prompt: str) -> str:
    return printable(typer.prompt(prompt, default="", show_default=False)).strip()
