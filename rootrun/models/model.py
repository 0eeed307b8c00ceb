"""A configured model: where it is served, and what it costs."""

import os
import re
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import anyio

from rootrun.config import AgentConfig, Price
from rootrun.config.vendors import VENDORS
from rootrun.errors import RootrunError
from rootrun.events import Usage
from rootrun.models.clouds import CLOUDS
from rootrun.models.messages import Adapter, Endpoint

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

# Above this, some vendors' rates rise, and one call's reservation would take much of a node's budget.
DEFAULT_CONTEXT = 270_000
UNKNOWN_CONTEXT = 128_000
# Inference that is kept in one region costs this much more. genai-prices does not list it.
REGIONAL = 1.1
_REGIONAL_URL = re.compile(r"https://(\w+\.api\.openai\.com|api\.\w+\.mistral\.ai)\b")
_CLOUD_PREFIX = re.compile(r"^(google|arn:.*:(inference-profile|foundation-model))/")
_OLLAMA_CLOUD = re.compile(r"[:-]cloud$|//ollama\.com\b")


class Model:
    """The constructor checks the model's key and price, so that a run fails before it spends anything."""

    def __init__(self, name: str, config: AgentConfig) -> None:
        self.config = config
        self._adapter: Adapter | None = None
        self._connecting = anyio.Lock()
        self.vendor = VENDORS[config.vendor]
        self.key_env = config.api_key_env or self.vendor.key_env
        key = os.environ.get(self.key_env, "").strip()
        if self.key_env and not key:
            raise RootrunError(f"Agent '{name}' needs {self.key_env}, which is not set.", "Export it.")
        url = config.base_url or os.environ.get(f"{config.vendor.upper()}_BASE_URL") or self.vendor.url
        cloud = CLOUDS[config.vendor](name, config, key) if config.vendor in CLOUDS else None
        url = cloud.url if cloud else url
        is_chat = config.protocol == "chat"
        max_tokens = config.max_tokens or (16_000 if is_chat else 32_000)
        sdk_defaults = not (is_chat or cloud or config.base_url) and self.key_env == self.vendor.key_env
        family, vendor = config.trained_by, config.vendor
        self.endpoint = Endpoint(
            config.model_id, family, url, key, max_tokens, config.effort, vendor, sdk_defaults, cloud
        )
        local = config.vendor == "ollama" and not any(map(_OLLAMA_CLOUD.search, (url, config.model_id)))
        self._price = config.price or (Price(input=0, output=0) if local else None)
        self._served = {("", "")}  # each tier and region that a reply has named
        try:
            self.worst_case(1)
        except LookupError:
            model = config.model if config.is_api else config.model_id
            cause = f"The price of {model} is not known, so its spend could not be capped."
            hint = f"Give agent '{name}' a `price: {{input: 0, output: 0}}`, in USD per million tokens."
            raise RootrunError(cause, hint) from None

    async def connect(self) -> Adapter:
        """An SDK takes seconds to import, so this imports only the one needed, and does so in a thread."""
        async with self._connecting:
            if cloud := self.endpoint.cloud:
                await anyio.to_thread.run_sync(cloud.sign_in, abandon_on_cancel=True)
            self._adapter = self._adapter or await anyio.to_thread.run_sync(self._new_adapter)
        return self._adapter

    def _new_adapter(self) -> Adapter:
        if self.config.protocol == "anthropic":
            from rootrun.models.anthropic_messages import AnthropicMessages

            return AnthropicMessages(self.endpoint)
        if self.config.protocol == "responses":
            from rootrun.models.openai_responses import OpenAIResponses

            return OpenAIResponses(self.endpoint)
        from rootrun.models.chat_completions import ChatCompletions

        return ChatCompletions(self.endpoint)

    async def close(self) -> None:
        if self._adapter:
            await self._adapter.close()

    def cost(self, usage: Usage, tier: str = "", region: str = "") -> float:
        if price := self._price:
            # `price` has no cache rates, so reads get no discount and writes cost the usual 25% extra.
            return ((usage.input + usage.cache_write / 4) * price.input + usage.output * price.output) / 1e6
        regional = region not in ("", "global", "not_available") or _REGIONAL_URL.match(self.endpoint.url)
        dearer = self.endpoint.cloud.regional if self.endpoint.cloud else regional
        return float(self._list_price(usage, tier).total_price) * (REGIONAL if dearer else 1)

    def expect(self, tier: str, region: str) -> None:
        """From now on, reserve enough for a call that is served like this."""
        self._served.add((tier, region))

    @cached_property
    def room(self) -> int:
        """The most tokens that a request may contain."""
        window = self.config.context
        if not window:
            with suppress(LookupError):
                window = self._list_price(Usage(1, 1)).model.context_window
            window = min(window or UNKNOWN_CONTEXT, DEFAULT_CONTEXT)
        return max(window - self.endpoint.max_tokens, window // 2)

    def _list_price(self, usage: Usage, tier: str = "") -> "PriceCalculation":
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
        )
        model = _CLOUD_PREFIX.sub("", self.endpoint.model) if self.endpoint.cloud else self.endpoint.model
        context = {"service_tier": tier} if tier else None
        return genai_prices.calc_price(counts, model, provider_id=self.vendor.prices, price_context=context)

    def worst_case(self, input_tokens: int, *, replies: bool = True) -> float:
        """The cost of a call that misses the cache and, if it replies at all, reaches its output limit."""
        output = self.endpoint.max_tokens if replies else 0
        return max(self.dearest(Usage(input_tokens, output, cache_write=n)) for n in (0, input_tokens))

    def dearest(self, usage: Usage) -> float:
        """The cost of a call whose tier and region are not known."""
        return max(self.cost(usage, *served) for served in self._served)
