"""Making drain cases from a repository's own commits."""

import re
from collections.abc import AsyncIterator
from pathlib import Path

from ruamel.yaml import YAML

from rootrun.base.text import one_line
from rootrun.config import Config
from rootrun.evals.case import Case
from rootrun.evals.soundness import flaw
from rootrun.git.program import git
from rootrun.git.repo import Repo

RECENT_COMMITS = 500
MOST_FILES = 20  # a node is a small change

_TEST = re.compile(r"(^|/)test[^/]*\.py$|[._](test|spec)\.\w+$|Tests?\.\w+$")
_TRAILER = re.compile(r"(?im)^([\w-]+-by|Rootrun-\w+|Change-Id): .*\n?")


async def make_cases(
    repo: Repo, config: Config, folder: Path, count: int, commands: dict[str, str]
) -> AsyncIterator[tuple[str, Path | str]]:
    """For each commit tried, newest first, yield its title and either its case file or why it has none."""
    flags = ("--min-parents=1", "--max-parents=1", f"--max-count={RECENT_COMMITS}", "--ignore-missing")
    for commit in git(repo.root, "rev-list", *flags, "HEAD", "--").split():
        file, changed = folder / f"history-{commit[:10]}.yaml", repo.changed(commit)
        tests = [path for path in changed if _TEST.search(path) and repo.has(commit, path)]
        message = _TRAILER.sub("", repo.message(commit)).strip()
        if file.exists() or not message or not 0 < len(tests) < len(changed) <= MOST_FILES:
            continue
        acceptance = "The code does what the intent describes, and tests cover it."
        node = {"id": "change", "intent": message, "acceptance": acceptance, "writes": changed}
        data = {"kind": "drain", "commit": commit, "nodes": [node], "tests": tests, **commands}
        data |= {"setup": list(config.setup), "minutes": "10"}
        title = f"{commit[:10]} {one_line(message.splitlines()[0], 72)}"
        if problem := await flaw(Case.model_validate(data), repo, folder, config):
            yield title, problem
            continue
        folder.mkdir(parents=True, exist_ok=True)
        YAML().dump(data, file)
        yield title, file
        if not (count := count - 1):
            return
