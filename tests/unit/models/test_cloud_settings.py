"""The address, family and price that a cloud's model gets from its config."""

from importlib import metadata

import pytest

from rootrun.config import AgentConfig
from rootrun.errors import RootrunError
from rootrun.events import Usage
from rootrun.models.model import Model

AZURE = "https://mine.services.ai.azure.com"
ARN = "bedrock:arn:aws:bedrock:us-east-1:123456789012"
RUNTIME, MANTLE = (
    "https://bedrock-runtime.us-east-1.amazonaws.com",
    "https://bedrock-mantle.us-east-1.api.aws",
)


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setattr("os.environ", {"AWS_REGION": "us-east-1", "ANTHROPIC_FOUNDRY_RESOURCE": "mine"})


@pytest.mark.parametrize(
    ("model", "more", "url", "family", "usd_per_million"),
    [
        ("bedrock:global.anthropic.claude-opus-5-5", {}, RUNTIME, "anthropic", 4),
        ("bedrock:us.anthropic.claude-opus-5-5", {}, RUNTIME, "anthropic", 4.4),
        (f"{ARN}:inference-profile/us.anthropic.claude-opus-5-5", {}, RUNTIME, "anthropic", 4.4),
        ("bedrock:openai.gpt-6.2-sol", {}, MANTLE, "openai", 2.2),
        ("bedrock:qwen.qwen3-coder-480b-a35b-v1:0", {}, RUNTIME, "qwen", 0.45),
        ("vertex:claude-opus-5-5", {}, "https://aiplatform.googleapis.com", "anthropic", 4),
        (
            "vertex:claude-opus-5-5",
            {"region": "us-east5"},
            "https://us-east5-aiplatform.googleapis.com",
            "anthropic",
            4.4,
        ),
        (
            "vertex:google/gemini-4-neon",
            {"region": "eu"},
            "https://aiplatform.eu.rep.googleapis.com",
            "google",
            3.3,
        ),
        ("azure:claude-opus-5-5", {}, AZURE, "anthropic", 4),
        (
            "azure:gpt-6.2-sol",
            {"base_url": f"{AZURE}/openai/v1/", "deployment": "claude"},
            AZURE,
            "openai",
            2,
        ),
        (
            "azure:gpt-6.2-sol",
            {"base_url": "https://openai/", "region": "eu"},
            "https://openai",
            "openai",
            2.2,
        ),
    ],
)
def test_address_family_and_price(model, more, url, family, usd_per_million):
    found = Model("it", AgentConfig(model=model, **more))
    assert (found.endpoint.url, found.endpoint.family) == (url, family)
    assert found.cost(Usage(1000, 0)) * 1000 == pytest.approx(usd_per_million)


@pytest.mark.parametrize("model", [f"{ARN}:application-inference-profile/9o47k1b2c3", "azure:production"])
def test_a_name_of_the_users_own_shows_no_family(model):
    with pytest.raises(ValueError, match="family is not known") as raised:
        AgentConfig(model=model)
    assert "`deployment`" in str(raised.value.errors())


@pytest.mark.parametrize("model", ["bedrock:openai.gpt-6.2-sol", "vertex:gemini-4-neon", "azure:gpt-6.2-sol"])
def test_a_missing_package_names_its_extra(monkeypatch, model):
    monkeypatch.setattr(metadata, "version", lambda _: metadata.distribution("not-installed"))
    with pytest.raises(RootrunError, match=rf"pip install \"\.\[{model.partition(':')[0]}\]\""):
        Model("it", AgentConfig(model=model))
