"""Describing what programs may rely on, as a flat mapping, for whichever rootrun is imported."""

import inspect
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path

import typer

from rootrun import api, cli, errors, events


def commands():
    """Each flag with whether it takes a value, and each command's positional arguments."""
    found, app = {}, getattr(cli, "app", None) or cli.build_app(cli.COMMANDS)
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [param for param in command.params if param.param_type_name == "argument"]
        found[f"rootrun {name}"] = [
            [str(a.nargs), "required" if a.required else "optional"] for a in arguments
        ]
        for option in (param for param in command.params if param not in arguments):
            found |= {
                f"rootrun {name} {flag}": option.is_flag for flag in option.opts + option.secondary_opts
            }
    return found


def modules():
    names = {api: api.__all__} | {
        module: [name for name, value in vars(module).items() if _defined_in(module, name, value)]
        for module in (events, errors)
    }
    found = {}
    for module, exported in names.items():
        for name in exported:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            found[path] = _parameters(value)
            if inspect.isclass(value):
                found |= {f"{path} is a {base.__name__}": None for base in value.__mro__[1:-1]}
            if hasattr(value, "exit_code"):
                found[f"{path}.exit_code"] = value.exit_code
    return found


def objects(path, value, above=()):
    """Every public attribute that can be reached from one of the API's objects."""
    found = {path: _parameters(value) if inspect.ismethod(value) else None}
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            found |= objects(f"{path}[]", item, above)
    elif type(value).__module__.startswith("rootrun") and type(value) not in above:
        for name in dir(value):
            if not name.startswith(("_", "model_")) and not _is_pydantics(value, name):
                found |= objects(f"{path}.{name}", getattr(value, name), (*above, type(value)))
    return found


def python_objects(repository):
    project = api.load("graph.yaml", repository=repository)
    result = api.drain(project)
    return objects("load()", project) | objects("check()", api.check(project)) | objects("drain()", result)


def keys(path, value):
    """The keys of a JSON value, at every depth."""
    found = {path: None}
    if isinstance(value, dict):
        for key, item in value.items():
            found |= keys(f"{path}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            found |= keys(f"{path}[]", item)
    return found


def _defined_in(module, name, value):
    if name.startswith("_") or inspect.ismodule(value):
        return False
    return getattr(value, "__module__", "") == module.__name__ or name in (
        "INTERRUPTED",
        "State",
        "Step",
        "Usd",
    )


def _is_pydantics(value, name):
    return any(base.__module__.startswith("pydantic") and name in vars(base) for base in type(value).__mro__)


def _parameters(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [[p.name, p.kind.name, "required" if p.default is p.empty else "optional"] for p in parameters]


if __name__ == "__main__":
    found = commands() | modules() | python_objects(Path(os.getcwd()))
    json.dump(found, sys.stdout)
