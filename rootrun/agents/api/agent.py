"""A model as an agent: call it, run its tools, and repeat until it submits."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from rootrun.agents.api import compaction
from rootrun.agents.api.calls import Caller, preamble_bytes
from rootrun.agents.api.transcript import Transcript
from rootrun.agents.backends import Services
from rootrun.agents.tools.builtin import Toolbox, describe
from rootrun.agents.transcripts import REVISED, call_text, continued_name, unheard, without_repeats
from rootrun.agents.turn import Agent, InvalidAnswer, Turn, TurnContext
from rootrun.config import AgentConfig
from rootrun.errors import Fault, NeedsPerson
from rootrun.events import Acted, Notice
from rootrun.models.messages import Completion, Message, Prompt, Result, Tool
from rootrun.models.model import Model

WARN_REPEATS, MAX_REPEATS = 3, 5

_REPEATABLE = ("read", "search", "write", "skill", "research", "submit")
_SUBMIT = "Give your answer for this step. This ends your turn, and is the only way to end it."
_HOW_TO_ANSWER = "\n\nGive each answer by calling the `submit` tool. Nobody reads your other messages."
_CUT_OFF = (
    "Your last reply was cut off at the output limit, so it was discarded and none of its tool calls ran. "
    "Go on in smaller steps: for example, write a long file in several parts."
)
_MALFORMED = (
    "Your last reply had a tool call that could not be parsed, so it was discarded and no call ran. Call one "
    "of your tools by its exact name, with JSON arguments. Write a long file in several parts."
)
_REPEATING = "You have made the same failing call several times. Try another way, or say what stops you."
_INTERRUPTED = "Error: The runner was stopped at this call, which may have run in part or not at all."
_NOT_TAKEN = (
    "Error: An earlier call in this reply failed, so the answer was not taken. Submit again after it."
)
_UNCHECKED = "The answer is checked after the other calls in this reply have run."
_REFUSED = "Error: The answer was not taken, for the reason that follows."
_STEP_OVER = "That step is over."
_REVISED = (
    f"{REVISED} Take it into your work, and submit only after that, even if you have submitted already."
)
_FATAL_STOPS = {
    "refused": "its model refused to go on",
    "rejected": "its vendor rejected the request",
    "context_full": "it has filled its model's context",
}


def create(name: str, config: AgentConfig, services: Services) -> "ModelAgent":
    return ModelAgent(name, config, services)


def check(name: str, config: AgentConfig, root: Path) -> str:
    model = Model(name, config)
    key = f"{model.key_env} is set" if model.key_env else "no key is needed"
    key = f"it uses your credentials for {model.endpoint.url}" if model.endpoint.cloud else key
    return f"{config.model}: {key}. A call reserves ${model.worst_case(1):.2f} plus the cost of its input."


def read_transcript(line: Any) -> Iterator[tuple[str, str]]:
    match line:
        case {"purpose": _, "text": str(text)}:
            yield "prompt", text
        case {"calls": list(calls), "text": str(text)}:
            yield "reply", text
            yield from (("call", call_text(call["name"], call["arguments"])) for call in calls)
        case {"call": _, "text": str(text)}:
            yield "result", text


class ModelAgent(Agent):
    def __init__(self, name: str, config: AgentConfig, services: Services) -> None:
        self.label = f"{name} ({config.model})"
        self._caller = Caller(Model(name, config), services)
        self._log, self._calls = services.log, services.limits.calls

    async def take(self, turn: Turn, context: TurnContext) -> str:
        async with context.open_tools() as tools:
            return await self._converse(turn, Toolbox(tools), context.guidance)

    async def aclose(self) -> None:
        await self._caller.model.close()

    async def _converse(self, turn: Turn, toolbox: Toolbox, guidance: Callable[[], list[str]]) -> str:
        tools = [*toolbox.tools, Tool("submit", _SUBMIT, turn.schema)]
        system = turn.system + _HOW_TO_ANSWER
        history = self._open(turn, system, tools)
        while True:
            answer = await self._act(turn, toolbox, history)
            if not compaction.asked(history) and (news := _unheard(guidance(), turn, history)):
                _close_calls(history, refused=True)
                history.add(Prompt("\n\n".join([_REVISED, *news]), turn.number))
            elif answer is not None:
                return answer
            self._stop_if_stuck(turn, history)
            tokens = history.tokens(preamble_bytes(system, tools), bytes_per_token=3)
            if compaction.due(history, tokens, self._caller.model.room):
                self._log.append(Acted(turn.node, "writing a summary for a new conversation"))
                history.add(compaction.request(turn))
            reply = await self._caller.complete(turn, system, tools, history)
            # No vendor accepts a partial reply in a conversation, and a partial tool call must not run.
            whole = reply.stop in ("done", "unfinished") and not compaction.asked(history)
            history.add(reply if whole else replace(reply, calls=[], wire=[]))

    def _open(self, turn: Turn, system: str, tools: list[Tool]) -> Transcript:
        """Open the turn's conversation, and add whatever it needs in order to continue."""
        # Vendors sign reasoning against the model, system prompt and tools, so these identify a conversation.
        # The hash covers the repr of `Tool`, so that class and its fields must keep their names.
        name = continued_name(self._log.transcripts(turn.node), turn, f"{self.label}{system}{tools}")
        history = Transcript(self._log.transcripts(turn.node) / f"{name}.jsonl")
        reply, _ = history.last_reply()
        unanswered = history.unanswered()
        if history.turn(turn.number) and not turn.correction:
            # The turn is resumed. Only the first call can have begun, and a side effect must not repeat.
            if unanswered and unanswered[0].name not in _REPEATABLE:
                history.add(Result(unanswered[0].id, _INTERRUPTED, error=True))
            return history
        _close_calls(history, refused=bool(turn.correction))
        if turn.correction:
            history.add(Prompt(f"Your answer could not be used. {turn.correction}", turn.number))
        elif reply and reply.stop in _FATAL_STOPS:
            notes = f"That conversation ended because {_FATAL_STOPS[reply.stop]}. {reply.text}"
            history.add(compaction.fresh_start(turn, history, notes))
        elif not history.messages and (earlier := compaction.interrupted_elsewhere(turn, history.path)):
            history.add(earlier)
        else:
            history.add(Prompt(without_repeats(turn, history.conversation), turn.number))
        return history

    async def _act(self, turn: Turn, toolbox: Toolbox, history: Transcript) -> str | None:
        """Do what the last reply calls for. Returns the answer if it gave one."""
        reply, results = history.last_reply()
        if not reply:
            return None
        if compaction.asked(history) or (reply.stop == "context_full" and compaction.can_help(history)):
            notes = "" if reply.stop in _FATAL_STOPS else reply.text
            history.add(compaction.fresh_start(turn, history, notes))
        elif reply.stop in _FATAL_STOPS:
            kind = Fault if reply.stop == "rejected" else NeedsPerson
            raise kind(f"The {turn.role} stopped: {_FATAL_STOPS[reply.stop]}. {reply.text}")
        elif reply.stop == "truncated":
            self._log.append(Notice(f"A reply of the {turn.role} of {turn.node} was cut off at max_tokens."))
            history.add(Prompt(_CUT_OFF, turn.number))
        elif reply.stop == "malformed":
            self._log.append(Acted(turn.node, "its tool call was malformed; asking again"))
            history.add(Prompt(_MALFORMED, turn.number))
        elif reply.stop == "done" and not reply.calls:
            how = "When you are done, call submit with your answer."
            raise InvalidAnswer(f"There was no call to `submit`. {how}")
        for call in reply.calls[len(results) :]:
            if call.name != "submit":
                self._log.append(Acted(turn.node, describe(call)))
                result = await toolbox.run(call)
            elif any(earlier.error for earlier in results):
                result = Result(call.id, _NOT_TAKEN, error=True)
            elif call is not reply.calls[-1]:  # some servers match results to calls by their order
                result = Result(call.id, _UNCHECKED)
            else:
                break  # its result waits until the answer has been checked
            history.add(result)
            results.append(result)
        taken = [call for call, result in zip(reply.calls, results, strict=False) if not result.error]
        answers = {call.arguments for call in taken + history.unanswered() if call.name == "submit"}
        if len(answers) > 1:
            raise InvalidAnswer("Call `submit` once, with the whole answer.")
        return answers.pop() if answers else None

    def _stop_if_stuck(self, turn: Turn, history: Transcript) -> None:
        messages = history.turn(turn.number)
        if sum(isinstance(message, Completion) for message in messages) >= self._calls:
            raise NeedsPerson(f"The {turn.role} used up limits.calls ({self._calls}) in one turn.")
        repeats = _repeated_failures(messages)
        if len(repeats) >= MAX_REPEATS:
            what = "; ".join(map(describe, repeats[0].calls)) or f"a {repeats[0].stop} reply"
            raise NeedsPerson(f"The {turn.role} failed the same way {len(repeats)} times in a row: {what}")
        if len(repeats) == WARN_REPEATS and isinstance(messages[-1], Result):
            history.add(Prompt(_REPEATING, turn.number))


