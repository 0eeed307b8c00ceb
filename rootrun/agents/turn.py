"""What every back end does: it takes one turn, and gives one typed answer."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Protocol, TypeVar

import anyio
from pydantic import BaseModel, ValidationError

from rootrun.base.background import in_background
from rootrun.base.countdown import Countdown
from rootrun.config import Role
from rootrun.errors import Fault, NeedsPerson
from rootrun.models.messages import Tool
from rootrun.workspace import AgentFiles

A = TypeVar("A", bound=BaseModel)
Check = Callable[[A], Awaitable[None]] | None  # raises InvalidAnswer for an answer that cannot be used

TRIES = 3
_COUNTS = {
    "minItems": "least",
    "maxItems": "most",
}  # not every vendor takes these keys, so they are spelt out
LONGEST_WAIT = 120  # seconds before a retry. If a vendor asks for more, the agent counts as unavailable


@dataclass(frozen=True)
class BoundTool:
    """A tool's description for a model, with the function that runs it."""

    tool: Tool
    run: Callable[[str], Awaitable[str]]  # takes the arguments as JSON


@dataclass(frozen=True)
class Repeat:
    """A part of a prompt that gives way to `instead` in a conversation that has been sent `known`."""

    part: str
    known: str
    instead: str = ""


@dataclass(frozen=True)
class Turn:
    node: str
    role: Role
    step: str
    number: int  # the same when a drain resumes this turn
    system: str
    prompt: str  # complete in itself: an agent need not remember earlier turns
    request: dict[str, Any]  # the same facts as the prompt, for command agents
    schema: dict[str, Any]  # of the answer
    early: bool = False  # the node's deps have not all landed
    correction: str = ""  # what was wrong with the last answer
    continues: str = ""  # text that marks an earlier conversation of the role, which this turn may continue
    repeats: tuple[Repeat, ...] = ()
    gate: str = ""  # the program that runs the gate, for a specialist that has no `gate` tool


@dataclass(frozen=True)
class TurnContext:
    """What a turn works with. Unlike the turn itself, it cannot be sent to another machine."""

    workspace: AgentFiles
    # Opening the tools starts MCP servers, so a back end that brings its own tools leaves them closed.
    open_tools: Callable[[], AbstractAsyncContextManager[list[BoundTool]]]
    # What a person has said so far, as of now. An agent that calls this undertakes to pass all of it on.
    guidance: Callable[[], list[str]] = list


class Agent(Protocol):
    label: str

    async def take(self, turn: Turn, context: TurnContext) -> str:
        """The answer, as JSON that has not been validated."""

    def check_role(self, role: Role) -> None:
        """Raise RootrunError if the agent could not fill this role."""
        return None

    async def aclose(self) -> None:
        return None  # most agents keep no connection open


class InvalidAnswer(Exception):
    """The text is for the agent, and says how to do better."""


class TurnFailed(Fault):
    """The agent crashed or gave up, so the role's next agent may take the turn."""


async def ask(
    agent: Agent, turn: Turn, context: TurnContext, kind: type[A], minutes: float, check: Check[A]
) -> A:
    """Return a valid answer or raise NeedsPerson. An invalid answer is never accepted."""
    timer = Countdown(minutes * 60)
    with anyio.CancelScope() as limit:
        async with in_background(partial(timer.cancel_at_zero, limit)):
            return await _valid_answer(agent, turn, context, kind, check, timer)
    raise NeedsPerson(f"The {turn.role}'s {turn.step} turn ran past limits.turn_minutes ({minutes:g}).")


async def _valid_answer(
    agent: Agent, turn: Turn, context: TurnContext, kind: type[A], check: Check[A], timer: Countdown
) -> A:
    for _ in range(TRIES):
        try:
            answer = _parse(kind, await agent.take(turn, context))
            if check:
                with timer.paused():  # a check may queue for the gate, which has its own time limit
                    await check(answer)
            return answer
        except InvalidAnswer as error:
            turn = replace(turn, correction=str(error))
    raise NeedsPerson(f"The {turn.role} gave no valid answer in {TRIES} tries. {turn.correction}")


def _parse(kind: type[A], answer: str) -> A:
    try:
        return kind.model_validate_json(answer)
    except ValidationError as error:
        raise InvalidAnswer(f"The answer does not fit its schema: {explain(error)}") from None


def explain(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, e['loc'])) or 'input'}: {e['msg']}" for e in error.errors()[:10])


@cache
def schema_of(kind: type[BaseModel]) -> dict[str, Any]:
    """A JSON Schema in the plain subset that every server takes: no references, titles or nullable unions."""
    root = kind.model_json_schema()

    def plain(schema: dict[str, Any]) -> dict[str, Any]:
        schema = schema.get("anyOf", [{}])[0] | schema
        if "$ref" in schema:
            schema = root["$defs"][schema["$ref"].rpartition("/")[2]] | schema
        kept = {key: schema[key] for key in ("type", "description", "enum", "required") if key in schema}
        if limits := [f"At {word} {schema[key]}." for key, word in _COUNTS.items() if key in schema]:
            kept["description"] = " ".join([kept.get("description", ""), *limits]).strip()
        if "items" in schema:
            kept["items"] = plain(schema["items"])
        if "properties" in schema:
            kept["properties"] = {name: plain(part) for name, part in schema["properties"].items()}
        return kept

    return {key: value for key, value in plain(root).items() if key != "description"}
