"""Where servers differ: their errors, their streams, and the tools and headers that they may be sent."""

import copy
import email.utils
import json
import time

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rootrun.agents.api.calls import Caller
from rootrun.agents.api.transcript import Transcript
from rootrun.agents.turn import Turn, schema_of
from rootrun.config import AgentConfig
from rootrun.config.vendors import VENDORS
from rootrun.errors import Unavailable
from rootrun.events import Usage
from rootrun.models.failures import CallFailed, http_failure
from rootrun.models.messages import Prompt, Result, Tool
from rootrun.models.model import Model
from rootrun.models.portable import portable
from rootrun.record.log import Log
from rootrun.roles.answers import Work
from tests.support.agents import services
from tests.support.loopback import Call, Fail, Say, Server
from tests.support.loopback.server import Handler
from tests.support.scripts import THREE, WIRES, in_order

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
FREE = {"input": 0, "output": 0}  # so nothing is written to the user's ledger
NOW = Tool("now", "The time.", {"type": "object"})


class Client:
    """One model and its conversation, in this process."""

    def __init__(self, folder, patch):
        self.folder, self.patch = folder, patch
        self.history = Transcript(folder / "transcript.jsonl")
        self.history.add(Prompt("Go.", 1))

    def call(self, server, model, tools=(NOW,), **options):
        for name, vendor in VENDORS.items():
            self.patch.setenv(f"{name.upper()}_BASE_URL", f"{server.url}/v1")
            self.patch.setenv(vendor.key_env or "UNUSED", f"{name}-key")
        for name, value in server.env.items():
            self.patch.setenv(name, value)
        config = AgentConfig(model=model, price=FREE, **options)

        async def complete():
            log, made = Log(self.folder / "run"), Model("model", config)
            caller = Caller(made, services(log, retries=1))
            turn = Turn("a", "specialist", "implement", 1, "", "", {}, {})
            try:
                return await caller.complete(turn, "System.", tools, self.history)
            finally:
                await made.close()

        reply = anyio.run(complete)
        self.history.add(reply)
        return reply


@pytest.fixture
def client(tmp_path, monkeypatch):
    return Client(tmp_path, monkeypatch)


class Recital(Server):
    """Answers every request with the same Chat Completions chunks."""

    def __init__(self, *chunks):
        super().__init__(None)
        self.RequestHandlerClass = Reciter
        self.chunks = chunks


class Reciter(Handler):
    def do_POST(self):
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.send_stream([*(f"data: {json.dumps(chunk)}\n\n" for chunk in self.server.chunks), ""], {})


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def calling(arguments):
    call = {"index": 0, "id": "abcdefghi", "function": {"name": "now", "arguments": arguments}}
    return delta("tool_calls", tool_calls=[call])


def replayed(client, model, *chunks):
    """The assistant message that goes back after a reply of these chunks and a call."""
    with Recital(*chunks, calling("{}")) as server:
        client.call(server, model)
        client.history.add(Result("abcdefghi", "Noon."))
        client.call(server, model)
    return server.requests[1]["messages"][2]


def gemini_limit(quota, delay=None):
    details = [{"violations": [{"quotaId": quota}]}, *([{"retryDelay": delay}] if delay else [])]
    message = "You exceeded your current quota, please check your plan and billing details."
    return str([{"error": {"code": 429, "message": message, "details": details}}])


@pytest.mark.parametrize(
    ("status", "detail", "kind"),
    [
        (
            429,
            "Rate limit reached. Add a payment method at https://platform.openai.com/account/billing.",
            "busy",
        ),
        (429, "{'code': 'credit_balance_exhausted', 'type': None}", "quota"),
        (429, "{'code': 'organization_usage_limit_exceeded'}", "quota"),
        (429, "Your team has used all available credits or reached its monthly spending limit.", "quota"),
        (403, "Your team has used all available credits or reached its monthly spending limit.", "quota"),
        (429, gemini_limit("GenerateRequestsPerDayPerProjectPerModel", "20s"), "quota"),
        (429, gemini_limit("GenerateRequestsPerMinutePerProjectPerModel"), "busy"),
        (400, "API key not valid. Please pass a valid API key.", "setup"),
        (400, "Incorrect API key provided. You can obtain an API key from https://console.x.ai.", "setup"),
        (200, "{'code': 'data_residency_mismatch'}", "setup"),
        (
            400,
            "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
            "too_long",
        ),
        (400, "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000", "too_long"),
    ],
)
def test_each_vendors_wording_is_understood(status, detail, kind):
    assert http_failure(status, detail, {}).kind == kind


