"""The demo's command agent. It plays back the turns in a script, and is no model."""

import json
import os
import sys
import time
from pathlib import Path

from ruamel.yaml import YAML

script = YAML(typ="safe").load(Path(sys.argv[1]))
turn = script["turns"][os.environ["ROOTRUN_NODE"]].get(os.environ["ROOTRUN_STEP"], {})
time.sleep(turn.get("seconds", 0.3))
for path, text in turn.get("write", {}).items():
    Path(path).write_text(text)
for path, (old, new) in turn.get("edit", {}).items():
    Path(path).write_text(Path(path).read_text().replace(old, new))
nothing_to_add: object = {"findings": []} if os.environ["ROOTRUN_ROLE"] == "reviewer" else {"status": "ready"}
print(json.dumps(turn.get("answer", nothing_to_add)))
