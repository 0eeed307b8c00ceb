"""Checks that a case can tell a correct change from a wrong one. No agent is called."""

from pathlib import Path

from rootrun.base.writeset import WriteSet
from rootrun.config import Config
from rootrun.evals.candidate import confinement
from rootrun.evals.case import Case
from rootrun.evals.case_repo import open_case_repo
from rootrun.git.repo import Repo


async def flaw(case: Case, repo: Repo, source: Path, config: Config) -> str | None:
    """The first thing that is wrong with the case. Only the config's sandbox settings are used."""
    with open_case_repo(case, repo, source) as case_repo:
        case_repo.load(confinement(config, repo.root))
        solved = case_repo.solved()
        writes = WriteSet([path for node in case.nodes for path in node.writes])
        if outside := [path for path in case_repo.repo.changed(solved) if not writes.covers(path)]:
            return f"The solution changes paths that no node writes: {', '.join(outside)}"
        if (await case_repo.hidden_tests(case_repo.base)).passed:
            return "The hidden tests pass on the starting tree."
        if not (done := await case_repo.hidden_tests(solved)).passed:
            return f"The hidden tests fail with the solution.\n{done.output}"
        shown = case_repo.solved(planted=True) if case.defect else solved
        if not (done := await case_repo.gate(shown)).passed:
            return f"The gate fails with the {'defect' if case.defect else 'solution'}.\n{done.output}"
        if case.defect and (await case_repo.hidden_tests(shown)).passed:
            return "No hidden test shows the defect."
    return None
