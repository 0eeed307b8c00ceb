"""The Agent seam: one turn in, one typed answer out."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Protocol, TypeVar

import anyio
from pydantic import BaseModel, ValidationError

from rootrun.config import Role
from rootrun.errors import Fault, NeedsPerson
from rootrun.models.messages import Tool
from rootrun.workspace import Workspace

A = TypeVar("A", bound=BaseModel)

TRIES = 3


@dataclass(frozen=True)
class BoundTool:
    """A tool beside a model's own."""

    tool: Tool
    run: Callable[[str], Awaitable[str]]  # from the arguments, as JSON


@dataclass(frozen=True)
class Turn:
    node: str
    role: Role
    step: str
    number: int  # the same when a drain resumes this turn
    system: str
    prompt: str  # complete in itself: an agent need not remember earlier turns
    request: dict[str, Any]  # the prompt's facts, for programs
    schema: dict[str, Any]  # of the answer
    workspace: Workspace
    early: bool = False  # the node's deps have not all landed
    correction: str = ""  # what was wrong with the last answer
    equip: Callable[["Turn"], AbstractAsyncContextManager[list[BoundTool]]] = lambda _: nullcontext([])

    def __getstate__(self) -> dict[str, Any]:
        """On its way to a worker, it leaves behind what works only here."""
        return {name: value for name, value in vars(self).items() if name not in ("workspace", "equip")}


class Agent(Protocol):
    label: str

    async def take(self, turn: Turn) -> str:
        """The answer, as JSON that has not been validated."""

    async def aclose(self) -> None: ...


class InvalidAnswer(Exception):
    """The text is for the agent, and says how to do better."""


class TurnFailed(Fault):
    pass


async def ask(
    agent: Agent,
    turn: Turn,
    kind: type[A],
    minutes: float,
    check: Callable[[A], Awaitable[None]] | None = None,
) -> A:
    """A valid answer, or NeedsPerson. Nothing else is ever taken for one."""
    with anyio.move_on_after(minutes * 60):
        for _ in range(TRIES):
            try:
                answer = _parse(kind, await agent.take(turn))
                if check:
                    await check(answer)
                return answer
            except InvalidAnswer as error:
                turn = replace(turn, correction=str(error))
        raise NeedsPerson(f"The {turn.role} gave no valid answer in {TRIES} tries. {turn.correction}")
    raise NeedsPerson(f"The {turn.role}'s {turn.step} turn ran past limits.turn_minutes ({minutes:g}).")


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
        if "$ref" in schema:
            return plain(root["$defs"][schema["$ref"].rpartition("/")[2]])
        schema = schema.get("anyOf", [{}])[0] | schema
        kept = {key: schema[key] for key in ("type", "description", "enum", "required") if key in schema}
        if "items" in schema:
            kept["items"] = plain(schema["items"])
        if "properties" in schema:
            kept["properties"] = {name: plain(part) for name, part in schema["properties"].items()}
        return kept

    return {key: value for key, value in plain(root).items() if key != "description"}
