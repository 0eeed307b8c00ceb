"""Following a drain: a live table on a terminal, plain lines elsewhere."""

import time

from rootrun import events as ev
from rootrun.base.text import excerpt, one_line, plural
from rootrun.project.project import Project
from rootrun.project.status import status_of
from rootrun.project.view import RunView
from rootrun.record.phases import Phase
from rootrun.terminal import on_terminal, say, say_output
from rootrun.terminal.table import clock, rows, totals


def announce(event: ev.Event) -> None:
    """Print the events that concern the whole run, and what the council says."""
    match event:
        case ev.DrainStarted():
            for role, agents in event.roles.items():
                say(f"{role + ':':11} {agents}", "dim")
        case ev.Notice():
            say_output(f"Note: {event.text}", style="yellow")
        case ev.Slept():
            until = time.strftime("%a %H:%M", time.localtime(event.until))
            say(f"{event.reason} Waiting until {until}.", "yellow")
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


async def watch(project: Project, view: RunView) -> None:
    """Show the nodes until cancelled."""
    began, width = time.monotonic(), min(30, max(map(len, project.graph.nodes)))
    if is_live := on_terminal():
        from rootrun.terminal import screen

        is_live = screen.out.is_interactive

    def narrate(event: ev.Event) -> None:
        if isinstance(event, ev.NodeEvent):
            for text, style in _news(project, event) + ([] if is_live else _routine(view, event)):
                say(f"{clock(time.monotonic() - began):>5}  {event.node:{width}}  {text}", style)

    project.log.listeners.append(narrate)
    if is_live:
        await screen.follow(lambda: (rows(status := status_of(view), view.state), totals(status, view.state)))


def _news(project: Project, event: ev.NodeEvent) -> list[tuple[str, str]]:
    """The lines that are printed above the live table."""
    match event:
        case ev.Reviewed() | ev.Strayed():
            found = event.findings if isinstance(event, ev.Reviewed) else [event.finding]
            return [(f"finding {f.id} ({f.severity}): {one_line(f.claim, 120)}", "") for f in found]
        case ev.Ruled():
            verbs = {True: "upheld", False: "dismissed"}
            added = [(f"subtask {n['id']}: {one_line(n['intent'], 120)}", "yellow") for n in event.subtasks]
            lines = [(f"{r.finding} {verbs[r.uphold]}: {one_line(r.reason, 120)}", "") for r in event.rulings]
            return lines + added
        case ev.Began() if event.stale:
            return [(f"stale: {event.stale}", "yellow")]
        case ev.Revised():
            return [(f"revision: {one_line(event.text, 120)}", "yellow")]
        case ev.Dropped():
            return [("dropped", "yellow")]
        case ev.Edited():
            return [("its work has changed since the review, so the reviewer looks again", "yellow")]
        case ev.Approved():
            return [("approved", "")]
        case ev.Answered():
            return [
                (f"{r.finding} {r.action}: {one_line(r.note, 120)}".rstrip(": "), "") for r in event.replies
            ]
        case ev.Gated(result="red"):
            return [("`setup` failed" if event.setup_failed else "the hook failed", "yellow")]
        case ev.Tried(result="green" | "red"):
            return [(f"asked for the hook, which {'passed' if event.result == 'green' else 'failed'}", "")]
        case ev.Gated(result="rewrote"):
            return [("the hook rewrote files, so it runs again", "")]
        case ev.Moved() if event.conflicts:
            return [(f"conflicts with the tip in {plural(len(event.conflicts), 'file')}", "yellow")]
        case ev.Escalated():
            return [(f"needs you: {one_line(event.reason)}", "bold red")]
        case ev.Resolved():
            return [(f"answered with --{event.action}", "")]
        case ev.Landed() if event.spec:
            return [(f"found on the branch in {event.commit[:10]}", "green")]
        case ev.Landed():
            subject = project.repo.message(event.commit).partition("\n")[0]
            return [(f"landed {event.commit[:10]} {one_line(subject, 100)}", "green")]
    return []


def _routine(view: RunView, event: ev.NodeEvent) -> list[tuple[str, str]]:
    """The lines that take the place of the live table when there is no terminal."""
    match event:
        case ev.Entered(state="waiting") if not view.picks and view.scheduler.unlanded_deps(event.node):
            return [(view.scheduler.why(event.node), "")]
        case ev.Entered(state="pending"):
            return [("stopped; its work is saved", "")]
        case ev.Entered() if event.doing not in ("", Phase.PREPARING, Phase.QUEUED):
            return [(event.doing, "")]
        case ev.Gated(result="void"):
            return [("a node ahead of it did not land as expected, so the hook runs again", "")]
        case ev.Acted():
            return [(f"  {one_line(event.text)}", "")]
    return []
