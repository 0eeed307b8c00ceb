"""A model's turn through the real SDKs, when its vendor fails, charges more or replies oddly."""

from contextlib import nullcontext

import anyio
import pytest

from rootrun.agents.api.agent import ModelAgent
from rootrun.agents.turn import InvalidAnswer, Turn, TurnContext, ask, schema_of
from rootrun.base.clock import Clock
from rootrun.config import AgentConfig
from rootrun.config.vendors import VENDORS
from rootrun.errors import Fault, NeedsPerson, RootrunError, Unavailable
from rootrun.events import Charged, Reserved, Usage
from rootrun.models.model import Model
from rootrun.record.log import Log
from rootrun.roles.answers import Work
from tests.support.agents import services
from tests.support.loopback import Call, Fail, Say, Server
from tests.support.scripts import READY, THREE, WIRES, billed_usd, in_order
from tests.support.vendor_errors import ERRORS, names

LOOK = Say(Call("look", {}))  # there is no such tool, but the conversation gets a reply and a result


class SkippingClock(Clock):
    slept = 0

    def now(self):
        return super().now() + self.slept

    async def sleep_until(self, moment):
        self.slept += max(moment - self.now(), 0)


class Seat:
    """An agent with no tools, and a server that gives it the replies in `queue`."""

    def __init__(self, folder, server):
        self.server, self.events, self.clock = server, [], SkippingClock()
        self.log = Log(folder / "run", self.events.append, clock=self.clock)
        self.turns = 0

    def run(self, model, *replies, nodes="a", check=None, **limits):
        """Take a turn for each node. Returns the last one's answer, or the exception that ended it."""
        self.server.script = in_order(*replies)
        agent = ModelAgent("model", AgentConfig(model=model), services(self.log, **limits))
        context = TurnContext(None, lambda: nullcontext([]))

        async def take():
            for node in nodes:
                self.turns += 1
                turn = Turn(node, "specialist", "implement", self.turns, "Work.", "Go.", {}, schema_of(Work))
                try:
                    ended = await ask(agent, turn, context, Work, 1, check)
                except (RootrunError, NeedsPerson) as error:
                    ended = error
            await agent.aclose()
            return ended

        return anyio.run(take)

    def meet(self, name):
        """The error comes at the second call."""
        return self.run(ERRORS[name]["model"], LOOK, ERRORS[name]["reply"], Say(READY))

    def logged(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


@pytest.fixture
def seat(tmp_path, monkeypatch):
    with Server(None) as server:
        env = {f"{name.upper()}_BASE_URL": f"{server.url}/v1" for name in VENDORS}
        env |= {vendor.key_env: "dummy" for vendor in VENDORS.values() if vendor.key_env}
        env |= dict.fromkeys(["HOME", "XDG_STATE_HOME"], str(tmp_path))  # for the month's ledger
        for name, value in (env | server.env).items():
            monkeypatch.setenv(name, value)
        yield Seat(tmp_path, server)
    assert server.rejected == []


@pytest.mark.parametrize("name", names("retry"))
def test_a_passing_error_is_retried_after_its_wait(seat, name):
    assert seat.meet(name).status == "ready"
    assert seat.server.requests[1].body == seat.server.requests[2].body
    assert seat.clock.slept > ERRORS[name].get("wait", 0.5) - 0.4  # real time passes too
    failed = seat.logged(Charged)[1]
    assert failed.usage.output == 0 if seat.server.broken else failed.usd == 0


@pytest.mark.parametrize("name", names("shrink"))
def test_a_request_that_is_too_large_is_shortened(seat, name):
    assert seat.meet(name).status == "ready"
    last = seat.server.requests[2]
    assert last.replies == 0 and "Hand-over" in last.prompts[0]
    assert seat.logged(Charged)[1].usd == 0


@pytest.mark.parametrize("name", names("tell"))
def test_the_model_is_told_of_a_malformed_call_and_its_usage_is_charged(seat, name):
    assert seat.meet(name).status == "ready"
    assert "could not be parsed" in seat.server.requests[2].prompts[-1]
    charge = seat.logged(Charged)[1]
    assert (charge.usage, charge.usd) == (Usage(1000, 0), pytest.approx(0.003))


@pytest.mark.parametrize("name", names("pause"))
def test_spent_credit_pauses_without_a_retry(seat, name):
    assert isinstance(seat.meet(name), Unavailable)
    assert len(seat.server.requests) == 2


@pytest.mark.parametrize("name", names("stop"))
def test_a_wrong_setup_stops_with_its_remedy(seat, name):
    error = seat.meet(name)
    assert error.exit_code == 2 and ERRORS[name]["hint"] in error.hint


@pytest.mark.parametrize("name", names("escalate"))
def test_a_fault_in_one_conversation_stops_only_its_node(seat, name):
    assert isinstance(seat.meet(name), Fault)


@pytest.mark.parametrize(("first", "ending"), [([], RootrunError), ([LOOK], Fault)])
def test_an_unknown_rejection_stops_the_run_if_it_is_all_that_two_nodes_get(seat, first, ending):
    refusals = [Fail(400, message=f"Unheard of. Request req_{n}x.") for n in range(2)]
    assert type(seat.run(WIRES["anthropic"], *first, *refusals, nodes="ab")) is ending


def test_an_allowance_that_no_first_call_fits_stops_the_run(seat):
    error = seat.run(WIRES["responses"], ERRORS["larger-than-a-minutes-tokens"]["reply"])
    assert error.exit_code == 2 and "`max_tokens`" in error.hint


def test_once_the_allowance_is_known_the_hand_over_comes_before_it(seat):
    long = Say(Call("look", {}), text="word " * 20_000)
    too_large = ERRORS["larger-than-a-minutes-tokens"]["reply"]
    seat.run(WIRES["responses"], LOOK, too_large, LOOK, long, Say(text="Notes."), Say(READY))
    assert "Write its hand-over" in seat.server.requests[4].prompts[-1]


def test_a_model_whose_calls_are_always_malformed_is_stopped(seat):
    error = seat.run(WIRES["gemini"], *[ERRORS["gemini-malformed-call"]["reply"]] * 5)
    assert "5 times in a row: a malformed reply" in str(error)


@pytest.mark.parametrize("wire", ["anthropic", "responses"])
def test_a_hundred_limits_and_overloads_with_no_output_are_charged_none(seat, wire):
    storm = [Fail(200, kind, early=True) for kind in ("rate_limit_error", "overloaded_error")] * 50
    assert seat.run(WIRES[wire], *storm, Say(READY), retries=100).status == "ready"
    *failed, _ = seat.logged(Charged)
    assert len(failed) == 100 and not any(charge.usage and charge.usage.output for charge in failed)
    assert seat.log.state.spend == pytest.approx(billed_usd(seat.server))


@pytest.mark.parametrize("wire", THREE)
def test_a_failure_is_charged_for_what_it_may_have_used(seat, wire):
    crash, cut = Fail(200, "server_error", early=True), Fail(200, "cut", early=True)
    seat.run(WIRES[wire], crash, cut, Fail(200, "overloaded_error"), Say(READY))
    reserved, charged = ([event.usd for event in seat.logged(kind)] for kind in (Reserved, Charged))
    assert 0 < charged[0] < reserved[0] / 10
    assert charged[1:3] == reserved[1:3]


def test_a_discarded_reply_is_charged_its_usage(seat):
    seat.run(WIRES["anthropic"], Say(READY, stop="schema_enforcement_failed"), Say(READY))
    assert seat.log.state.spend == pytest.approx(billed_usd(seat.server))


def test_thinking_keeps_its_position_around_empty_text(seat):
    assert seat.run(WIRES["anthropic"], Say(Call("look", {}), rethinks=True), Say(READY)).status == "ready"
    blocks = seat.server.requests[1].body["messages"][1]["content"]
    assert [block["type"] for block in blocks] == ["thinking", "text", "thinking", "tool_use"]


@pytest.mark.parametrize(
    ("model", "default", "factor"),
    [
        (WIRES["responses"], {"tier": "priority"}, 1),  # the standard tier is asked for
        (WIRES["anthropic"], {"region": "us"}, 1.1),
        (WIRES["anthropic"], {"region": "global"}, 1),
    ],
)
def test_an_accounts_dearer_default_is_declined_or_charged(seat, model, default, factor):
    seat.run(model, Say(Call("look", {}), **default), Say(READY, **default))
    assert seat.log.state.spend == pytest.approx(billed_usd(seat.server) * factor)
    first, second = seat.logged(Reserved)
    assert second.usd / first.usd == pytest.approx(factor, abs=0.03)


def tool_results(request):
    blocks = (block for message in request.body["messages"] for block in message["content"])
    return [(block["content"], block["is_error"]) for block in blocks if block["type"] == "tool_result"]


def test_an_answer_gets_its_result_only_when_it_has_been_checked(seat):
    async def check(answer):
        if answer.status == "wait":
            raise InvalidAnswer("There is nothing to wait for.")

    unfit, unusable = (Say(Call("submit", {"status": status})) for status in ("finished", "wait"))
    seat.run(WIRES["anthropic"], unfit, unusable, Say(READY), Say(READY), nodes="aa", check=check)
    last = seat.server.requests[-1]
    refused = ("Error: The answer was not taken, for the reason that follows.", True)
    assert tool_results(last) == [refused, refused, ("That step is over.", False)]
    assert "status: Input should be" in last.prompts[1] and "nothing to wait for" in last.prompts[2]


def test_an_answer_that_other_calls_follow_is_not_said_to_be_taken(seat):
    seat.run(WIRES["anthropic"], Say(Call("submit", {}), Call("look", {})), Say(READY))
    assert "is checked after the other calls" in tool_results(seat.server.requests[1])[0][0]


def price(model, tier="", **options):
    return Model("model", AgentConfig(model=model, **options)).cost(Usage(1000, 1000), tier)


def test_a_tier_or_a_regional_address_raises_the_price(seat):
    assert price(WIRES["responses"], "priority") == pytest.approx(0.024)
    assert price(WIRES["responses"], base_url="https://eu.api.openai.com/v1") == pytest.approx(0.0132)


def test_a_local_model_is_free_unless_it_is_given_a_price(seat):
    assert price("ollama:deepseek-r1") == price("ollama:qwen-unlisted") == 0
    assert price("ollama:deepseek-r1", price={"input": 1, "output": 1}) == 0.002
    with pytest.raises(RootrunError, match="is not known"):
        price("ollama:qwen-unlisted:cloud")