@pytest.mark.parametrize(
    ("detail", "headers", "seconds"),
    [
        ("", {"retry-after-ms": "1500", "retry-after": "2"}, 1.5),
        ("", {"retry-after-ms": "soon", "retry-after": "2.5"}, 2.5),
        ("", {"retry-after": email.utils.formatdate(1_000_600, usegmt=True)}, 600),
        ("", {"retry-after": "inf"}, 0),
        ("insufficient_quota", {"retry-after": "900"}, 900),
        (gemini_limit("RequestsPerMinute", "34.5s"), {}, 34.5),
        (gemini_limit("RequestsPerDay", "34.5s"), {}, 0),
        ("Please try again in 8.261s. Visit", {"retry-after": "1"}, 8.261),
        ("Please try again in 250ms.", {}, 0.25),
        ("Please try again in 1h2m3.5s.", {}, 3723.5),
        ("Please retry after 26 seconds.", {}, 26),
        ("Try again in 2 minutes.", {}, 120),
        ("Try again in a moment.", {}, 0),
        ("You will regain access on 1970-01-13 at 00:00 UTC.", {}, 36_800),
        ("You will regain access on 1970-13-13 at 00:00 UTC.", {}, 0),
    ],
)
def test_the_wait_that_a_server_asks_for(monkeypatch, detail, headers, seconds):
    monkeypatch.setattr(time, "time", lambda: 1_000_000)
    assert http_failure(429, detail, headers).retry_after == seconds


@pytest.mark.parametrize("wire", ["anthropic", "responses"])
def test_x_should_retry_overrules_the_status(client, wire):
    again, never = (Fail(s, headers={"x-should-retry": v}) for s, v in ((400, "true"), (500, "false")))
    with Server(in_order(again, Say(text="Hello."), never)) as server:
        assert client.call(server, WIRES[wire]).text == "Hello."
        client.history.add(Prompt("Again.", 1))
        with pytest.raises(Unavailable, match="is unavailable"):
            client.call(server, WIRES[wire])
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("code", "kind"), [(402, "quota"), (400, "rejected"), (429, "busy"), (3001, "transient")]
)
def test_an_error_inside_a_stream_is_read_by_its_code(code, kind):
    with Recital(delta(content="So"), {"error": {"code": code, "message": "Provider error"}}) as server:
        config = AgentConfig(model="chat:qwen3", base_url=server.url, price=FREE)

        async def complete():
            wire = await Model("model", config).connect()
            with pytest.raises(CallFailed) as caught:
                await wire.complete("System.", [], [Prompt("Go.", 1)])
            await wire.close()
            return caught.value

        failure = anyio.run(complete)
    assert (failure.kind, failure.billable) == (kind, "everything")


def test_geminis_filter_is_a_refusal(client):
    with Recital(delta("content_filter: PROHIBITED_CONTENT")) as server:
        assert client.call(server, WIRES["gemini"]).stop == "refused"


@pytest.mark.parametrize(("sent", "read"), [("", "{}"), ({"zone": "UTC"}, '{"zone": "UTC"}')])
def test_arguments_are_json_text_however_they_arrive(client, sent, read):
    with Recital(calling(sent)) as server:
        assert client.call(server, WIRES["mistral"]).calls[0].arguments == read


@pytest.mark.parametrize(
    ("model", "extras"),
    [
        (WIRES["mistral"], set()),
        ("openrouter:mistralai/mistral-large", {"stream_options"}),
        ("openrouter:anthropic/claude-opus-5-5", {"stream_options", "cache_control"}),
    ],
)
def test_fields_that_depend_on_who_serves_the_model(client, model, extras):
    with Recital(calling("{}") | {"usage": {"prompt_tokens": 9, "completion_tokens": 2}}) as server:
        assert client.call(server, model).usage == Usage(9, 2)
    assert server.requests[0].keys() - {"model", "messages", "tools", "max_tokens", "stream"} == extras


