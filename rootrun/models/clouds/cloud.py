"""What the adapters need from a cloud: an address, a signed-in client, and the model's name there."""

import os
from abc import ABC, abstractmethod
from importlib import metadata
from typing import TYPE_CHECKING, Any, ClassVar

from rootrun.config import AgentConfig
from rootrun.errors import RootrunError

if TYPE_CHECKING:
    import openai


class Cloud(ABC):
    """The constructor checks what it can without the network, so that a run fails before it spends."""

    log_in: ClassVar[str]
    url: str
    regional = False  # calls cost more than genai-prices lists

    def __init__(self, name: str, config: AgentConfig, key: str) -> None:
        self.name, self.config, self.key = name, config, key
        self.model = config.deployment or config.model_id
        self.protocol = config.protocol

    @abstractmethod
    def sign_in(self) -> None:
        """Get or renew the credentials before a call, or raise CallFailed. This blocks."""

    @abstractmethod
    def anthropic_client(self, **options: Any) -> Any:
        """The SDK's clients for the clouds have `messages`, but no common base class."""

    @abstractmethod
    def openai_client(self, **options: Any) -> "openai.AsyncOpenAI": ...

    def _require(self, package: str) -> None:
        try:
            metadata.version(package)
        except metadata.PackageNotFoundError:
            hint = f'In a clone of rootrun, run `pip install ".[{self.config.vendor}]"`.'
            hint += " If you installed it with pipx or uv, give that path to them instead, with --force."
            raise RootrunError(f"Agent '{self.name}' needs the package {package}.", hint) from None


def first_set(*names: str) -> str:
    return next((value for name in names if (value := os.environ.get(name, "").strip())), "")
