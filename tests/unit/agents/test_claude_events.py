"""Events of Claude Code that no scripted server is known to provoke. Their shape is from its SDK's types."""

import pytest

from rootrun.agents.clis import claude
from rootrun.agents.clis.session import Session
from rootrun.models.failures import setup_hint


@pytest.mark.parametrize("error", ["account_on_hold", "verification_required"])
def test_an_account_that_needs_attention_is_a_setup_error(tmp_path, error):
    events = claude._Events(str(tmp_path), Session(tmp_path, "name"))
    lines = [{"type": "assistant", "error": error}, {"type": "result", "is_error": True, "result": "No."}]
    *_, failure = (event for line in lines for event in events.read(line))
    assert failure.kind == "setup" and "vendor's console" in setup_hint(failure.text)
