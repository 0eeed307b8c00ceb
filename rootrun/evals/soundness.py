"""Whether a case can tell right from wrong. No agent is called."""

from pathlib import Path

from rootrun.config import Config
from rootrun.evals.case import Case
from rootrun.evals.contender import confinement
from rootrun.evals.stage import staged
from rootrun.git.repo import Repo
from rootrun.paths import WriteSet


async def flaw(case: Case, repo: Repo, source: Path, config: Config) -> str | None:
    """The first thing that is wrong with the case. Of the config, only its confinement is used."""
    with staged(case, repo, source) as stage:
        stage.load(confinement(config, repo.root))
        solved = stage.solved()
        writes = WriteSet([path for node in case.nodes for path in node.writes])
        if strays := [path for path in stage.repo.changed(solved) if not writes.covers(path)]:
            return f"The solution changes paths that no node writes: {', '.join(strays)}"
        if (await stage.hidden_tests(stage.base)).passed:
            return "The hidden tests pass on the starting tree."
        if not (done := await stage.hidden_tests(solved)).passed:
            return f"The hidden tests fail with the solution.\n{done.output}"
        shown = stage.solved(planted=True) if case.defect else solved
        if not (done := await stage.gate(shown)).passed:
            return f"The gate is red with the {'defect' if case.defect else 'solution'}.\n{done.output}"
        if case.defect and (await stage.hidden_tests(shown)).passed:
            return "No hidden test shows the defect."
    return None
