"""`tests_first`: showing that a node's tests fail on the code as it was."""

import re

from rootrun import events as ev
from rootrun.agents.turn import InvalidAnswer
from rootrun.base.text import excerpt
from rootrun.landing.gate import Gate
from rootrun.landing.trial import has_passed
from rootrun.node.candidate import candidate
from rootrun.node.context import NodeContext
from rootrun.workspace.results import Green, Rewrote, SetupFailed

TEST_FILE = re.compile(r"(^|/)(tests?|specs?|__tests__)[/._]|[._](test|spec)\.|Tests?\.\w+$|conftest\.py$")


async def prove_tests_fail(node: NodeContext, gate: Gate) -> None:
    """Raises InvalidAnswer, for the specialist, unless they do."""
    if not (tests := [path for path in node.work.changed() if TEST_FILE.search(path)]):
        raise InvalidAnswer("This node needs a test that fails without its change, but no test file changed.")
    old = node.work.merger.part(node.work.snapshot, node.work.parent, tests)
    node.log.append(ev.Acted(node.id, "running its tests on the old code"))
    workspace, command = node.work.workspace, node.definition.tests_first
    if isinstance(command, str):
        # A command that can never pass, such as a mistyped one, would prove anything.
        if not isinstance(result := await gate.run_tests(workspace, node.work.snapshot, command), Green):
            await node.work.restore()
            raise InvalidAnswer(f"With your change, the tests must pass. {excerpt(result.output, 5000)}")
        result = await gate.run_tests(workspace, old, command)
    else:
        message = candidate(node).message
        if isinstance(result := await gate.run(workspace, old, message), Rewrote):  # which is no failing test
            result = await gate.run(workspace, result.work, message)
    await node.work.restore()
    if isinstance(result, SetupFailed):
        lead = "The tests could not run on the old code, because `setup` failed with only your test files."
        raise InvalidAnswer(f"{lead} {excerpt(result.output, 5000)}")
    if has_passed(result):
        raise InvalidAnswer(f"{', '.join(tests)} also pass without the rest of your change. Make them fail.")
    node.log.append(ev.Proved(node.id, excerpt(result.output or "(no output)", 10_000)))
