"""An agent CLI as an agent: one run of the program for each turn, in a session that it resumes."""

import hashlib
import re
from dataclasses import replace
from functools import partial

import anyio

from rootrun.agents.clis.adapter import Adapter, Failed, Finished, Login, json_object
from rootrun.agents.clis.meter import Meter
from rootrun.agents.clis.monitor import Monitor
from rootrun.agents.clis.session import Session
from rootrun.agents.turn import TRIES, InvalidAnswer, Turn, TurnFailed
from rootrun.base.text import one_line
from rootrun.config import Limits
from rootrun.errors import Fault, NeedsPerson, RootrunError, Unavailable
from rootrun.events import Acted
from rootrun.record.budget import Budget
from rootrun.record.log import Log
from rootrun.system.process import describe
from rootrun.workspace import Hear, Output
from rootrun.workspace.local import LocalWorkspace

_MOVED = "Your worktree is now {}. Edits from a step that you had not finished may be missing from it."


class CliAgent:
    def __init__(self, name: str, cli: Adapter, log: Log, budget: Budget, limits: Limits) -> None:
        self.label = f"{name} ({cli.config.cli}:{cli.model})"
        self._cli = cli
        self._meter = Meter(name, cli, log, budget)
        self._log = log
        self._limits = limits

    async def take(self, turn: Turn) -> str:
        session = self._open(turn)
        for _ in range(TRIES):
            await self._meter.admit(turn)
            resumed = bool(session.id)
            watch, ending = await self._run(turn, session)
            # A kill can leave half a reply in a session, and the vendor then rejects all that follows.
            rejected = isinstance(watch.outcome, Failed) and watch.outcome.kind == "rejected"
            if resumed and (rejected or not watch.started):
                self._log.append(Acted(turn.node, "its session cannot go on; starting a new one"))
                session.become(None)  # not saved: if a new one fails too, the session was not the cause
            elif isinstance(watch.outcome, Finished):
                session.briefed = True
                session.save()
                return _json_in(watch.outcome.answer)
            elif watch.outcome:
                raise self._error(turn, session, watch.outcome)
            elif not watch.started:
                hint = f"If it lacks an option, update it: `npm install -g {self._cli.package}`."
                raise RootrunError(f"{self._cli.title} did not start. It {ending}", hint)
        raise TurnFailed(f"The {turn.role} failed {TRIES} times. {self._cli.title} last {ending}")

    async def aclose(self) -> None:
        pass

    def _open(self, turn: Turn) -> Session:
        """A specialist keeps one session for the whole node; any other role, one for a turn."""
        name, brief = f"{turn.number:03}-{turn.step}", turn.system + turn.prompt
        if turn.role == "specialist":
            name, brief = "specialist", turn.system
        harness = hashlib.sha256(f"{self.label}{brief}".encode(errors="replace")).hexdigest()[:8]
        return Session(self._log.transcripts(turn.node), f"{name}-{harness}")

    async def _run(self, turn: Turn, session: Session) -> tuple[Monitor, str]:
        """What was seen, and how the program ended."""
        correction = turn.correction and f"Your answer could not be used. {turn.correction}"
        parts = [correction or turn.prompt] if session.briefed else [turn.system, turn.prompt, correction]
        moved = session.id and session.worktree != turn.workspace.path and turn.role == "specialist"
        prompt = "\n\n".join(filter(None, [*parts, _MOVED.format(turn.workspace.path) if moved else ""]))
        session.worktree = turn.workspace.path
        watch, ending = Monitor(turn, session, self._meter, self._log, self._limits), "was stopped."
        errand = partial(_run_there, self._cli, self._cli.login, turn, session, prompt)
        with watch.scope:
            done = await turn.workspace.run_on_host(errand, watch.hear)
            ending = f"{describe(done.status)}:\n{done.text}"
        if isinstance(watch.outcome, Finished) and not watch.calls:
            self._meter.count_unreported(turn, prompt)
        return watch, ending

    def _error(self, turn: Turn, session: Session, failure: Failed) -> Exception:
        title, said = self._cli.title, one_line(failure.text, 600)
        if failure.kind == "setup":
            hint = f"{self._cli.remedy}. Check the model id and address too, then run the same command."
            return RootrunError(f"{title} was refused. {said}", hint)
        if failure.kind in ("rejected", "endless"):
            kind = Fault if failure.kind == "rejected" else NeedsPerson
            return kind(f"The {turn.role} stopped: {title} could not go on. {said}")
        state = "has reached a rate or usage limit" if failure.kind == "limit" else "cannot reach its model"
        return Unavailable(f"{title} {state}. {said}", failure.until)


async def _run_there(
    cli: Adapter,
    login: Login,
    turn: Turn,
    session: Session,
    prompt: str,
    workspace: LocalWorkspace,
    tell: Hear,
) -> Output:
    """The part of a run that belongs on the machine with the files. It tells of each event and sign."""
    if await anyio.to_thread.run_sync(lambda: cli.login) != login:  # or its spend would be counted wrongly
        raise RootrunError(f"{cli.title} is not logged in as it is on the coordinator.", f"{cli.remedy}.")
    turn, read_only = replace(turn, workspace=workspace), turn.role != "specialist"
    launch, read = (
        await cli.launch(turn, await workspace.shell(read_only), session),
        cli.reader(turn, session),
    )
    prompt += f"\n\n{launch.how_to_answer}"
    tell({"type": "rootrun.prompt", "step": turn.step, "text": prompt})

    def take(line: bytes) -> None:
        if event := json_object(line):
            # Deltas would split a secret where no mask could find it, and the whole message follows.
            if event.get("type") != "stream_event":
                tell(event)
            for sign in read(event):
                tell(sign)

    try:
        return await workspace.run_cli([cli.program, *launch.arguments], launch.env, prompt, read_only, take)
    finally:
        for sign in read({}):
            tell(sign)


def _json_in(answer: str) -> str:
    """A server that does not enforce the schema lets a model fence its JSON, or answer in prose."""
    if found := re.fullmatch(r"(?s)\s*(?:```\w*\s*)?(\{.*\})\s*(?:```\s*)?", answer):
        return found[1]
    raise InvalidAnswer("It was not a JSON object that fits the schema.")
