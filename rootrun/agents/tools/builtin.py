"""Which built-in tools each role gets, and how a model's calls to any tool are run."""

import inspect
import json
from collections.abc import Sequence

from pydantic import ValidationError

from rootrun.agents.tools.action import Action, Failure, Refusal, ToolContext
from rootrun.agents.tools.files import Edit, Read, Write
from rootrun.agents.tools.images import Caption
from rootrun.agents.tools.search import Search
from rootrun.agents.tools.shell import Bash, ReadOnlyBash
from rootrun.agents.turn import BoundTool, explain, schema_of
from rootrun.base.masking import mask_own
from rootrun.base.text import one_line
from rootrun.models.messages import Call, Result, Tool

_SUBJECTS = ("command", "pattern", "path", "question", "name", "url")
# With any of these, a schema may allow more names than its `properties` list.
_OPEN_ENDED = ("additionalProperties", "patternProperties", "anyOf", "oneOf", "allOf", "$ref", "if")


def builtin_tools(context: ToolContext) -> list[BoundTool]:
    kinds: dict[str, type[Action]] = {"read": Read, "search": Search}
    if context.role == "specialist":
        kinds |= {"write": Write, "edit": Edit, "bash": Bash}
    elif context.has_shell:
        kinds["bash"] = ReadOnlyBash
    return [_bind(name, kind, context) for name, kind in kinds.items()]


class Toolbox:
    """Runs a model's tool calls, and turns each error into a result that the model can act on."""

    def __init__(self, tools: Sequence[BoundTool]) -> None:
        self._bound = {bound.tool.name: bound for bound in tools}
        self.tools = [bound.tool for bound in tools]

    async def run(self, call: Call) -> Result:
        try:
            if call.name not in self._bound:
                names = ", ".join(self._bound)
                raise Refusal(f"You have no tool '{call.name}'. Yours are {names} and submit.")
            bound, arguments = self._bound[call.name], call.arguments or "{}"
            _refuse_unknown(bound.tool, arguments)
            said = await bound.run(arguments)
            return Result(
                call.id, mask_own(str(said)), image=said.image if isinstance(said, Caption) else None
            )
        except Failure as failure:
            return Result(call.id, mask_own(str(failure)), failed=True)
        except ValidationError as error:
            problem = f"The arguments do not fit: {explain(error)}"
        except OSError as error:
            problem = f"{call.name} failed: {error.strerror or error}."
        except (Refusal, ValueError) as error:  # ValueError: a NUL in a path or command
            problem = str(error)
        return Result(call.id, f"Error: {problem}", error=True, failed=True)


def _refuse_unknown(tool: Tool, arguments: str) -> None:
    """Ignoring an argument would let the model believe that it had its effect."""
    try:
        given = json.loads(arguments)
    except ValueError as error:
        raise Refusal(f"The arguments are not valid JSON: {error}.") from None
    if not isinstance(given, dict):
        raise Refusal("The arguments must be a JSON object.")
    known = tool.schema.get("properties")
    if not isinstance(known, dict) or any(tool.schema.get(key, False) is not False for key in _OPEN_ENDED):
        return
    if unknown := ", ".join(f"'{name}'" for name in given if name not in known):
        takes = ", ".join(known) or "no arguments"
        raise Refusal(f"{tool.name} has no argument {unknown}, so it did not run. It takes {takes}.")


def _bind(name: str, kind: type[Action], context: ToolContext) -> BoundTool:
    tool = Tool(name, inspect.getdoc(kind) or "", schema_of(kind))
    return BoundTool(tool, lambda arguments: kind.model_validate_json(arguments).run(context))


def describe(call: Call) -> str:
    try:
        arguments = json.loads(call.arguments)
        subject = next(arguments[key] for key in _SUBJECTS if key in arguments)
    except (ValueError, TypeError, StopIteration):
        subject = ""
    return one_line(f"{call.name} {subject}", 120)
