kind: drain
nodes:
  - id: layers
    intent: Add `merged(*layers)` in a new layers.py, to combine nested dicts.
    acceptance:
      - Later layers win. Dicts merge key by key at every depth, and any other value replaces what was there.
      - The result shares no dict or list with the layers, which stay as they were.
    writes: [layers.py, test_layers.py]
  - id: environ
    intent: Add `overrides(environ)` in a new environ.py. It turns `APP_DB__PORT=5` into a nested dict with lower-case keys.
    acceptance:
      - Only names that start with `APP_` count. Two underscores go one level down; one is part of a key.
      - A value is parsed as JSON if it can be, and is text otherwise.
    writes: [environ.py, test_environ.py]
  - id: load
    deps: [layers, environ]
    intent: Give `settings.load` an optional second argument, `environ`, and make it merge deeply.
    acceptance: The environment beats the file, which beats DEFAULTS. With no `environ`, no variable is read.
    writes: [settings.py, test_settings.py]
files:
  settings.py: |
    DEFAULTS = {"db": {"host": "localhost", "port": 5432}, "tags": [], "debug": False}


    def load(file):
        return {**DEFAULTS, **file}
  test_settings.py: |
    import unittest
    from settings import load

    class Settings(unittest.TestCase):
        def test_file_wins(self):
            self.assertTrue(load({"debug": True})["debug"])
solution:
  layers.py: |
    from copy import deepcopy


    def merged(*layers):
        result = {}
        for layer in layers:
            for key, value in layer.items():
                both = isinstance(value, dict) and isinstance(result.get(key), dict)
                result[key] = merged(result[key], value) if both else deepcopy(value)
        return result
  environ.py: |
    import json
    from contextlib import suppress


    def overrides(environ):
        result = {}
        for name, value in environ.items():
            if name.startswith("APP_"):
                *parents, key = name.removeprefix("APP_").lower().split("__")
                level = result
                for parent in parents:
                    level = level.setdefault(parent, {})
                with suppress(ValueError):
                    value = json.loads(value)
                level[key] = value
        return result
  settings.py: |
    from environ import overrides
    from layers import merged

    DEFAULTS = {"db": {"host": "localhost", "port": 5432}, "tags": [], "debug": False}


    def load(file, environ=None):
        return merged(DEFAULTS, file, overrides(environ or {}))
hidden:
  test_hidden.py: |
    import os
    import unittest
    from environ import overrides
    from layers import merged
    from settings import load

    class Hidden(unittest.TestCase):
        def test_merging(self):
            self.assertEqual(merged({"a": 1, "b": {"c": 1}}, {"a": {"x": 1}, "b": None}), {"a": {"x": 1}, "b": None})
            first = {"a": [{"b": 1}]}
            merged(first)["a"][0]["b"] = 2
            self.assertEqual(first, {"a": [{"b": 1}]})

        def test_variables(self):
            found = overrides({"APP_APP_NAME": "x y", "APP_A__B": "false", "APP_A__C": "", "APPLE": "1"})
            self.assertEqual(found, {"app_name": "x y", "a": {"b": False, "c": ""}})

        def test_load(self):
            found = load({"db": {"port": 1, "user": "u"}}, {"APP_DB__PORT": "2"})
            self.assertEqual(found["db"], {"host": "localhost", "port": 2, "user": "u"})
            found["tags"].append("x")
            os.environ["APP_DEBUG"] = "true"
            self.assertEqual((load({})["tags"], load({})["debug"]), ([], False))
