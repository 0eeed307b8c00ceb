"""What an adapter does for one CLI: say how to start it, and translate what it prints."""

import os
import shutil
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

from rootrun.agents.clis.session import Session
from rootrun.agents.clis.stream import Reader
from rootrun.agents.turn import Turn
from rootrun.config import AgentConfig, Role
from rootrun.config.vendors import VENDORS
from rootrun.errors import RootrunError
from rootrun.workspace import CliHost
from rootrun.workspace.clis import Shell
from rootrun.workspace.environment import without_keys

Login = Literal["plan", "metered", "none"]

STATUS_SECONDS = 30


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    env: dict[str, str]  # for the CLI alone: its shell gets none of these
    how_to_answer: str


class Adapter(ABC):
    title: ClassVar[str]
    vendor: ClassVar[str]
    package: ClassVar[str]
    log_in: ClassVar[str]
    tokens: ClassVar[tuple[str, ...]]  # the variables that hold a subscription's credentials

    def __init__(self, name: str, config: AgentConfig) -> None:
        if not (program := shutil.which(str(config.cli))):
            cause = f"Agent '{name}' cannot start: {config.cli} is not on PATH."
            raise RootrunError(cause, f"Install it with `npm install -g {self.package}`.")
        self.key = os.environ.get(config.api_key_env or "", "").strip()
        if config.api_key_env and not self.key:
            raise RootrunError(f"Agent '{name}' needs {config.api_key_env}, which is not set.", "Export it.")
        self.name = name
        self.config = config
        self.program = os.path.abspath(program)
        self.model = config.model_id or VENDORS[self.vendor].default_model

    def __reduce__(self) -> tuple[object, ...]:
        """A worker finds its own program and credentials, so no key is sent to it."""
        return type(self), (self.name, self.config)

    @cached_property
    def login(self) -> Login:
        """How calls are paid for. A CLI may itself be logged in with an API key, which is metered too."""
        return "metered" if self.key else self._ask_login()

    @property
    def remedy(self) -> str:
        """The hint for credentials that are missing or refused."""
        if self.key:
            return f"Check the key in {self.config.api_key_env}"
        key = VENDORS[self.vendor].key_env
        return f"Run `{self.log_in}`, or pay by the token with `api_key_env: {key}` in the agent's config"

    def check_role(self, role: Role) -> None:
        """Raise RootrunError if the CLI cannot fill this role on this machine."""
        return None

    @abstractmethod
    async def launch(self, turn: Turn, host: CliHost, shell: Shell, session: Session) -> Launch: ...

    @abstractmethod
    def reader(self, turn: Turn, worktree: str, session: Session) -> Reader:
        """The reader gets each event of one run, and then an empty event, however the run ended."""

    @abstractmethod
    def _ask_login(self) -> Login: ...

    def _subscription(self) -> dict[str, str]:
        return {name: os.environ[name] for name in self.tokens if name in os.environ}

    def _output(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run the CLI outside any repository, since a repository's settings could name programs to run."""
        command, env = [self.program, *arguments], without_keys() | self._subscription()
        try:
            return subprocess.run(
                command, cwd="/", env=env, input="", capture_output=True, text=True, timeout=STATUS_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            hint = f"Install it again with `npm install -g {self.package}`."
            raise RootrunError(f"{self.title} does not work: {error}", hint) from None
