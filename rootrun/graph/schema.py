"""JSON Schemas of the config and graph files, generated from the classes that read them.

They describe a valid file as a YAML parser reads it. Paths, deps and names are left to `rootrun check`.
"""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from rootrun.base.yamlfile import Section
from rootrun.config import Config
from rootrun.graph.file import Header
from rootrun.graph.nodes import Parent


class _Lenient(GenerateJsonSchema):
    """Also allows the shorthand forms that yamlfile.py accepts."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}  # as in `id: 2.10`

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        item = self.generate_inner(schema["items_schema"][0])
        return {"anyOf": [item, {"type": "array", "items": {"anyOf": [item, {"type": "array"}]}}]}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        given = self.generate_inner(schema["schema"])  # a key with nothing after it counts as absent
        nullable = schema["schema"]["type"] == "nullable"
        shown = {"default": schema["default"]} if isinstance(schema.get("default"), str | int | float) else {}
        return (given if nullable else {"anyOf": [given, {"type": "null"}]}) | shown

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        return {"type": "object", "additionalProperties": self.generate_inner(schema["values_schema"])}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def config_schema() -> dict[str, Any]:
    return _file(Config, "rootrun.yaml")


def graph_schema() -> dict[str, Any]:
    node: dict[str, Any] = Parent.model_json_schema(schema_generator=_Lenient)
    node |= {"title": "Node", "required": ["intent"]}
    del node["description"]
    reference, nodes = {"$ref": "#/$defs/Node"}, {"$ref": "#/$defs/Nodes"}
    listed = {"type": "array", "minItems": 1, "items": {"allOf": [reference], "required": ["id"]}}
    by_id = {"type": "object", "minProperties": 1, "additionalProperties": reference}
    whole = _file(Header, "A rootrun graph")
    whole["properties"]["nodes"] = node["properties"]["nodes"] = nodes
    # `writes` is not required, because a node may inherit it from its parent.
    node["anyOf"] = [{"required": ["nodes"]}, {"required": ["acceptance"]}]
    return whole | {"required": ["nodes"], "$defs": {"Node": node, "Nodes": {"anyOf": [listed, by_id]}}}


def _file(kind: type[Section], title: str) -> dict[str, Any]:
    schema = kind.model_json_schema(schema_generator=_Lenient)
    return {"$schema": _Lenient.schema_dialect, **schema, "title": title, "patternProperties": {"^x-": {}}}
