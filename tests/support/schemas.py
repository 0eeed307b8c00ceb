"""Importing this builds the validators that each rootrun process would otherwise build for itself."""

import dataclasses

from rootrun import events
from rootrun.config import Config
from rootrun.graph.nodes import Node
from rootrun.record import log

Config.model_rebuild()
Node.model_rebuild()
for name, kind in vars(events).items():
    if dataclasses.is_dataclass(kind):
        log._reader(name)
