"""Bedrock, Vertex and Azure, through the real SDKs and credential chains, in a loopback-only network."""

import json
import os
import socket
import ssl
import tempfile
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from rootrun.agents.api.agent import ModelAgent
from rootrun.agents.turn import Turn, TurnContext, ask, schema_of
from rootrun.config import AgentConfig
from rootrun.errors import RootrunError
from rootrun.record.log import Log
from rootrun.roles.answers import Work
from tests.support.agents import services
from tests.support.loopback import Call, Fail, Say, clouds
from tests.support.offline import offline_world
from tests.support.scripts import READY, WRITE, step
from tests.support.world import node

NO_METADATA = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
}
AWS = {
    "AWS_ACCESS_KEY_ID": clouds.AWS_ID,
    "AWS_SECRET_ACCESS_KEY": clouds.AWS_SECRET,
    "AWS_SESSION_TOKEN": clouds.AWS_SESSION,
    "AWS_REGION": "us-east-1",
}
BEDROCK_KEY = {"AWS_BEARER_TOKEN_BEDROCK": clouds.BEDROCK_KEY, "AWS_REGION": "us-east-1"}
PROFILE = f"""[profile work]
region = eu-west-1
aws_access_key_id = {clouds.AWS_ID}
aws_secret_access_key = {clouds.AWS_SECRET}
aws_session_token = {clouds.AWS_SESSION}
"""
ARN = "arn:aws:bedrock:us-east-1:1:application-inference-profile/abc"
STREAM = "invoke-with-response-stream"


@cache
def private_key(name):
    return rsa.generate_private_key(65537, 2048)


def pem(key):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(*form).decode()


def service_account(world, key="account"):
    account = {"type": "service_account", "project_id": "from-file", "client_email": "runner@example.com"}
    account |= {"private_key": pem(private_key(key)), "token_uri": f"{world.cloud.url}/token"}
    world.home_file(f"{key}.json", json.dumps(account))
    return {"GOOGLE_APPLICATION_CREDENTIALS": str(world.home / f"{key}.json")}


class EitherScheme(socket.socket):
    """Microsoft's library takes only an https authority, so the listener speaks TLS on request."""

    def accept(self):
        connection, address = super().accept()
        is_tls = connection.recv(1, socket.MSG_PEEK) == b"\x16"
        return self.tls.wrap_socket(connection, server_side=True) if is_tls else connection, address


def service_principal(world):
    key, now, name = private_key("tls"), datetime.now(UTC), x509.Name.from_rfc4514_string("CN=localhost")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()
    world.home_file("tls.pem", certificate + pem(key))
    world.cloud.socket.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    world.cloud.socket.tls.load_cert_chain(world.home / "tls.pem")
    return {
        "AZURE_AUTHORITY_HOST": f"https://localhost:{world.cloud.server_address[1]}",
        "AZURE_TENANT_ID": "adfs",  # with any other, the library would ask Microsoft about the authority
        "AZURE_CLIENT_ID": "runner",
        "AZURE_CLIENT_SECRET": clouds.AZURE_SECRET,
        "REQUESTS_CA_BUNDLE": str(world.home / "tls.pem"),
    }


def look_then_submit(request):
    if "denied" in request.model:
        return Fail(403, message="You don't have access to the model.")
    return Say(READY) if request.results else Say(Call("look", {}))


@pytest.fixture
def world(tmp_path):
    with offline_world(tmp_path) as made:
        made.cloud = server = made.server(look_then_submit)
        server.socket = EitherScheme(fileno=server.socket.detach())
        server.RequestHandlerClass, server.signed_in = clouds.CloudHandler, []
        server.google_key = private_key("account").public_key()
        made.env |= NO_METADATA | dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY"], "not-for-a-cloud")
        made.env |= dict.fromkeys(["ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"], "x: not-for-a-cloud")
        with server:
            yield made
        assert server.rejected == []
        assert not any("not-for-a-cloud" in str(request.headers) for request in server.requests)


@contextmanager
def exported(variables):
    os.environ.update(variables)
    yield
    for name in variables:
        del os.environ[name]


