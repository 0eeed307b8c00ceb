"""What the council says, as it says it."""

from rootrun import events as ev
from rootrun.base.text import excerpt
from rootrun.terminal import say


def announce(event: ev.Event) -> None:
    match event:
        case ev.Judged():
            again = ", after the rebuttal" if event.step == "rejudge" else ""
            say(f"{event.judge}{again}: {event.verdict}", "green" if event.verdict == "approve" else "yellow")
            for id, text in event.objections.items():
                say(f"{id}: {excerpt(text, 2000)}", indent=2)
            for id, reason in event.withdrawn.items():
                say(f"{id} is withdrawn: {excerpt(reason, 2000)}", indent=2)
        case ev.Rebutted():
            say("The planner replies:")
            say(excerpt(event.rebuttal, 4000), indent=2)
        case ev.Failed():
            say(f"{event.who} gave no answer. {excerpt(event.reason, 2000)}", "red")
