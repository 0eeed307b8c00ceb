"""Amazon Bedrock."""

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rootrun.config import AgentConfig
from rootrun.errors import RootrunError
from rootrun.models.clouds.cloud import Cloud, first_set
from rootrun.models.failures import CallFailed

if TYPE_CHECKING:
    import openai

# Inference profiles, ARNs and versioned ids are served by bedrock-runtime, and plain ids by bedrock-mantle.
_RUNTIME = re.compile(r"^(global|us|us-gov|eu|apac|au|ca|in|jp)\.|:|-v\d+$")


class Bedrock(Cloud):
    log_in = "Run `aws sso login` or `aws configure`, or export AWS_BEARER_TOKEN_BEDROCK"

    def __init__(self, name: str, config: AgentConfig, key: str) -> None:
        super().__init__(name, config, key or first_set("AWS_BEARER_TOKEN_BEDROCK"))
        self._require("boto3")
        self._region = config.region or first_set("AWS_REGION") or self._session.region_name
        if not self._region:
            hint = "Give it a `region`, export AWS_REGION, or set one in your AWS profile."
            raise RootrunError(f"Agent '{name}' has no AWS region.", hint)
        self._runtime = bool(_RUNTIME.search(self.model))
        usual = (
            f"https://bedrock-runtime.{self._region}.amazonaws.com"
            if self._runtime
            else f"https://bedrock-mantle.{self._region}.api.aws"
        )
        self.url = (config.base_url or first_set("BEDROCK_BASE_URL") or usual).rstrip("/")

    def sign_in(self) -> None:
        from botocore import exceptions

        if self.key:
            return
        try:
            if not (credentials := self._session.get_credentials()):
                raise exceptions.NoCredentialsError
            credentials.get_frozen_credentials()
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise CallFailed("transient", str(error), "nothing") from None
        except (exceptions.BotoCoreError, exceptions.ClientError, OSError, RuntimeError) as error:
            raise CallFailed("setup", str(error), "nothing") from None

    def anthropic_client(self, **options: Any) -> Any:
        import anthropic

        options |= {"aws_region": self._region, "api_key": self.key or None}
        if self._runtime:
            return anthropic.AsyncAnthropicBedrock(base_url=self.url, **options)
        return anthropic.AsyncAnthropicBedrockMantle(base_url=f"{self.url}/anthropic", **options)

    def openai_client(self, **options: Any) -> "openai.AsyncOpenAI":
        import openai
        from openai.providers import bedrock

        # On bedrock-mantle, only OpenAI's closed models are under /openai.
        path = "/openai/v1" if self._runtime or self.protocol == "responses" else "/v1"
        provider = bedrock(
            endpoint="runtime" if self._runtime else "mantle",
            region=self._region,
            base_url=self.url + path,
            api_key=self.key or None,
        )
        return openai.AsyncOpenAI(provider=provider, **options)

    @cached_property
    def _session(self) -> Any:
        import boto3
        from botocore.exceptions import BotoCoreError

        try:
            return boto3.Session()
        except BotoCoreError as error:
            hint = "Check AWS_PROFILE and ~/.aws/config."
            raise RootrunError(f"Agent '{self.name}' cannot read its AWS settings. {error}", hint) from None
