"""A model as an agent: call it, run its tools, and repeat until it submits."""

import hashlib
import json
from dataclasses import replace

from rootrun.agents.calls import Caller, Rejected
from rootrun.agents.tools import Toolbox
from rootrun.agents.transcript import Transcript
from rootrun.agents.turn import InvalidAnswer, Turn
from rootrun.errors import NeedsPerson
from rootrun.events import Acted
from rootrun.models.messages import Call, Completion, Prompt, Result, Tool
from rootrun.record.log import Log
from rootrun.text import one_line

_SUBMIT = "Give your answer for this step. This ends your turn, and is the only way to end it."
_HOW_TO_ANSWER = "\n\nGive each answer by calling the `submit` tool. Nobody reads your other messages."
_CUT_OFF = (
    "Your last reply was cut off at the output limit, so it was discarded and none of its tool calls ran. "
    "Go on in smaller steps: for example, write a long file in several parts."
)
_INTERRUPTED = "Error: The runner was stopped at this call, which may have run in part or not at all."
_NOT_TAKEN = (
    "Error: An earlier call in this reply failed, so the answer was not taken. Submit again after it."
)


class ModelAgent:
    def __init__(self, name: str, caller: Caller, log: Log, calls: int) -> None:
        self.label = f"{name} ({caller.model.config.model})"
        self._caller = caller
        self._log = log
        self._calls = calls

    async def take(self, turn: Turn) -> str:
        # Without a sandbox, a shell could write anywhere; so those who must not write get none.
        toolbox = Toolbox(turn.workspace, can_write=turn.role == "specialist")
        tools = [*toolbox.tools, Tool("submit", _SUBMIT, turn.schema)]
        system = turn.system + _HOW_TO_ANSWER
        history = self._open(turn, system, tools)
        try:
            while True:
                if (answer := await self._act(turn, toolbox, history)) is not None:
                    return answer
                if sum(isinstance(m, Completion) for m in history.turn(turn.number)) >= self._calls:
                    raise NeedsPerson(f"The {turn.role} used up limits.calls ({self._calls}) in one turn.")
                reply = await self._caller.complete(turn, system, tools, history)
                # Half a reply cannot be replayed on any wire, and half a call must not run.
                whole = reply.stop in ("done", "unfinished")
                history.add(reply if whole else replace(reply, calls=[], wire=[]))
        except Rejected:
            history.retire()
            raise

    async def close(self) -> None:
        await self._caller.model.close()

    def _open(self, turn: Turn, system: str, tools: list[Tool]) -> Transcript:
        """The turn's conversation, made valid to continue. A specialist keeps one for the whole node."""
        # Reasoning is signed against all of these, so a change in any starts a new conversation.
        harness = hashlib.sha256(f"{self.label}{system}{tools}".encode()).hexdigest()[:8]
        name = "specialist" if turn.role == "specialist" else f"{turn.number:03}-{turn.step}"
        history = Transcript(self._log.transcripts(turn.node) / f"{name}-{harness}.jsonl")
        reply, results = history.last_reply()
        for call in reply.calls[len(results) :] if reply else ():
            history.add(Result(call.id, _INTERRUPTED, error=True))
        if turn.correction:
            history.add(Prompt(f"Your answer could not be used. {turn.correction}", turn.number))
        elif not history.turn(turn.number):
            history.add(Prompt(turn.prompt, turn.number))
        return history

    async def _act(self, turn: Turn, toolbox: Toolbox, history: Transcript) -> str | None:
        """Do what the last reply asks. Returns the answer if it gave one."""
        reply, results = history.last_reply()
        if not reply:
            return None
        if reply.stop == "refused":
            raise Rejected(f"The {turn.role}'s model refused to go on. {reply.text}")
        if reply.stop == "context_full":
            raise Rejected(f"The {turn.role}'s conversation has filled its model's context.")
        if reply.stop == "truncated":
            self._log.append(Acted(turn.node, "the reply was cut off at the output limit"))
            history.add(Prompt(_CUT_OFF, turn.number))
        if reply.stop == "done" and not reply.calls:
            raise InvalidAnswer(
                "There was no call to `submit`. When you are done, call submit with your answer."
            )
        for call in reply.calls[len(results) :]:
            if call.name != "submit":
                self._log.append(Acted(turn.node, _describe(call)))
                result = await toolbox.run(call)
            elif any(earlier.error for earlier in results):
                result = Result(call.id, _NOT_TAKEN, error=True)
            else:
                result = Result(call.id, "Received.")
            history.add(result)
            results.append(result)
        taken = (call for call, result in zip(reply.calls, results, strict=True) if not result.error)
        answers = {call.arguments for call in taken if call.name == "submit"}
        if len(answers) > 1:
            raise InvalidAnswer("Call `submit` once, with the whole answer.")
        return answers.pop() if answers else None


def _describe(call: Call) -> str:
    try:
        arguments = json.loads(call.arguments)
        subject = next(arguments[key] for key in ("command", "pattern", "path") if key in arguments)
    except (ValueError, TypeError, StopIteration):
        subject = ""
    return one_line(f"{call.name} {subject}", 120)
