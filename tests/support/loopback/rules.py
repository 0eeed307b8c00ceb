"""Checks that more than one wire makes."""

import re

# Keywords that each vendor's strict mode cannot compile.
NOT_STRICT = {
    "anthropic": "oneOf not minimum maximum exclusiveMinimum exclusiveMaximum multipleOf "
    "minLength maxLength maxItems uniqueItems",
    "openai": "oneOf allOf not if then else dependentRequired dependentSchemas uniqueItems",
}

IMAGES = {
    "image": ["type source"],
    "image_url": ["type image_url"],
    "input_image": ["type image_url", "detail"],
}


class Invalid(Exception):
    """The request earns a 400."""


def require(condition, message):
    if not condition:
        raise Invalid(message)


def check_fields(value, where, required, optional=""):
    require(isinstance(value, dict), f"{where}: must be an object")
    for name in value:
        require(name in f"{required} {optional}".split(), f"{where}.{name}: unknown parameter")
    for name in required.split():
        require(value.get(name) is not None, f"{where}.{name}: field required")


def check_text(text, where):
    require(isinstance(text, str) and text.strip(), f"{where}: text must be non-empty")


def check_content(content, where, part_type, optional=""):
    """Check content that is a string or a list of text and image parts."""
    require(content, f"{where}: content must be non-empty")
    if isinstance(content, str):
        check_text(content, where)
        return
    for n, part in enumerate(content):
        if part.get("type") in IMAGES:
            check_image(part, f"{where}.{n}", part_type)
            continue
        check_fields(part, f"{where}.{n}", "type text", optional)
        require(part["type"] == part_type, f"{where}.{n}.type: must be {part_type}")
        check_text(part["text"], f"{where}.{n}")


def check_image(part, where, text_type):
    require((part["type"] == "input_image") == (text_type == "input_text"), f"{where}.type: unknown here")
    check_fields(part, where, *IMAGES[part["type"]])
    if part["type"] == "image":
        check_fields(part["source"], f"{where}.source", "type media_type data")
        url = "data:{media_type};{type},{data}".format(**part["source"])
    else:
        url = part["image_url"]["url"] if part["type"] == "image_url" else part["image_url"]
    require(re.fullmatch(r"data:image/(png|jpeg|webp);base64,[\w+/]+=*", url), f"{where}: not an image")


def texts(content):
    return [content] if isinstance(content, str) else [part["text"] for part in content if "text" in part]


def check_tools(tools, schema_key, vendor):
    names = [tool["name"] for tool in tools]
    require(len(set(names)) == len(names), "tools: names must be unique")
    for tool in tools:
        where, schema = f"tools.{tool['name']}", tool[schema_key]
        require(re.fullmatch(r"[\w-]{1,64}", tool["name"], re.ASCII), f"{where}: invalid name")
        require(
            isinstance(schema, dict)
            and schema.get("type") == "object"
            and not schema.keys() & {"anyOf", "oneOf", "allOf"},
            f"{where}: the schema must be of type object, with no union at the top",
        )
        if tool.get("strict"):
            check_strict(schema, f"{where} (strict)", vendor)


def check_strict(schema, where, vendor):
    for keyword in NOT_STRICT[vendor].split():
        require(keyword not in schema, f"{where}: {keyword} is not supported")
    typed = schema.keys() & {"type", "$ref", "anyOf", "allOf", "enum", "const"}
    require(typed, f"{where}: the schema must have a type")
    properties = schema.get("properties", {})
    if "object" in schema.get("type", ""):
        require(schema.get("additionalProperties") is False, f"{where}: additionalProperties must be false")
    if vendor == "openai":
        require(set(schema.get("required", [])) == set(properties), f"{where}: required must list every key")
        require("$ref" not in schema or len(schema) == 1, f"{where}: $ref cannot have other keywords")
    children = [*properties.items(), *schema.get("$defs", {}).items()]
    children += enumerate(schema.get("anyOf", []) + schema.get("allOf", []))
    if "items" in schema:
        children.append(("items", schema["items"]))
    for name, child in children:
        check_strict(child, f"{where}.{name}", vendor)
