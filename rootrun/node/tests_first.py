"""`tests_first`: showing that a node's tests fail on the code as it was."""

import re

from rootrun import events as ev
from rootrun.agents.turn import InvalidAnswer
from rootrun.base.text import excerpt
from rootrun.node.context import Job
from rootrun.node.message import commit_message

TEST_FILE = re.compile(r"(^|/)(tests?|specs?|__tests__)[/._]|[._](test|spec)\.|Tests?\.\w+$|conftest\.py$")


async def prove(job: Job) -> None:
    """Raises InvalidAnswer, for the specialist, if they do not."""
    work, command = job.work, job.node.tests_first
    if not (tests := [path for path in job.repo.changed(work) if TEST_FILE.search(path)]):
        raise InvalidAnswer(
            "This node needs a test that fails without its change, and no test file has changed."
        )
    old = job.run.merger.part(work, job.repo.parent(work), tests)
    job.log.append(ev.Acted(job.id, "running its tests on the old code"))
    try:
        if isinstance(command, str):
            # A command that cannot pass at all, such as a mistyped one, would prove anything.
            if failure := await job.workspace.attempt(work, command):
                raise InvalidAnswer(f"With your change, the tests must pass. {excerpt(failure, 5000)}")
            failure = await job.workspace.attempt(old, command)
        else:
            verdict = await job.workspace.commit(old, commit_message(job))
            if verdict.work != old:  # a formatter's rewrite is no failing test
                verdict = await job.workspace.commit(verdict.work, commit_message(job))
            failure = None if verdict.green or verdict.about_message else verdict.output or "(no output)"
    except InvalidAnswer:
        await job.restore()
        raise
    await job.restore()
    if not failure:
        raise InvalidAnswer(
            f"{', '.join(tests)} also pass without the rest of your change. Make them show it."
        )
    job.log.append(ev.Proved(job.id, excerpt(failure, 10_000)))