def _close_calls(history: Transcript, refused: bool) -> None:
    """Give the last reply's open calls their results, which must come before another prompt."""
    calls = history.unanswered()
    if [call.name for call in calls] == ["submit"]:
        history.add(Result(calls[0].id, _REFUSED if refused else _STEP_OVER, error=refused))
        return
    for call in calls:
        history.add(Result(call.id, _INTERRUPTED, error=True))


def _unheard(guidance: list[str], turn: Turn, history: Transcript) -> list[str]:
    """Each turn's prompt repeats the guidance so far."""
    prompts = [m.text for m in history.conversation if isinstance(m, Prompt) and m.turn == turn.number]
    return unheard(guidance, prompts)


def _repeated_failures(messages: list[Message]) -> list[Completion]:
    """The latest replies that all made the same calls and failed, newest first."""
    failed = {m.call for m in messages if isinstance(m, Result) and m.failed and m.text != _INTERRUPTED}
    replies = [message for message in reversed(messages) if isinstance(message, Completion)]

    def same_failure(reply: Completion) -> bool:
        asked = [(call.name, call.arguments) for call in reply.calls]
        went_wrong = reply.stop in ("truncated", "malformed") or any(c.id in failed for c in reply.calls)
        return went_wrong and asked == [(call.name, call.arguments) for call in replies[0].calls]

    return list(itertools.takewhile(same_failure, replies))
