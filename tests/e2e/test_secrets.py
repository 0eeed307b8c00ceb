"""`forbid`, and masking."""

import pytest

from tests.support.loopback import Call, Say
from tests.support.scripts import READY, THREE, WRITE, in_order, serving
from tests.support.world import BRANCH, answer, finds, node, rules

# Made of parts, so that this file passes secret scanners, rootrun's among them.
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture(autouse=True)
def one_node(world):
    world.graph(node("a"))


def stored(world):
    """All that the run left for people to read."""
    files = [*(world.repo / ".git/rootrun").rglob("*"), *(world.root / "work trees").rglob("*.log")]
    return "".join(file.read_text() for file in files if file.is_file())


def test_a_key_in_an_added_line_is_a_red(world):
    world.commit({"old": f"{TOKEN}\n", ".gitattributes": "*.txt binary\n"})
    world.graph(node("a", writes="a.txt old moved"))
    world.on("a.implement", f"printf 'x\\n{TOKEN}\\n' > a.txt; mv old moved")
    world.on("a.fix", "echo x > a.txt")
    world.drain()
    assert world.request("a.fix")["gate_output"].endswith("config:\na.txt:2 matches a GitHub token: [masked]")
    assert len(world.lines("gated")) == 1


@pytest.mark.parametrize("message", [f"Use {TOKEN}", "WIP: add a"])
def test_a_forbidden_message_is_a_red(world, message):
    world.config(forbid="^WIP")
    world.on("a.implement", "echo a > a.txt", answer(status="ready", message=message))
    world.on("a.fix", answer(status="ready", message="Add a properly"))
    world.drain()
    assert world.message().startswith("Add a properly")


def test_accepting_does_not_get_past_forbid_and_an_empty_list_turns_it_off(world):
    world.config(limits={"fixes": 0})
    world.on("a.implement", f"echo {TOKEN} > a.txt")
    world.drain(code=3)
    world.resolve("a", "--accept")
    assert TOKEN not in world.drain(code=3)
    world.config(forbid=["("])
    assert "not a regular expression" in world.drain(code=2)
    world.config(forbid=[])
    world.resolve("a", "--accept")
    world.drain()
    assert world.file("a.txt") == TOKEN


def test_secrets_and_escapes_from_hooks_and_reviewers_are_not_stored_or_shown(world):
    world.env["MY_API_KEY"] = own = "own-key-12345"
    world.hook(f"printf '\\033[2J{TOKEN[:9]}'; echo {TOKEN[9:]} {own}; test -e \"$STAGE/pass\"")
    world.config(limits={"fixes": 0})
    world.on("a.review", finds(f"leaks {TOKEN} and {own}"))
    world.on("a.rule", rules(F1=False))
    seen = world.drain(code=3) + stored(world)
    assert "\\x1b[2J[masked] [masked]" in seen
    (world.stage / "pass").touch()
    world.resolve("a", "--accept")
    seen += world.drain() + world.git("log", "--notes=rootrun", BRANCH)
    assert "leaks [masked] and [masked]" in world.git("notes", "--ref=rootrun", "show", BRANCH)
    assert TOKEN not in seen
    assert own not in seen


@pytest.mark.parametrize("wire", THREE)
def test_a_streamed_secret_is_masked_and_still_replayed_verbatim(world, wire):
    """The server splits text across chunks, and signs the history."""
    leak = Say(Call("bash", {"command": f"echo {TOKEN}"}), text=f"Found {TOKEN}")
    with serving(world, in_order(leak, Say(WRITE), Say(READY)), wire, calls=2) as server:
        output = world.drain(code=3)
        world.resolve("a", "--guide", "Go on.")
        output += world.drain()
    assert "bash echo [masked]" in output
    assert f"Found {TOKEN}" in str(server.requests[-1].body)
    assert "Found [masked]" in stored(world)
    assert TOKEN not in output + stored(world)


def test_the_text_of_the_mask_is_no_secret_but_a_kept_message_still_holds_one(world):
    world.on("a.implement", "echo a > a.txt", answer(status="ready", message=f"Use {TOKEN}"))
    world.on("a.fix.1", answer(status="ready"))
    world.on("a.fix.2", answer(status="ready", message="Show [masked] in place of a password"))
    world.drain()
    assert world.steps("a") == ["implement", "review", "fix", "fix"]
    assert world.message().startswith("Show [masked] in place of a password")
