"""Microsoft Foundry, which includes Azure OpenAI."""

import logging
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rootrun.config import AgentConfig
from rootrun.errors import RootrunError
from rootrun.models.clouds.cloud import Cloud, first_set
from rootrun.models.failures import CallFailed

if TYPE_CHECKING:
    import openai

_SCOPE = "https://ai.azure.com/.default"

logging.getLogger("azure").addHandler(logging.NullHandler())  # its errors reach us as exceptions


class Azure(Cloud):
    log_in = "Run `az login`, or name the variable that holds the resource's key in `api_key_env`"

    def __init__(self, name: str, config: AgentConfig, key: str) -> None:
        # Each SDK's variables may describe a different resource, so each address keeps its own key.
        resource = first_set("ANTHROPIC_FOUNDRY_RESOURCE")
        foundry = first_set("ANTHROPIC_FOUNDRY_BASE_URL") or (
            resource and f"https://{resource}.services.ai.azure.com"
        )
        resources = [
            (first_set("AZURE_OPENAI_ENDPOINT"), "AZURE_OPENAI_API_KEY"),
            (foundry, "ANTHROPIC_FOUNDRY_API_KEY"),
        ]
        resources = resources[::-1] if config.protocol == "anthropic" else resources
        url, key_env = next((found for found in resources if found[0] and not config.base_url), resources[0])
        super().__init__(name, config, key or first_set(key_env))
        if not (url := config.base_url or url):
            hint = (
                "Give it `base_url: https://RESOURCE.services.ai.azure.com`, or export AZURE_OPENAI_ENDPOINT."
            )
            raise RootrunError(f"Agent '{name}' has no Azure endpoint.", hint)
        # The portal shows an endpoint with any of these paths.
        self.url = re.sub(r"(?<=[^/])(/(openai|anthropic|models|api/projects)([/?].*)?|/+)$", "", url)
        self.regional = config.region not in (None, "global")
        self._new_token: Callable[[], str] | None = None
        self._token = ""
        if not self.key:
            self._require("azure-identity")

    def sign_in(self) -> None:
        if self.key:
            return
        from azure.core.exceptions import AzureError
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider

        try:
            self._new_token = self._new_token or get_bearer_token_provider(DefaultAzureCredential(), _SCOPE)
            self._token = self._new_token()
        except (AzureError, ValueError, OSError) as error:
            raise CallFailed("setup", str(error), "nothing") from None

    def anthropic_client(self, **options: Any) -> Any:
        import anthropic

        options |= {"api_key": self.key} if self.key else {"azure_ad_token_provider": self._current_token}
        return anthropic.AsyncAnthropicFoundry(base_url=f"{self.url}/anthropic", **options)

    def openai_client(self, **options: Any) -> "openai.AsyncOpenAI":
        """Azure's v1 API is for the plain client. The SDK's Azure client is for the older, dated versions."""
        import openai

        key = self.key or self._current_token
        return openai.AsyncOpenAI(base_url=f"{self.url}/openai/v1", api_key=key, **options)

    async def _current_token(self) -> str:
        return self._token
