"""Every answer type reaches every wire with all of its fields."""

from types import NoneType, UnionType
from typing import Literal, get_args, get_origin

import pytest
from pydantic import BaseModel, Field

from rootrun.agents.clis.strict import strict
from rootrun.agents.tools.project import Report
from rootrun.agents.turn import schema_of
from rootrun.evals.grading import Grade
from rootrun.models.messages import Tool
from rootrun.roles.planning import Answer  # importing the module defines the planner's answers
from tests.support.loopback import Say, Server
from tests.support.scripts import WIRES
from tests.unit.models.test_wires import Client

KINDS = {kind.__name__: kind for kind in (*Answer.__subclasses__(), Grade, Report)}
PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean"}


def declared(kind):
    """The shape of a Python type, found without pydantic's schemas."""
    if get_origin(kind) is UnionType:
        [kind] = set(get_args(kind)) - {NoneType}
    if get_origin(kind) is Literal:
        return set(get_args(kind))
    if get_origin(kind) is list:
        return [declared(*get_args(kind))]
    return PLAIN.get(kind) or {name: declared(field.annotation) for name, field in kind.model_fields.items()}


def described(schema):
    [schema] = [form for form in schema.get("anyOf", [schema]) if form.get("type") != "null"]
    if "properties" in schema:
        return {name: described(part) for name, part in schema["properties"].items()}
    if "items" in schema:
        return [described(schema["items"])]
    return set(schema["enum"]) if "enum" in schema else schema.get("type")


@pytest.mark.parametrize("wire", WIRES)
def test_an_api_is_sent_the_whole_schema(wire, tmp_path, monkeypatch):
    tools = [Tool(name, "An answer.", schema_of(kind)) for name, kind in KINDS.items()]
    with Server(lambda _: Say(text="Seen.")) as server:
        Client(tmp_path, monkeypatch).call(server, WIRES[wire], tools)
    specs = [spec.get("function", spec) for spec in server.requests[0].body["tools"]]
    sent = {spec["name"]: described(spec.get("input_schema") or spec["parameters"]) for spec in specs}
    assert sent == {name: declared(kind) for name, kind in KINDS.items()}


@pytest.mark.parametrize("name", KINDS)
def test_an_agent_cli_is_given_the_whole_schema(name):
    schema = schema_of(KINDS[name])
    assert described(schema) == declared(KINDS[name])
    assert described(strict(schema)) == declared(KINDS[name])


def test_a_model_is_told_how_many_items_a_list_needs():
    class Answer(BaseModel):
        items: list[str] = Field(min_length=1, max_length=3, description="Best first.")

    assert schema_of(Answer)["properties"]["items"]["description"] == "Best first. At least 1. At most 3."
