"""The cost benchmark's rules for caching."""

import pytest

from benchmarks.cost_bill import Bill

CLAUDE, GPT = "claude-opus-5-5", "gpt-6.2-sol"
LONG = "x" * 7996  # 2,000 tokens with its quotes


def second_call(model, earlier, blocks):
    bill = Bill()
    for sent in (earlier, blocks):
        bill.add("a.implement", model, sent, [len(sent) - 1], "", first=True)
    return bill.calls[1]


def test_a_conversation_reads_what_it_has_sent_and_writes_the_rest():
    call = second_call(CLAUDE, [LONG], [LONG, LONG])
    assert (call.read, call.written) == (2000, 2000)
    assert call.usd() == pytest.approx((2000 * 0.2 + 2000 * 5 + 20) / 1e6)
    assert call.usd(slow=True) == pytest.approx((4000 * 5 + 20) / 1e6)


def test_a_short_prefix_and_one_without_a_breakpoint_are_not_cached():
    assert second_call(CLAUDE, ["short"], ["short", LONG]).read == 0
    assert second_call(GPT, [LONG, "one node"], [LONG, "another"]).read == 0


def test_only_anthropic_stops_looking_after_20_blocks():
    assert [second_call(model, [LONG], [LONG, *"x" * 25]).read for model in (CLAUDE, GPT)] == [0, 2000]
