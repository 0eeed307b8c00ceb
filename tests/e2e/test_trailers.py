"""Other tools' trailers, as git itself reads them from each kind of commit."""

import pytest

from tests.support.world import BRANCH, answer, node

SIGNED = "Signed-off-by: Test <test@example.com>"
HELPER = "Co-authored-by: Helper <helper@example.com>"
HOOKS = {
    "in the block": 'git interpret-trailers --in-place --if-exists doNothing --trailer "Change-Id=I$$" "$1"',
    "as a paragraph": 'grep -q ^Change-Id: "$1" || printf "\\nChange-Id: I$$\\n" >> "$1"',
}


@pytest.mark.parametrize("hook", HOOKS.values(), ids=HOOKS)
def test_trailers_stay_trailers_when_a_commit_is_made_fixed_and_replayed(world, hook):
    world.config(signoff=True)
    world.hook(
        f'git interpret-trailers --parse "$1" | grep -q ^Signed-off-by: && {{ {hook}; }}', "commit-msg"
    )
    world.graph(node("a"))
    world.on("a.implement", "echo BAD > a.txt", answer(status="ready", message=f"Add a\n\nWhy.\n\n{HELPER}"))
    world.on("a.fix", "echo good > a.txt")
    world.drain()
    others = [line for line in world.trailers() if not line.startswith("Rootrun-")]
    assert (others[:2], others[2][:12], world.landed()) == ([HELPER, SIGNED], "Change-Id: I", ["a"])

    world.git("switch", "-q", BRANCH)
    world.git("commit", "-qn", "--allow-empty", "-m", f"Mine\n\n{SIGNED}\nTicket: 7")
    world.git("switch", "-q", "main")
    for name in ("one", "two"):
        world.commit({name: ""})
        world.drain("--onto", "main")
        assert [line for line in world.trailers(f"{BRANCH}^") if not line.startswith("Rootrun-")] == others
        assert (world.trailers(), world.landed()) == ([SIGNED, "Ticket: 7"], ["a"])


def test_a_sign_off_that_the_specialist_wrote_is_not_doubled(world):
    world.config(signoff=True)
    world.graph(node("a"))
    world.on("a.implement", "echo a > a.txt", answer(status="ready", message=f"Add a\n\n{SIGNED}"))
    world.drain()
    assert world.message().count(SIGNED) == world.trailers().count(SIGNED) == 1
