"""A CLI that takes its prompt on standard input, prints its events as lines of JSON, and exits."""

import os
import subprocess
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from rootrun.agents.clis.adapter import Adapter, Prompts
from rootrun.agents.clis.session import Session
from rootrun.agents.clis.stream import Reader, json_object
from rootrun.agents.turn import Turn
from rootrun.base.cloud_credentials import CLOUD_VARIABLES
from rootrun.config import AgentConfig
from rootrun.config.vendors import VENDORS
from rootrun.errors import RootrunError
from rootrun.workspace import CliHost, Output, Report
from rootrun.workspace.clis import Shell
from rootrun.workspace.environment import without_keys

STATUS_SECONDS = 30


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    env: dict[str, str]  # for the CLI alone: its shell gets none of these
    how_to_answer: str


class OneWayAdapter(Adapter):
    tokens: ClassVar[tuple[str, ...]]  # the variables that hold a subscription's credentials

    def __init__(self, name: str, config: AgentConfig) -> None:
        super().__init__(name, config)
        self.program = self.find(str(config.cli))
        self.model = config.model_id or VENDORS[self.vendor].default_model

    async def run(
        self, turn: Turn, host: CliHost, shell: Shell, session: Session, prompts: Prompts, report: Report
    ) -> Output:
        launch = await self.launch(turn, host, shell, session)
        read = self.reader(turn, host.path, session)
        prompt = f"{prompts.later if session.briefed else prompts.first}\n\n{launch.how_to_answer}"
        report({"type": "rootrun.prompt", "step": turn.step, "text": prompt})

        def on_line(line: bytes) -> None:
            if event := json_object(line):
                # Deltas would split a secret where no mask could find it, and the whole message follows.
                if event.get("type") != "stream_event":
                    report(event)
                for translated in read(event):
                    report(translated)

        try:
            command = [self.program, *launch.arguments]
            return await host.run_cli(command, launch.env, prompt, turn.role != "specialist", on_line)
        finally:
            for translated in read({}):
                report(translated)

    @abstractmethod
    async def launch(self, turn: Turn, host: CliHost, shell: Shell, session: Session) -> Launch: ...

    @abstractmethod
    def reader(self, turn: Turn, worktree: str, session: Session) -> Reader:
        """The reader gets each event of one run, and then an empty event, however the run ended."""

    def _own_login(self) -> dict[str, str]:
        """The variables with which the CLI logs in to a subscription or a company cloud."""
        return {name: os.environ[name] for name in (*self.tokens, *CLOUD_VARIABLES) if name in os.environ}

    def _output(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run the CLI outside any repository, since a repository's settings could name programs to run."""
        command, env = [self.program, *arguments], without_keys() | self._own_login()
        try:
            return subprocess.run(
                command, cwd="/", env=env, input="", capture_output=True, text=True, timeout=STATUS_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            hint = f"Install it again {self.install}."
            raise RootrunError(f"{self.title} does not work: {error}", hint) from None
