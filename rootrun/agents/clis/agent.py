"""An agent CLI as an agent: one run of the program for each turn, in a session that it resumes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from rootrun.agents.backends import Services
from rootrun.agents.clis import claude, codex
from rootrun.agents.clis.adapter import Adapter, Login, Prompts
from rootrun.agents.clis.meter import Meter, prices
from rootrun.agents.clis.monitor import Monitor
from rootrun.agents.clis.session import Session
from rootrun.agents.clis.stream import Failed, Finished
from rootrun.agents.gate_access import HOW_TO_RUN_THE_PROGRAM
from rootrun.agents.transcripts import REVISED, conversation_name, unheard
from rootrun.agents.turn import TRIES, Agent, InvalidAnswer, Turn, TurnContext, TurnFailed
from rootrun.base.text import one_line
from rootrun.config import AgentConfig, Role
from rootrun.errors import Fault, NeedsPerson, RootrunError, Unavailable
from rootrun.events import Acted
from rootrun.models.failures import setup_hint, token_allowance
from rootrun.system.process import describe
from rootrun.workspace import AgentFiles, CliHost, Output, Report

_MOVED = "Your worktree is now {}. Edits from a step that you had not finished may be missing from it."
_REVISED = f"{REVISED} Take it into your work, and then answer, even if you have answered already."

Untold = Callable[[], list[str]]

ADAPTERS: dict[str, type[Adapter]] = {"claude": claude.Claude, "codex": codex.Codex}


def create(name: str, config: AgentConfig, services: Services) -> "CliAgent":
    return CliAgent(name, ADAPTERS[str(config.cli)](name, config).logged_in(), services)


def check(name: str, config: AgentConfig, root: Path) -> str:
    cli = ADAPTERS[str(config.cli)](name, config).logged_in()
    paid = "paid by the token, and checked between turns" if prices(name, cli) else "on your subscription"
    described = f"{cli.title} with {cli.model}, {paid}."
    try:
        cli.check_role("reviewer")
    except RootrunError as error:  # it may be meant only as a specialist
        return f"{described} {error.cause} {error.hint}"
    return described


def read_transcript(line: Any) -> Iterator[tuple[str, str]]:
    match line:
        case {"type": "rootrun.prompt", "text": str(text)}:
            yield "prompt", text
    yield from claude.read_transcript(line)
    yield from codex.read_transcript(line)


class CliAgent(Agent):
    def __init__(self, name: str, cli: Adapter, services: Services) -> None:
        self.label = f"{name} ({cli.config.cli or 'acp'}:{cli.model})"
        self._cli, self._log, self._services = cli, services.log, services
        self._meter = Meter(name, cli, services)
        self._revisions: dict[str, list[str]] = {}  # by node: those told during the specialist's latest turn

    def check_role(self, role: Role) -> None:
        self._cli.check_role(role)

    async def take(self, turn: Turn, context: TurnContext) -> str:
        brief = turn.system if turn.role == "specialist" else turn.system + turn.prompt
        session = Session(self._log.transcripts(turn.node), conversation_name(turn, self.label + brief))
        self._meter.settle(turn, session)  # after a kill
        told = self._revisions[turn.node] = self._revisions.get(turn.node, []) if turn.correction else []
        sent = turn.prompt.encode(errors="replace").decode()
        correction = turn.correction and f"Your answer could not be used. {turn.correction}"
        later = [correction or turn.prompt]

        def untold() -> list[str]:
            return unheard(context.guidance(), [sent, *told]) if self._cli.hears_revisions else []

        while True:
            gate = turn.gate and HOW_TO_RUN_THE_PROGRAM
            first = [turn.system, turn.prompt, gate, *([_REVISED, *told] if told else []), correction]
            prompts = Prompts(*("\n\n".join(filter(None, parts)) for parts in (first, later)))
            answer = await self._answer(turn, context.workspace, session, prompts, untold)
            if not (news := untold()):
                return _json_in(answer or "")
            self._log.append(Acted(turn.node, "passing on a revision"))
            told += news
            # An agent may forget a prompt that was cancelled, so that one is sent again.
            later = [*(later if answer is None else []), _REVISED, *news]

    async def _answer(
        self, turn: Turn, workspace: AgentFiles, session: Session, prompts: Prompts, untold: Untold
    ) -> str | None:
        """The CLI's answer, or None if it was stopped because there is a revision to tell it of."""
        for _ in range(TRIES):
            await self._meter.admit(turn)
            resumed = bool(session.id)
            monitor = Monitor(turn, session, self._meter, self._services, lambda: bool(untold()))
            ending = await self._run(turn, workspace, session, prompts, monitor)
            failure = monitor.outcome if isinstance(monitor.outcome, Failed) else None
            kind = failure.kind if failure else None
            if failure and kind == "unknown":
                ending = f"failed: {one_line(failure.text, 600)}"
            if isinstance(monitor.outcome, Finished):
                session.briefed = True
                session.save()
                return monitor.outcome.answer
            if monitor.interrupted:
                return None
            if kind == "too_long" and (resumed or monitor.calls):
                self._log.append(Acted(turn.node, "its session is too long; starting a new one"))
                session.switch_to(None)
                ending = "had a session that was too long for its vendor."
            # A kill can leave half a reply in a session, and the vendor then rejects all that follows.
            elif resumed and (kind in ("rejected", "unknown") or not monitor.started):
                self._log.append(Acted(turn.node, "its session cannot be resumed; starting a new one"))
                session.switch_to(None)  # not saved: if a new one fails too, the session was not the cause
            elif failure and kind != "unknown":
                raise self._error(turn, failure)
            elif not monitor.started:
                hint = f"{self._cli.remedy}. If it lacks an option, install it again {self._cli.install}."
                raise RootrunError(f"{self._cli.title} did not start. It {ending}", hint)
        raise TurnFailed(f"The {turn.role} failed {TRIES} times. {self._cli.title} last {ending}")

    async def _run(
        self, turn: Turn, workspace: AgentFiles, session: Session, prompts: Prompts, monitor: Monitor
    ) -> str:
        """Run the CLI once, and describe how it ended."""
        if session.id and session.worktree != workspace.path and turn.role == "specialist":
            prompts = Prompts(*(f"{text}\n\n{_MOVED.format(workspace.path)}" for text in astuple(prompts)))
        session.worktree, ending = workspace.path, "was stopped."
        task = partial(_run_on_host, self._cli, self._cli.login, turn, session, prompts)
        try:
            with monitor.scope:
                done = await workspace.run_on_host(task, report=monitor.handle)
                ending = f"{describe(done.status)}:\n{done.text}"
        finally:
            estimated = bool(session.uncounted)
            self._meter.settle(turn, session)
            finished = isinstance(monitor.outcome, Finished)
            calls = monitor.calls + finished  # the last call ran no tool
            if calls and not (monitor.charges or estimated) and (finished or not self._cli.reports_later):
                self._meter.count_unreported(turn, prompts.first, calls)
        return ending

    def _error(self, turn: Turn, failure: Failed) -> Exception:
        title, said = self._cli.title, one_line(failure.text, 600)
        if failure.kind == "setup":
            usual = f"{self._cli.remedy}. Check the model id and address too"
            remedy = setup_hint(failure.text, key=self._cli.remedy) or usual
            return RootrunError(f"{title} was refused. {said}", f"{remedy}, then run the same command.")
        if token_allowance(failure.text):  # even a new session's first call is too large
            return RootrunError(f"{title} was refused. {said}", "Get a higher rate limit from the vendor.")
        if failure.kind in ("rejected", "too_long", "endless"):
            kind = NeedsPerson if failure.kind == "endless" else Fault
            return kind(f"The {turn.role} stopped: {title} could not continue. {said}")
        state = "has reached a rate or usage limit" if failure.kind == "limit" else "cannot reach its model"
        return Unavailable(f"{title} {state}. {said}", failure.until)


async def _run_on_host(
    cli: Adapter, login: Login, turn: Turn, session: Session, prompts: Prompts, host: CliHost, report: Report
) -> Output:
    """The part of a run that needs the worktree."""
    if await anyio.to_thread.run_sync(lambda: cli.login) != login:  # or its spend would be counted wrongly
        raise RootrunError(f"{cli.title} is not logged in as it is on the coordinator.", f"{cli.remedy}.")
    await anyio.to_thread.run_sync(cli.check_role, turn.role)  # a worker's machine may differ
    shell = await host.shell(read_only=turn.role != "specialist")
    if turn.gate:
        shell.variables["ROOTRUN_GATE"] = turn.gate
    return await cli.run(turn, host, shell, session, prompts, report)


def _json_in(answer: str) -> str:
    """A server that does not enforce the schema lets a model use a code fence, or answer in prose."""
    if found := re.fullmatch(r"(?s)\s*(?:```\w*\s*)?(\{.*\})\s*(?:```\s*)?", answer):
        return found[1]
    raise InvalidAnswer("It was not a JSON object that fits the schema.")
