"""The rows of vendor_errors.toml, each with a `reply` for the loopback server."""

import json
import tomllib
from pathlib import Path

from tests.support.loopback import Fail

ERRORS = {
    name: row | {"reply": Fail(row["status"], early=True, body=json.loads(row["body"]))}
    for name, row in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items()
}


def names(outcome):
    return [name for name, row in ERRORS.items() if row["outcome"] == outcome]
