"""What an adapter does for one CLI: find it, say how it is paid for, and run it once."""

import os
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, Self

from rootrun.agents.clis.session import Session
from rootrun.agents.turn import Turn
from rootrun.config import AgentConfig, Role
from rootrun.config.vendors import VENDORS
from rootrun.errors import RootrunError
from rootrun.workspace import CliHost, Output, Report
from rootrun.workspace.clis import Shell

Login = Literal["plan", "metered", "none"]


@dataclass(frozen=True)
class Prompts:
    first: str  # for a new session
    later: str  # for one that has been briefed


class Adapter(ABC):
    title: str
    vendor: str
    model: str
    install: str  # how, to follow "Install it"
    log_in: str
    hears_revisions: ClassVar[bool] = False  # it can be stopped during a turn, and told of a revision
    reports_cost: ClassVar[bool] = False
    reports_later: ClassVar[bool] = False  # the cost of a run that was cut short, once its session continues

    def __init__(self, name: str, config: AgentConfig) -> None:
        self.key = os.environ.get(config.api_key_env or "", "").strip()
        if config.api_key_env and not self.key:
            raise RootrunError(f"Agent '{name}' needs {config.api_key_env}, which is not set.", "Export it.")
        self.name = name
        self.config = config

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
        if self.vendor not in VENDORS:
            return f"{self.log_in}, or name the variable that holds its key in the agent's `api_key_env`"
        key = VENDORS[self.vendor].key_env
        return f"{self.log_in}, or pay by the token with `api_key_env: {key}` in the agent's config"

    def find(self, program: str) -> str:
        if not (found := shutil.which(program)):
            missing = "is not a program" if "/" in program else "is not on PATH"
            cause = f"Agent '{self.name}' cannot start: {program} {missing}."
            raise RootrunError(cause, f"Install it {self.install}.")
        return os.path.abspath(found)

    def logged_in(self) -> Self:
        if self.login == "none":
            cause = f"Agent '{self.name}' cannot work: {self.title} is not logged in."
            raise RootrunError(cause, f"{self.remedy}.")
        return self

    def check_role(self, role: Role) -> None:
        """Raise RootrunError if the CLI cannot fill this role on this machine."""
        return None

    @abstractmethod
    async def run(
        self, turn: Turn, host: CliHost, shell: Shell, session: Session, prompts: Prompts, report: Report
    ) -> Output:
        """Run the CLI once. `report` takes the events of stream.py, and dictionaries for the transcript."""

    @abstractmethod
    def _ask_login(self) -> Login: ...
