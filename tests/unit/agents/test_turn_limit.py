"""limits.turn_minutes counts the agent's time, and not the time that checking its answer takes."""

import anyio
import pytest
from pydantic import BaseModel

from rootrun.agents.turn import InvalidAnswer, Turn, ask
from rootrun.errors import NeedsPerson

TURN = Turn("a", "specialist", "implement", 1, "", "", {}, {})
MINUTES = 0.3 / 60


class Empty(BaseModel):
    pass


class HangsWhenCorrected:
    async def take(self, turn, context):
        if turn.correction:
            await anyio.sleep_forever()
        return "{}"


def test_a_slow_check_does_not_use_up_the_turn():
    async def check(answer):
        await anyio.sleep(0.4)

    assert anyio.run(ask, HangsWhenCorrected(), TURN, None, Empty, MINUTES, check) == Empty()


def test_the_limit_holds_again_after_a_check():
    async def check(answer):
        raise InvalidAnswer("Try again.")

    with pytest.raises(NeedsPerson, match=r"ran past limits\.turn_minutes"):
        anyio.run(ask, HangsWhenCorrected(), TURN, None, Empty, MINUTES, check)
