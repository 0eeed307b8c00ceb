"""A configuration under test, in a form that works outside the repository that it was written for."""

import hashlib
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rootrun.agents.assignments import Assignments
from rootrun.agents.backends import check_agent
from rootrun.config import Config
from rootrun.errors import RootrunError
from rootrun.git.program import fields, git
from rootrun.git.repo import Repo
from rootrun.project.project import config_file, config_for
from rootrun.roles.prompting import Prompts


@dataclass(frozen=True)
class Candidate:
    """Read once, so that an edit during an eval cannot mix two versions."""

    name: str
    settings: dict[str, Any]  # as in rootrun.yaml
    prompts: Prompts
    fingerprint: str  # a hash of everything that its results depend on


def read_candidate(repo: Repo, file: Path | None) -> Candidate:
    path = file or config_file(repo.root)
    name = os.path.relpath(path) if path else "the defaults"
    return _portable(name, config_for(repo, path), repo, repo.root)


def read_baseline(repo: Repo, name: str, candidate: Path | None) -> Candidate:
    """`name` is a config file, or a git revision from which to read the config, prompts and lessons."""
    if Path(name).is_file():
        return read_candidate(repo, Path(name))
    if not (commit := repo.resolve(name)):
        hint = "Name a config file, or a commit such as HEAD."
        raise RootrunError(f"The baseline '{name}' is neither a file nor a git revision.", hint)
    with tempfile.TemporaryDirectory(prefix="rootrun-baseline-") as folder:
        then = Path(folder)
        path = candidate or config_file(repo.root)
        if path and (old := _copy_from_commit(repo, commit, path.absolute(), then)):
            path = old[0]
        config = config_for(repo, path)
        for setting in (config.prompts, config.lessons):
            _copy_from_commit(repo, commit, repo.root / setting, then)
        return _portable(name, config, repo, then)


def confinement(config: Config, root: Path) -> dict[str, Any]:
    """The settings that protect the user's machine, in a form that works in any repository."""
    return {"sandbox": config.sandbox, "confine": config.confine.anchored(root).model_dump(mode="json")}


def _copy_from_commit(repo: Repo, commit: str, path: Path, into: Path) -> list[Path]:
    """Copy what a commit has at or below a path of the checkout."""
    if not path.resolve().is_relative_to(repo.root):
        return []
    names = fields(git(repo.root, "ls-tree", "-rz", "--name-only", commit, "--", str(path.resolve())))
    for name in names:
        (into / name).parent.mkdir(parents=True, exist_ok=True)
        (into / name).write_bytes(repo.read(commit, name) or b"")
    return [into / name for name in names]


def _portable(name: str, config: Config, repo: Repo, documents: Path) -> Candidate:
    """Keep only the settings listed here. Others, such as `setup` and `mcp`, belong to one repository."""
    assignments = Assignments(config)
    roles = {str(role): list(names) for role, names in assignments.for_node().items()}
    roles["grader"] = list(config.roles.grader)
    agents: dict[str, Any] = {}
    programs = []
    for agent in sorted({agent for names in roles.values() for agent in names}):
        entry = assignments.agents[agent]
        check_agent(agent, entry, repo.root)
        agents[agent] = entry.model_dump(mode="json", exclude_defaults=True)
        if command := entry.command or entry.acp:
            words = [_absolute(word, repo.root, program=not n) for n, word in enumerate(command)]
            agents[agent]["acp" if entry.acp else "command"] = words
            programs += [Path(w).read_bytes() for w in words if w.startswith("/") and os.path.isfile(w)]
    settings = {"agents": agents, "roles": roles, **confinement(config, repo.root)}
    prompts = Prompts(documents, config)
    # A person raises these limits to continue an eval, and that must not discard the finished trials.
    fixed = config.limits.model_dump(mode="json", exclude={"budget_usd", "month_usd", "retries"})
    facts = json.dumps([settings, fixed, prompts.version]).encode()
    fingerprint = hashlib.sha256(b"\0".join([facts, *programs])).hexdigest()[:12]
    return Candidate(name, settings | {"limits": config.limits.model_dump(mode="json")}, prompts, fingerprint)


def _absolute(word: str, root: Path, program: bool) -> str:
    """If the word names a file in the user's checkout, make it absolute so that it works from anywhere."""
    is_path = os.path.isfile(root / word) and ("/" in word or not program)
    return str(root / word) if is_path else word