async def take_turns(url, cases):
    """For each agent and environment, the commit message that it answers with, or its error."""
    from anthropic._cloud_clients.aws._auth import _get_session

    results = []
    for settings, variables in cases:
        _get_session.cache_clear()  # the SDK would keep the first case's credentials
        with exported(variables), tempfile.TemporaryDirectory() as folder:
            turn = Turn("a", "specialist", "implement", 1, "Work.", "Go.", {}, schema_of(Work))
            try:
                agent = ModelAgent("it", AgentConfig(base_url=url, **settings), services(Log(Path(folder))))
                answer = await ask(agent, turn, TurnContext(None, lambda: nullcontext([])), Work, 1, None)
                results.append(answer.message)
                await agent.aclose()
            except RootrunError as error:
                results.append(str(error))
    return results


def assert_served(world, *cases):
    """A case has a model or settings, an environment, and the path, model and signer to expect."""
    agents = [({"model": agent} if isinstance(agent, str) else agent, env) for agent, env, *_ in cases]
    assert world.call(take_turns, world.cloud.url, agents) == ["Add a"] * len(cases)
    seen = zip(world.cloud.signed_in, world.cloud.requests, strict=True)
    assert [(path, request.model, who) for (path, who), request in seen] == [
        tuple(case[2:]) for case in cases for _ in ("the tool call", "its result")
    ]


def test_bedrock(world):
    world.home_file(".aws/config", PROFILE)
    claude, gpt, qwen = "anthropic.claude-opus-5-5", "openai.gpt-6.2-sol", "qwen.qwen3-coder-480b-a35b-v1:0"
    runtime, mantle, profile = "us-east-1/bedrock", "us-east-1/bedrock-mantle", {"AWS_PROFILE": "work"}
    by_arn = {"model": f"bedrock:us.{claude}", "deployment": ARN}
    in_tokyo = {"model": f"bedrock:global.{gpt}", "region": "ap-northeast-1"}
    assert_served(
        world,
        (f"bedrock:global.{claude}", AWS, f"/model/global.{claude}/{STREAM}", f"global.{claude}", runtime),
        (
            f"bedrock:eu.{claude}",
            profile,
            f"/model/eu.{claude}/{STREAM}",
            f"eu.{claude}",
            "eu-west-1/bedrock",
        ),
        (by_arn, AWS, f"/model/{ARN.replace('/', '%2F')}/{STREAM}", ARN, runtime),
        (
            f"bedrock:us.{claude}",
            BEDROCK_KEY,
            f"/model/us.{claude}/{STREAM}",
            f"us.{claude}",
            clouds.BEDROCK_KEY,
        ),
        (f"bedrock:{claude}", AWS, "/anthropic/v1/messages", claude, mantle),
        (f"bedrock:{gpt}", AWS, "/openai/v1/responses", gpt, mantle),
        (f"bedrock:{gpt}", BEDROCK_KEY, "/openai/v1/responses", gpt, clouds.BEDROCK_KEY),
        (in_tokyo, AWS, "/openai/v1/responses", f"global.{gpt}", "ap-northeast-1/bedrock"),
        (f"bedrock:{qwen}", AWS, "/openai/v1/chat/completions", qwen, runtime),
    )
    first, second = (used for _, used in world.cloud.billed[:2])
    assert second["cache_read"] == first["cache_write"] and second["cache_write"] > 0


def test_vertex(world):
    env, claude, token = service_account(world), "claude-opus-5-5", clouds.GOOGLE_TOKEN
    usual, predict = (
        "/v1/projects/from-file/locations/global",
        f"publishers/anthropic/models/{claude}:streamRawPredict",
    )
    named = {"model": f"vertex:{claude}", "project": "mine", "region": "us-east5"}
    gpt = {"model": "vertex:gpt-6.2-sol", "price": {"input": 2, "output": 10}}
    assert_served(
        world,
        (f"vertex:{claude}", env, f"{usual}/{predict}", claude, token),
        (named, env, f"/v1/projects/mine/locations/us-east5/{predict}", claude, token),
        (
            "vertex:gemini-4-neon",
            env,
            f"{usual}/endpoints/openapi/chat/completions",
            "google/gemini-4-neon",
            token,
        ),
        (gpt, env, f"{usual}/publishers/openai/v1/responses", "gpt-6.2-sol", token),
    )


