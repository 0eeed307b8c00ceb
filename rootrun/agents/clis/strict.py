"""OpenAI's strict mode, where every object is closed and every field required. Optional becomes nullable."""

from contextlib import suppress
from typing import Any

from rootrun.agents.clis.stream import Json


def strict(schema: Json) -> Json | None:
    """None if strict mode would forbid an answer that the schema allows, as with a free-form mapping."""
    with suppress(ValueError):
        return _closed(schema) if schema.get("type") == "object" else None
    return None


def _closed(schema: Json) -> Json:
    kind = schema.get("type")
    if not isinstance(kind, str) or schema.get("additionalProperties"):
        raise ValueError("Strict mode needs a single type and no additional properties.")
    kept: Json = {key: schema[key] for key in ("type", "description", "enum") if key in schema}
    if kind == "array":
        return kept | {"items": _closed(schema.get("items", {}))}
    if kind != "object":
        return kept
    if "properties" not in schema:
        raise ValueError("Strict mode needs an object's properties to be listed.")
    fields = {name: _closed(part) for name, part in schema["properties"].items()}
    for name in fields.keys() - schema.get("required", ()):
        fields[name] = {"anyOf": [fields[name], {"type": "null"}]}
    return kept | {"properties": fields, "required": list(fields), "additionalProperties": False}


def relaxed(value: Any, schema: Json) -> Any:
    """Convert a strict answer back to the original schema, by dropping the optional fields that are null."""
    if isinstance(value, list):
        return [relaxed(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    fields = schema.get("properties", {})
    optional = fields.keys() - schema.get("required", ())
    given = {name: part for name, part in value.items() if part is not None or name not in optional}
    return {name: relaxed(part, fields.get(name, {})) for name, part in given.items()}
