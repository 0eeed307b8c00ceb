"""GitHub's published description of its API, as githubkit's generated code has it."""

import inspect
import re
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from pydantic import TypeAdapter

_PACKAGE = "githubkit_schemas.v2026_03_10"


@dataclass(frozen=True)
class Operation:
    method: str
    route: str
    parameters: list[str]
    body: str | None  # this and the next name models
    reply: str | None

    def check_request(self, query, body):
        assert set(query) <= set(self.parameters), f"{self.route} has no parameters {set(query)}"
        if self.body:
            _adapter(self.body).validate_python(body, extra="forbid")
        else:
            assert body is None, f"{self.route} takes no body"

    def full_reply(self, given):
        """The reply with all other required fields filled in. It fails if `given` does not fit the schema."""
        schema = _schema(self.reply)
        reply = _filled(schema, given, schema.get("$defs", {}))
        _adapter(self.reply).validate_python(reply, extra="forbid")
        return reply


def find_operation(method, path):
    """The operation, and the values in its path."""
    for operation in _operations():
        pattern = re.sub(
            r"\{(\w+)\}",
            lambda m: r"(\d+)" if m[1].endswith(("number", "id")) else "([^/]+)",
            operation.route,
        )
        if operation.method == method and (found := re.fullmatch(pattern, path)):
            return operation, found.groups()
    raise AssertionError(f"GitHub has no {method} {path}")


@cache
def _operations():
    found = []
    for group in ("pulls", "issues", "repos", "checks", "actions"):
        for code in inspect.getsource(import_module(f"{_PACKAGE}.rest.{group}")).split("\n    def ")[1:]:
            code = code.partition("\n    async def ")[0]
            if call := re.search(r'_github\.request\(\s*"(\w+)"', code):
                parameters = re.search(r"(?s) params = \{(.*?)\}", code)
                body = re.search(r"type_validate_python\(\s*(\w+),", code)
                reply = re.search(r"response_model=([\w\[\]]+),", code)
                route = re.search(r'url = \(?\s*f?"(.*)"', code)[1]
                names = re.findall(r'"(\w+)":', parameters[1]) if parameters else []
                found.append(Operation(call[1], route, names, body and body[1], reply and reply[1]))
    return found


@cache
def _adapter(name):
    model = getattr(import_module(f"{_PACKAGE}.models"), name.removeprefix("list[").removesuffix("]"))
    return TypeAdapter(list[model] if name.startswith("list[") else model)


@cache
def _schema(name):
    return _adapter(name).json_schema()


def _filled(schema, given, definitions):
    """`given` is ... where any value will do."""
    if "$ref" in schema:
        return _filled(definitions[schema["$ref"].rpartition("/")[2]], given, definitions)
    if given is not ... and not isinstance(given, dict | list):
        return given
    if options := schema.get("anyOf"):
        if given is ... and {"type": "null"} in options:
            return None
        real = [option for option in options if option.get("type") != "null" and "<UNSET>" not in str(option)]
        return _filled(real[0], given, definitions)
    if schema.get("type") == "object":
        fields = dict.fromkeys(schema.get("required", ()), ...) | ({} if given is ... else given)
        return {key: _filled(schema["properties"][key], value, definitions) for key, value in fields.items()}
    if schema.get("type") == "array":
        return [] if given is ... else [_filled(schema["items"], item, definitions) for item in given]
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if schema.get("format") == "date-time":
        return "2026-01-01T00:00:00Z"
    return {"string": "x", "integer": 1, "number": 1, "boolean": False}.get(schema.get("type"))
