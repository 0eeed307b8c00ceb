"""Any program as an agent: the prompt on standard input, the answer on the last line of standard output."""

import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rootrun.agents.backends import Services
from rootrun.agents.gate_access import HOW_TO_RUN_THE_PROGRAM
from rootrun.agents.turn import TRIES, Agent, Turn, TurnContext, TurnFailed
from rootrun.config import AgentConfig
from rootrun.errors import RootrunError
from rootrun.system.process import describe, from_checkout


def create(name: str, config: AgentConfig, services: Services) -> "CommandAgent":
    return CommandAgent(name, config.command, services.root)


def check(name: str, config: AgentConfig, root: Path) -> str:
    CommandAgent(name, config.command, root)
    return f"It is a command of the family {config.trained_by}."


def read_transcript(line: Any) -> Iterator[tuple[str, str]]:
    return iter(())  # a command keeps no transcript


class CommandAgent(Agent):
    def __init__(self, name: str, command: Sequence[str], root: Path) -> None:
        self.label = name
        self._command = from_checkout(command, root)
        if not shutil.which(self._command[0]):
            cause = f"Agent '{name}' cannot start: {command[0]} is not a program."
            raise RootrunError(cause, "Check the agent's `command` in the config.")

    async def take(self, turn: Turn, context: TurnContext) -> str:
        request = await context.workspace.write_scratch("request.json", json.dumps(turn.request))
        env = {"ROOTRUN_ROLE": turn.role, "ROOTRUN_STEP": turn.step, "ROOTRUN_NODE": turn.node}
        env |= {"ROOTRUN_REQUEST": request} | ({"ROOTRUN_GATE": turn.gate} if turn.gate else {})
        prompt = (
            f"{turn.system}\n\n{turn.prompt}\n\n## Your answer\n\nEnd your output with one line that holds "
            f"a JSON object of this schema:\n\n{json.dumps(turn.schema)}\n"
        )
        prompt += f"\n{HOW_TO_RUN_THE_PROGRAM}\n" if turn.gate else ""
        if turn.correction:
            prompt += f"\nYour last answer could not be used. {turn.correction}\n"
        # A simple program says `wait` by failing before its dependencies have landed, so that is not retried.
        for _ in range(1 if turn.early else TRIES):
            done = await context.workspace.run_agent(self._command, env, prompt, turn.role == "specialist")
            if done.status == 0:
                if turn.role == "specialist" and not _is_object(done.last_line):
                    return '{"status": "ready"}'
                return done.last_line
        ending = f"{describe(done.status)}:\n{done.text or '(no output)'}"
        raise TurnFailed(f"The {turn.role} failed {TRIES} times. It last {ending}")


def _is_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except ValueError:
        return False