def test_openrouters_reasoning_goes_back_in_whole_blocks(client):
    text, sealed = {"type": "reasoning.text"}, {"type": "reasoning.encrypted", "index": 1, "data": "x"}
    pieces = [
        text | {"index": 0, "text": "Let", "signature": None},
        text | {"index": 0, "text": " me see."},
        text | {"index": 0, "signature": "first"},
        text | {"index": 1, "text": "More.", "signature": "second"},
        sealed,
    ]
    chunks = [delta(reasoning_details=[piece]) for piece in pieces]
    assert replayed(client, "openrouter:anthropic/claude-opus-5-5", *chunks)["reasoning_details"] == [
        text | {"index": 0, "text": "Let me see.", "signature": "first"},
        *pieces[3:],
    ]


def test_mistrals_thinking_goes_back_with_its_signature(client):
    def thinking(text, **fields):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}], **fields}

    chunks = [delta(content=[thinking("Let")]), delta(content=[thinking(" me see.", signature="signed")])]
    assert replayed(client, WIRES["mistral"], *chunks, delta(content="Asking."))["content"] == [
        thinking("Let me see.", signature="signed"),
        {"type": "text", "text": "Asking."},
    ]


@pytest.mark.parametrize(("thought", "back"), [("", " "), ("Hm.", "Hm.")])
def test_deepseek_always_gets_reasoning_back(client, thought, back):
    message = replayed(client, "deepseek:deepseek-v4-pro", delta(reasoning_content=thought))
    assert message["reasoning_content"] == back


@pytest.mark.parametrize(
    ("wire", "setting", "sent"),
    [
        ("gemini", None, False),
        *((wire, None, True) for wire in ("anthropic", "responses")),
        *((wire, s, False) for wire in ("anthropic", "responses") for s in ("base_url", "api_key_env")),
    ],
)
def test_an_sdks_own_variables_reach_only_its_own_server(client, monkeypatch, wire, setting, sent):
    prefix = "ANTHROPIC" if wire == "anthropic" else "OPENAI"
    with Server(in_order(Say(text="Hello."))) as server:
        headers = "X-Gateway: private" + ("" if sent else "\nauthorization: Bearer private")
        monkeypatch.setenv(f"{prefix}_CUSTOM_HEADERS", headers)
        monkeypatch.setenv("OPENAI_ORG_ID", "private-org")
        monkeypatch.setenv("OPENAI_PROJECT_ID", "private-project")
        monkeypatch.setenv("OTHER_KEY", server.env[f"{prefix}_API_KEY"])
        values = {"base_url": server.env[f"{prefix}_BASE_URL"], "api_key_env": "OTHER_KEY"}
        client.call(server, WIRES[wire], **({setting: values[setting]} if setting else {}))
    assert ("private" in str(server.requests[0].headers)) == sent


