"""Rewrites tools in a form that every server accepts, because one refused tool fails the whole request."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from rootrun.models.messages import Call, Tool

Schema = dict[str, Any]

_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_ANYTHING = {"anyOf": [{"type": kind} for kind in ("string", "number", "boolean", "object")]}
_HANDLED = ("type", "description", "properties", "required", "items", "prefixItems", "title", "definitions")
# Definitions that refer to each other grow exponentially when they are inlined.
_MOST_REFERENCES = 100


def portable(tool: Tool) -> Tool:
    """Keeps type, description, enum, properties, required, items and anyOf. Other rules become prose."""
    schema = _simplified(tool.schema)
    schema["properties"] = {_alias(name): part for name, part in schema["properties"].items()}
    if "required" in schema:
        schema["required"] = [_alias(name) for name in schema["required"]]
    return Tool(_alias(tool.name), tool.description, schema)


def restored(call: Call, tools: Sequence[Tool]) -> Call:
    """Translate a call to a portable tool back to the original names of the tool and its arguments."""
    tool = next((tool for tool in tools if _alias(tool.name) == call.name), None)
    if not tool:
        return call
    names = _simplified(tool.schema)["properties"]
    arguments = call.arguments
    if originals := {_alias(name): name for name in names if _alias(name) != name}:
        try:
            given = json.loads(arguments).items()
            arguments = json.dumps({originals.get(name, name): value for name, value in given})
        except (ValueError, AttributeError):  # the tool tells the model what is wrong with them
            pass
    return replace(call, name=tool.name, arguments=arguments)


def _alias(name: str) -> str:
    if re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII):
        return name
    stem = re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)
    return f"{stem[:55]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _simplified(schema: Schema) -> Schema:
    return _one_object(_Simplifier(schema).simplify(schema, ()))


class _Simplifier:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._references = 0

    def simplify(self, given: object, path: tuple[str, ...]) -> Schema:
        """`path` holds the references that led here."""
        schema, path = self._resolved(given, path)
        options = _as_list(schema.pop("anyOf", None) or schema.pop("oneOf", None))
        if not options and isinstance(schema.get("type"), list):
            options = [{"type": kind} for kind in schema.pop("type")]
        if not options:
            return self._single(schema, path)
        # Some servers refuse a type beside anyOf, so each option gets the shape that they share.
        shape = ("type", "properties", "required", "items")
        shared = {key: schema.pop(key) for key in shape if key in schema}
        forms = [self.simplify(_merged(shared, form), path) for form in options if isinstance(form, dict)]
        return _described(_any_of(forms), schema.get("description"), _rules(schema))

    def _resolved(self, given: object, path: tuple[str, ...]) -> tuple[Schema, tuple[str, ...]]:
        """A schema with its own `$ref` and `allOf` merged in."""
        schema = dict(given) if isinstance(given, dict) else {}
        parts = _as_list(schema.pop("allOf", None))
        if isinstance(reference := schema.pop("$ref", None), str):
            target = self._target(reference)
            self._references += 1
            if path.count(reference) > 1 or self._references > _MOST_REFERENCES:
                target = {key: target[key] for key in ("type", "description", "enum") if key in target}
            parts, path = [target, *parts], (*path, reference)
        for part in parts:
            resolved, path = self._resolved(part, path)
            schema = _merged(resolved, schema)
        return schema, path

    def _single(self, schema: Schema, path: tuple[str, ...]) -> Schema:
        kept: Schema = {"type": schema["type"]} if schema.get("type") in _TYPES else {}
        rules = _rules(schema)
        values = [schema["const"]] if "const" in schema else _as_list(schema.get("enum"))
        if values and all(value and isinstance(value, str) for value in values):  # Gemini takes no others
            kept = {"type": "string", "enum": values}
            rules = {key: rule for key, rule in rules.items() if key not in ("enum", "const")}
        elif kept.get("type") == "array":
            rest = schema.get("items")
            items = _as_list(schema.get("prefixItems")) + (_as_list(rest) or [rest])
            forms = [self.simplify(item, path) for item in items if isinstance(item, dict)]
            kept["items"] = _any_of(forms) or _ANYTHING
        elif kept.get("type", "object") == "object" and isinstance(schema.get("properties"), dict):
            properties = {name: self.simplify(part, path) for name, part in schema["properties"].items()}
            kept = {"type": "object", "properties": properties}
            if required := [name for name in properties if name in _as_list(schema.get("required"))]:
                kept["required"] = required
        if isinstance(rules.get("additionalProperties"), dict):
            rules["additionalProperties"] = self.simplify(rules["additionalProperties"], path)
        return _described(kept, schema.get("description"), rules)

    def _target(self, reference: str) -> Schema:
        """What a reference within the schema points to. Any other reference allows every value."""
        document, *steps = unquote(reference).split("/")
        found: object = self._root if document == "#" else None
        for step in steps:
            if isinstance(found, list):
                found = {str(index): item for index, item in enumerate(found)}
            found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}


def _one_object(schema: Schema) -> Schema:
    """Anthropic and OpenAI refuse a union at the top, and OpenAI an object with no `properties`."""
    forms = [_one_object(form) for form in schema.get("anyOf", ())]
    if not forms:
        kept = {key: schema[key] for key in ("description", "properties", "required") if key in schema}
        return {"type": "object", "properties": {}} | kept
    names = dict.fromkeys(name for form in forms for name in form["properties"])
    properties = {n: _any_of([f["properties"][n] for f in forms if n in f["properties"]]) for n in names}
    needs = [form.get("required", []) for form in forms]
    merged: Schema = {"type": "object", "properties": properties}
    if required := [name for name in names if all(name in need for need in needs)]:
        merged["required"] = required
    return _described(merged, schema.get("description"), {"anyOf": [{"required": need} for need in needs]})


def _merged(first: Schema, second: Schema) -> Schema:
    merged = first | second
    ours, theirs = first.get("properties"), second.get("properties")
    if isinstance(ours, dict) and isinstance(theirs, dict):
        common = (n for n in ours if isinstance(ours[n], dict) and isinstance(theirs.get(n), dict))
        merged["properties"] = ours | theirs | {name: _merged(ours[name], theirs[name]) for name in common}
    if required := _as_list(first.get("required")) + _as_list(second.get("required")):
        merged["required"] = required
    return merged


def _any_of(forms: list[Schema]) -> Schema:
    distinct = [form for index, form in enumerate(forms) if form not in forms[:index]]
    return {"anyOf": distinct} if len(distinct) > 1 else next(iter(distinct), {})


def _rules(schema: Schema) -> Schema:
    return {key: rule for key, rule in schema.items() if key not in _HANDLED and not key.startswith("$")}


def _described(schema: Schema, description: object, rules: Schema) -> Schema:
    lines = [description, schema.get("description"), rules and json.dumps(rules, ensure_ascii=False)]
    text = "\n".join(line for line in lines if line and isinstance(line, str))
    return schema | {"description": text} if text else schema


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
