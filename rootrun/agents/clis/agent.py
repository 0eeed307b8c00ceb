"""An agent CLI as an agent: one run of the program for each turn, in a session that it resumes."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from rootrun.agents.backends import Services
from rootrun.agents.clis import claude, codex
from rootrun.agents.clis.adapter import Adapter, Login
from rootrun.agents.clis.meter import Meter, prices
from rootrun.agents.clis.monitor import Monitor
from rootrun.agents.clis.session import Session
from rootrun.agents.clis.stream import Failed, Finished, json_object
from rootrun.agents.gate_access import HOW_TO_RUN_THE_PROGRAM
from rootrun.agents.transcripts import conversation_name
from rootrun.agents.turn import TRIES, Agent, InvalidAnswer, Turn, TurnContext, TurnFailed
from rootrun.base.text import one_line
from rootrun.config import AgentConfig, Role
from rootrun.errors import Fault, NeedsPerson, RootrunError, Unavailable
from rootrun.events import Acted
from rootrun.models.failures import setup_hint, token_allowance
from rootrun.system.process import describe
from rootrun.workspace import AgentFiles, CliHost, Output, Report

_MOVED = "Your worktree is now {}. Edits from a step that you had not finished may be missing from it."

ADAPTERS: dict[str, type[Adapter]] = {"claude": claude.Claude, "codex": codex.Codex}


def create(name: str, config: AgentConfig, services: Services) -> "CliAgent":
    return CliAgent(name, _logged_in(name, config), services)


def check(name: str, config: AgentConfig, root: Path) -> str:
    cli = _logged_in(name, config)
    paid = "paid by the token, and checked between turns" if prices(name, cli) else "on your subscription"
    described = f"{cli.title} with {cli.model}, {paid}. Its credentials were not tried."
    try:
        cli.check_role("reviewer")
    except RootrunError as error:  # it may be meant only as a specialist
        return f"{described} {error.cause} {error.hint}"
    return described


def read_transcript(line: Any) -> Iterator[tuple[str, str]]:
    yield from claude.read_transcript(line)
    yield from codex.read_transcript(line)


def _logged_in(name: str, config: AgentConfig) -> Adapter:
    cli = ADAPTERS[str(config.cli)](name, config)
    if cli.login == "none":
        raise RootrunError(f"Agent '{name}' cannot work: {cli.title} is not logged in.", f"{cli.remedy}.")
    return cli


class CliAgent(Agent):
    def __init__(self, name: str, cli: Adapter, services: Services) -> None:
        self.label = f"{name} ({cli.config.cli}:{cli.model})"
        self._cli, self._log, self._services = cli, services.log, services
        self._meter = Meter(name, cli, services)

    def check_role(self, role: Role) -> None:
        self._cli.check_role(role)

    async def take(self, turn: Turn, context: TurnContext) -> str:
        brief = turn.system if turn.role == "specialist" else turn.system + turn.prompt
        session = Session(self._log.transcripts(turn.node), conversation_name(turn, self.label + brief))
        for _ in range(TRIES):
            await self._meter.admit(turn)
            resumed = bool(session.id)
            monitor, ending = await self._run(turn, context.workspace, session)
            kind = monitor.outcome.kind if isinstance(monitor.outcome, Failed) else None
            if kind == "too_long" and (resumed or monitor.calls):
                self._log.append(Acted(turn.node, "its session is too long; starting a new one"))
                session.switch_to(None)
                ending = "had a session that was too long for its vendor."
            # A kill can leave half a reply in a session, and the vendor then rejects all that follows.
            elif resumed and (kind == "rejected" or not monitor.started):
                self._log.append(Acted(turn.node, "its session cannot be resumed; starting a new one"))
                session.switch_to(None)  # not saved: if a new one fails too, the session was not the cause
            elif isinstance(monitor.outcome, Finished):
                session.briefed = True
                session.save()
                return _json_in(monitor.outcome.answer)
            elif monitor.outcome:
                raise self._error(turn, monitor.outcome)
            elif not monitor.started:
                hint = f"If it lacks an option, update it: `npm install -g {self._cli.package}`."
                raise RootrunError(f"{self._cli.title} did not start. It {ending}", hint)
        raise TurnFailed(f"The {turn.role} failed {TRIES} times. {self._cli.title} last {ending}")

    async def _run(self, turn: Turn, workspace: AgentFiles, session: Session) -> tuple[Monitor, str]:
        """Run the CLI once. Returns the monitor that followed it, and a description of how it ended."""
        correction = turn.correction and f"Your answer could not be used. {turn.correction}"
        parts = [correction or turn.prompt] if session.briefed else [turn.system, turn.prompt, correction]
        moved = session.id and session.worktree != workspace.path and turn.role == "specialist"
        prompt = "\n\n".join(filter(None, [*parts, _MOVED.format(workspace.path) if moved else ""]))
        session.worktree = workspace.path
        monitor, ending = Monitor(turn, session, self._meter, self._services), "was stopped."
        task = partial(_run_on_host, self._cli, self._cli.login, turn, session, prompt)
        with monitor.scope:
            done = await workspace.run_on_host(task, report=monitor.handle)
            ending = f"{describe(done.status)}:\n{done.text}"
        if isinstance(monitor.outcome, Finished) and not monitor.calls:
            self._meter.count_unreported(turn, prompt)
        return monitor, ending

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
    cli: Adapter, login: Login, turn: Turn, session: Session, prompt: str, host: CliHost, report: Report
) -> Output:
    """The part of a run that needs the worktree. It reports each line of output, raw and translated."""
    if await anyio.to_thread.run_sync(lambda: cli.login) != login:  # or its spend would be counted wrongly
        raise RootrunError(f"{cli.title} is not logged in as it is on the coordinator.", f"{cli.remedy}.")
    await anyio.to_thread.run_sync(cli.check_role, turn.role)  # a worker's machine may differ
    read_only = turn.role != "specialist"
    shell = await host.shell(read_only)
    if turn.gate:
        shell.variables["ROOTRUN_GATE"] = turn.gate
        prompt += "" if session.briefed else f"\n\n{HOW_TO_RUN_THE_PROGRAM}"
    launch = await cli.launch(turn, host, shell, session)
    read = cli.reader(turn, host.path, session)
    prompt += f"\n\n{launch.how_to_answer}"
    report({"type": "rootrun.prompt", "step": turn.step, "text": prompt})

    def on_line(line: bytes) -> None:
        if event := json_object(line):
            # Deltas would split a secret where no mask could find it, and the whole message follows.
            if event.get("type") != "stream_event":
                report(event)
            for translated in read(event):
                report(translated)

    try:
        return await host.run_cli([cli.program, *launch.arguments], launch.env, prompt, read_only, on_line)
    finally:
        for translated in read({}):
            report(translated)


def _json_in(answer: str) -> str:
    """A server that does not enforce the schema lets a model use a code fence, or answer in prose."""
    if found := re.fullmatch(r"(?s)\s*(?:```\w*\s*)?(\{.*\})\s*(?:```\s*)?", answer):
        return found[1]
    raise InvalidAnswer("It was not a JSON object that fits the schema.")