def record(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize("wire", THREE)
def test_every_wire_takes_any_tool_and_calls_keep_its_names(client, wire):
    either = record(**{"$filter": STRING, "id": INTEGER}) | {"oneOf": [{"required": ["$filter"]}, {}]}
    names = ["files.find", "files/find", "3d", "x" * 100]
    tools = [Tool(name, "", either) for name in names] + [Tool("bare", "", {})]

    def call_each(request):
        offered = request.body["tools"][0]
        schema = offered.get("input_schema") or offered.get("function", offered)["parameters"]
        [alias] = schema["properties"].keys() - {"id"}
        assert "$" not in alias
        return Say(*(Call(name, {alias: None}) for name in request.tools[:4]), Call("bare", {}))

    with Server(in_order(call_each, Say(text="Done."))) as server:
        calls = client.call(server, WIRES[wire], tools).calls
        for call in calls:
            client.history.add(Result(call.id, "", error=True))
        assert client.call(server, WIRES[wire], tools).text == "Done."
    expected = [*((name, {"$filter": None}) for name in names), ("bare", {})]
    assert [(call.name, json.loads(call.arguments)) for call in calls] == expected


def said(schema, rules):
    return schema | {"description": json.dumps(rules)}


@pytest.mark.parametrize(
    ("part", "sent"),
    [
        ({"type": "integer", "title": "N", "default": 3}, said(INTEGER, {"default": 3})),
        ({"$ref": "#/$defs/a~1b", "description": "Mine."}, STRING | {"description": "Mine."}),
        ({"$ref": "other.json#/$defs/a~1b"}, {}),
        ({"type": ["string", "null"]}, {"anyOf": [STRING, {"type": "null"}]}),
        ({"oneOf": [STRING, INTEGER], "default": 1}, said({"anyOf": [STRING, INTEGER]}, {"default": 1})),
        ({"const": "fast"}, STRING | {"enum": ["fast"]}),
        ({"type": "integer", "enum": [1, 2]}, said(INTEGER, {"enum": [1, 2]})),
        (
            {"type": "array", "items": [STRING, INTEGER]},
            {"type": "array", "items": {"anyOf": [STRING, INTEGER]}},
        ),
        (
            {"type": "object", "additionalProperties": {"$ref": "#/$defs/a~1b"}},
            said({"type": "object"}, {"additionalProperties": STRING}),
        ),
        (
            {"allOf": [record(title=STRING), record(b=INTEGER), {"required": ["title", "absent"]}]},
            record(title=STRING, b=INTEGER) | {"required": ["title"]},
        ),
    ],
)
def test_a_schema_keeps_its_meaning_in_the_plain_subset(part, sent):
    schema = record(value=part) | {"$schema": "draft-07", "$defs": {"a/b": STRING}}
    assert portable(Tool("tool", "", schema)).schema == record(value=sent)


def test_a_union_at_the_top_becomes_one_object():
    forms = [record(do={"const": "get"}, id=INTEGER), record(do={"const": "put"}, text=STRING)]
    schema = {"oneOf": [form | {"required": [*form["properties"]]} for form in forms]}
    verbs = {"anyOf": [STRING | {"enum": ["get"]}, STRING | {"enum": ["put"]}]}
    assert portable(Tool("tool", "", schema)).schema == said(
        record(do=verbs, id=INTEGER, text=STRING) | {"required": ["do"]},
        {"anyOf": [{"required": ["do", "id"]}, {"required": ["do", "text"]}]},
    )


def test_definitions_that_refer_to_each_other_stay_small():
    links = {f"n{n}": {"$ref": f"#/$defs/n{n}"} for n in range(12)}
    schema = record(**links, last={"$ref": "#/$defs/word"})
    schema["$defs"] = dict.fromkeys(links, record(**links)) | {"word": STRING}
    sent = portable(Tool("tool", "", schema)).schema
    assert sent["properties"]["last"] == STRING
    assert len(json.dumps(sent)) < 50_000


def test_our_own_schemas_are_sent_as_they_are():
    tool = Tool("submit", "Answer.", schema_of(Work))
    assert portable(tool) == tool


WORDS = ["object", "array", "string", "string[]", "a", "", "#", "#/properties/a", "#/anyOf/0"]
KEYWORDS = """$ref $schema a additionalProperties allOf anyOf const description enum items not oneOf
    prefixItems properties required type"""


def objects(values):
    return st.dictionaries(st.sampled_from(KEYWORDS.split()), values, max_size=4)


def check_plain(schema):
    assert schema.keys() <= {"type", "description", "enum", "properties", "required", "items", "anyOf"}
    assert ("items" in schema) == (schema.get("type") == "array")
    assert not {"type", "anyOf"} <= schema.keys()
    assert set(schema.get("required", ())) <= schema.get("properties", {}).keys()
    for part in [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]:
        check_plain(part)
    if "items" in schema:
        assert schema["items"]
        check_plain(schema["items"])


@settings(deadline=None)
@given(
    objects(
        st.recursive(st.sampled_from([*WORDS, True, None, 1]), lambda v: objects(v) | st.lists(v, max_size=3))
    )
)
def test_even_a_malformed_schema_comes_out_plain(schema):
    before = copy.deepcopy(schema)
    sent = portable(Tool("tool", "", schema)).schema
    assert (sent["type"], type(sent["properties"]), schema) == ("object", dict, before)
    check_plain(sent)


@pytest.mark.parametrize(("model", "is_shared"), [("gpt-6.2-sol", True), ("gpt-5.5", False)])
def test_openai_is_told_where_the_prefix_that_nodes_share_ends(tmp_path, monkeypatch, model, is_shared):
    with Server(lambda _: Say(text="Done.")) as server:
        for node in "ab":
            client = Client(tmp_path / node, monkeypatch)
            client.history.messages[:] = [Prompt(f"Review {node}.", 1)]
            client.call(server, f"openai:{model}")
    assert [request.system for request in server.requests] == ["System."] * 2
    assert bool(server.billed[1][1]["cache_read"]) == is_shared
