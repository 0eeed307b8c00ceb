"""The code shared by the two adapters that use OpenAI's SDK."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import openai

from rootrun.base.proxy import client_options
from rootrun.models import failures
from rootrun.models import messages as m


def function_spec(tool: m.Tool) -> dict[str, object]:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}


class OpenAIClient:
    def __init__(self, endpoint: m.Endpoint) -> None:
        self._endpoint = endpoint
        key = endpoint.key or "none"  # given no key, the SDK would send OPENAI_API_KEY to any server
        http = openai.DefaultAsyncHttpxClient(**client_options(endpoint.url))
        usual = partial(openai.AsyncOpenAI, api_key=key, base_url=endpoint.url)
        client = endpoint.cloud.openai_client if endpoint.cloud else usual
        self._client = client(max_retries=0, http_client=http)
        if not endpoint.sdk_defaults:
            # From OPENAI_CUSTOM_HEADERS, OPENAI_ORG_ID and OPENAI_PROJECT_ID. No option turns that off.
            self._client._custom_headers = {}
            self._client.organization = self._client.project = None

    async def close(self) -> None:
        await self._client.close()

    @asynccontextmanager
    async def _failures(self) -> AsyncIterator[failures.Progress]:
        progress = failures.Progress()
        try:
            yield progress
        except openai.APIStatusError as error:
            raise failures.http_failure(error.status_code, str(error.body), error.response.headers) from None
        except openai.APIConnectionError as error:
            raise failures.connection_failure(error) from None
        except openai.APIError as error:
            # Once a stream has started, OpenRouter puts the HTTP status in the error's body.
            code = error.body.get("code") if isinstance(error.body, dict) else None
            status = code if isinstance(code, int) and 400 <= code < 600 else 200
            raise progress.failure(str(error.body), status) from None
        except ValueError as error:  # the SDK could not parse what was streamed
            raise failures.CallFailed("transient", str(error)) from None
