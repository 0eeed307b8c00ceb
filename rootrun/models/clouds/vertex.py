"""Google Cloud's Vertex AI."""

from typing import TYPE_CHECKING, Any

from rootrun.config import AgentConfig
from rootrun.errors import RootrunError
from rootrun.models.clouds.cloud import Cloud, first_set
from rootrun.models.failures import CallFailed

if TYPE_CHECKING:
    import openai

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_HOSTS = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}


class Vertex(Cloud):
    log_in = "Run `gcloud auth application-default login`, or export GOOGLE_APPLICATION_CREDENTIALS"

    def __init__(self, name: str, config: AgentConfig, key: str) -> None:
        super().__init__(name, config, key)
        self._require("google-auth")
        self._region = config.region or first_set("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION") or "global"
        self._project = config.project or first_set("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID")
        self._credentials: Any = None
        self.regional = self._region != "global"
        usual = f"https://{_HOSTS.get(self._region, f'{self._region}-aiplatform')}.googleapis.com"
        self.url = (config.base_url or first_set("VERTEX_BASE_URL") or usual).rstrip("/").removesuffix("/v1")
        if config.trained_by == "google" and "/" not in self.model:
            self.model = f"google/{self.model}"

    def sign_in(self) -> None:
        import google.auth
        from google.auth import exceptions
        from google.auth.transport.requests import Request

        try:
            if not self._credentials:
                self._credentials, project = google.auth.default([_SCOPE])
                self._project = self._project or project or ""
            if not self._credentials.valid:
                self._credentials.refresh(Request())
        except exceptions.GoogleAuthError as error:
            passing = isinstance(error, exceptions.TransportError) or error.retryable
            raise CallFailed("transient" if passing else "setup", str(error), "nothing") from None
        if not self._project:
            hint = "Give it a `project`, or export GOOGLE_CLOUD_PROJECT."
            raise RootrunError(f"Agent '{self.name}' has no Google Cloud project.", hint)

    def anthropic_client(self, **options: Any) -> Any:
        import anthropic

        options |= {"region": self._region, "project_id": self._project, "credentials": self._credentials}
        return anthropic.AsyncAnthropicVertex(base_url=f"{self.url}/v1", **options)

    def openai_client(self, **options: Any) -> "openai.AsyncOpenAI":
        import openai
        from openai.providers import vertex

        service = "publishers/openai/v1" if self.protocol == "responses" else "endpoints/openapi"
        url = f"{self.url}/v1/projects/{self._project}/locations/{self._region}/{service}"
        return openai.AsyncOpenAI(provider=vertex(base_url=url, credentials=self._credentials), **options)