def test_azure(world):
    entra, claude, gpt = service_principal(world), "claude-opus-5-5", "gpt-6.2-sol"
    key, token = clouds.AZURE_KEY, clouds.AZURE_TOKEN
    deployed = {"model": f"azure:{gpt}", "deployment": "production", "api_key_env": "MINE"}
    assert_served(
        world,
        (f"azure:{gpt}", {"AZURE_OPENAI_API_KEY": key}, "/openai/v1/responses", gpt, key),
        (deployed, {"MINE": key}, "/openai/v1/responses", "production", key),
        (f"azure:{gpt}", entra, "/openai/v1/responses", gpt, token),
        (f"azure:{claude}", {"ANTHROPIC_FOUNDRY_API_KEY": key}, "/anthropic/v1/messages", claude, key),
        (f"azure:{claude}", entra, "/anthropic/v1/messages", claude, token),
        ("azure:grok-4.7", entra, "/openai/v1/chat/completions", "grok-4.7", token),
    )


def test_missing_and_wrong_credentials_say_how_to_log_in(world):
    aws, google, azure = (
        {"model": model}
        for model in ("bedrock:us.anthropic.claude-opus-5-5", "vertex:gemini-4-neon", "azure:gpt-6.2-sol")
    )
    cases = [
        (aws, {"AWS_REGION": "us-east-1"}, "Unable to locate credentials", "aws sso login"),
        (aws, AWS | {"AWS_SECRET_ACCESS_KEY": "wrong"}, "HTTP 403", "aws sso login"),
        (aws | {"deployment": "us.denied"}, AWS, "have access", "may use the model"),
        (aws, {"AWS_PROFILE": "none"}, "could not be found", "AWS_PROFILE"),
        (aws, {}, "no AWS region", "AWS_REGION"),
        (google, {}, "credentials were not found", "gcloud auth"),
        (google, service_account(world, "revoked"), "invalid_grant", "gcloud auth"),
        (azure, {}, "EnvironmentCredential", "az login"),
        (azure, service_principal(world) | {"AZURE_CLIENT_SECRET": "wrong"}, "invalid_grant", "az login"),
    ]
    said = world.call(take_turns, world.cloud.url, [case[:2] for case in cases])
    for text, (*_, cause, hint) in zip(said, cases, strict=True):
        assert cause in text and hint in text.partition("Hint:")[2], text


def test_a_node_lands_with_a_family_from_each_of_two_clouds(world):
    world.env |= (
        AWS | service_account(world) | dict.fromkeys(["BEDROCK_BASE_URL", "VERTEX_BASE_URL"], world.cloud.url)
    )
    look = Call("bash", {"command": 'env; cat "$GOOGLE_APPLICATION_CREDENTIALS"'})

    def script(request):
        if step(request) == "review":
            return Say(Call("submit", {"findings": []}))
        return Say(READY) if request.results else Say(WRITE, look)

    world.cloud.script = script
    agents = {
        "aws": {"model": "bedrock:us.anthropic.claude-opus-5-5"},
        "gcp": {"model": "vertex:claude-opus-5-5"},
    }
    world.config(agents=agents)
    world.graph(node("a"))
    assert "Only one model family is available: anthropic" in world.drain(code=2)
    world.config(agents=agents | {"gcp": {"model": "vertex:gemini-4-neon"}})
    world.drain()
    assert world.file("a.txt") == "one"
    shown = world.cloud.requests[1].results[1]
    assert "AWS_REGION=" in shown and "AWS_SE" not in shown and "AWS_ACCESS" not in shown
    del world.env["AWS_SECRET_ACCESS_KEY"]
    said = world.rootrun("doctor", "--try", code=2)
    assert (
        "fail  call aws" in said and "aws sso login" in said and "ok    call gcp: It answered, for $" in said
    )
