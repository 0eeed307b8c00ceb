"""Plays every role of the cost benchmark from cost_data/script.yaml, whose header explains its form."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from benchmarks.cost_bill import Bill
from benchmarks.runs import Wrong
from tests.support.loopback import Call, Request, Say, messages, responses

DATA = Path(__file__).with_name("cost_data")
WIRES = {wire.NAME: wire for wire in (messages, responses)}

Reply = list[dict[str, Any]]


@dataclass(frozen=True)
class Habits:
    """The two things about a model's behaviour that a saving can rest on."""

    rereads: bool  # it reads code even if its conversation already shows that code
    gate: bool  # it runs the gate in place of the tests, if it is offered that tool


class Script:
    def __init__(self, habits: Habits, bill: Bill) -> None:
        self._habits, self._bill = habits, bill
        self._steps: dict[str, list[Reply]] = YAML(typ="safe").load(DATA / "script.yaml")
        self._taken: dict[str, list[Reply]] = {}  # the replies that each step has still to give
        self._gated = False

    def __call__(self, request: Request) -> Say:
        results = (result for result in request.results if "The gate is red." not in result)
        if errors := [result for result in results if result.startswith("Error:")]:
            raise Wrong(f"A scripted call was refused: {errors[0]}")
        heading = re.match(r"# Step: (\S+) \(node (\S+)\)", request.prompts[-1])
        if not heading:
            raise Wrong(f"The script has no reply to: {request.prompts[-1][:500]}")
        step = f"{heading[2]}.{heading[1]}"
        if first := not request.replies:
            self._begin(step := f"{step}.2" if step in self._taken else step, request)
        elif f"{step}.2" in self._taken:
            step += ".2"
        say = Say(*(Call(call["tool"], call.get("with", {})) for call in self._taken[step].pop(0)))
        wire, body = WIRES[request.wire], request.body
        self._bill.add(
            step, request.model, wire.parts(body), wire.breakpoints(body), say.encoded_calls(), first
        )
        return say

    def steps_not_taken(self) -> list[str]:
        """The gate finds the formatter's objection early, and so spares the `fix` step."""
        spared = {step for step in self._steps if self._gated and step.endswith(".fix")}
        return [step for step in self._steps if self._taken.get(step, step not in spared)]

    def _begin(self, step: str, request: Request) -> None:
        shown = json.dumps(WIRES[request.wire].parts(request.body))
        gate = self._habits.gate and "gate" in request.tools
        self._gated |= gate

        def is_made(call: dict[str, Any]) -> bool:
            if "unless" in call and not self._habits.rereads and call["unless"] in shown:
                return False
            return bool(call.get("gate", gate) == gate)

        replies = (list(filter(is_made, reply)) for reply in self._steps[step])
        self._taken[step] = [reply for reply in replies if reply]
