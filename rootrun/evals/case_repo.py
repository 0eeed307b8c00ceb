"""A case's temporary repository. It contains only the starting tree until the agents have finished."""

import json
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rootrun import api
from rootrun.config import load_config
from rootrun.errors import RootrunError
from rootrun.evals.candidate import Candidate
from rootrun.evals.case import SHIPPED, UNITTEST, Case
from rootrun.git.program import git
from rootrun.git.repo import Repo
from rootrun.system.process import describe
from rootrun.workspace.local import LocalWorkspace
from rootrun.workspace.pool import Pool
from rootrun.workspace.settings import prepare_workspaces

# Agents see these names, so they must not reveal which case this is, or whether it has a defect.
GRAPH, TESTS, ROOT = "work", "tests", "project"
PATCH = "change.patch"
CANNOT_RUN = (126, 127)  # the shell's exit statuses for "not executable" and "not found"

_GIT_CONFIG = """\
[user]
name = rootrun
email = rootrun@localhost
[commit]
gpgsign = false
[core]
autocrlf = false
hooksPath = .git/hooks
"""


@dataclass(frozen=True)
class Tested:
    passed: bool
    output: str


class CaseRepo:
    """`source` is the user's repository, and `cases` the folder that the case came from."""

    def __init__(self, case: Case, source: Repo, cases: Path, folder: Path) -> None:
        self.case = case
        self.folder = folder
        self._source, self._cases = source, cases
        root = folder / ROOT
        formats = {"GIT_DEFAULT_HASH": "sha1", "GIT_DEFAULT_REF_FORMAT": "files"}
        git(folder, "init", "--template=", "--initial-branch=main", ROOT, env=formats)
        with (root / ".git/config").open("a") as file:
            file.write(_GIT_CONFIG)
        hook = root / ".git/hooks/pre-commit"
        hook.parent.mkdir()
        hook.write_text(f"#!/usr/bin/env bash\n{_command(case.gate or case.test, [])}\n")
        hook.chmod(0o755)
        self.repo = Repo(root)
        if case.commit:
            tree = self._fetch(f"{case.commit}^")
        else:
            tree = self._overlay(self.repo.nothing(), {".gitignore": "__pycache__/\n"} | case.files)
        self.base = git(root, "commit-tree", "-m", "Start", tree)
        git(root, "reset", "--hard", self.base)
        self._config = folder / "rootrun.yaml"

    def load(self, settings: Mapping[str, Any]) -> api.Project:
        """Load the case as a graph with these settings, hiding the folders that contain its answers."""
        confine, source = settings.get("confine", {}), self._source
        hidden = [SHIPPED, self._cases.absolute(), source.git_dir]
        if self.case.commit:
            hidden.append(source.root)
        tools = [source.root / ".venv", source.root / "node_modules", Path(sys.prefix), Path(sys.base_prefix)]
        covered = [tool for tool in tools if any(folder in tool.parents for folder in hidden)]
        confine = confine | {
            "hidden": [*confine.get("hidden", ()), *map(str, hidden)],
            "readable": [*confine.get("readable", ()), *map(str, covered)],
        }
        _write(self._config, {**settings, "confine": confine, "setup": self.case.setup})
        graph = self.folder / f"{GRAPH}.yaml"
        _write(graph, {"nodes": [node.model_dump(exclude_defaults=True) for node in self.case.nodes]})
        return api.load(graph, self._config, self.repo.root)

    def project(self, candidate: Candidate, **changes: Any) -> api.Project:
        prompts, lessons = self.folder / "prompts", self.folder / "lessons.md"
        prompts.mkdir()
        for name, text in candidate.prompts.wording.items():
            (prompts / f"{name}.md").write_text(text, "utf-8")
        lessons.write_text(candidate.prompts.lessons, "utf-8")
        return self.load(candidate.settings | changes | {"prompts": str(prompts), "lessons": str(lessons)})

    def solved(self, planted: bool = False) -> str:
        """A commit of the reference solution, or of the change that a reviewer is shown."""
        if self.case.commit:
            return self.repo.snapshot(self._fetch(self.case.commit), self.base)
        files = self.case.solution | (self.case.planted if planted else {})
        return self.repo.snapshot(self._overlay(self.base, files), self.base)

    def save_patch(self, commit: str, folder: Path) -> None:
        output = f"--output={folder / PATCH}"
        git(self.repo.root, "diff-tree", "--patch", "--binary", output, self.base, commit)

    def patched(self, folder: Path) -> str:
        if (file := folder / PATCH).stat().st_size:
            git(self.repo.root, "apply", "--cached", "--whitespace=nowarn", str(file))
        return self.repo.snapshot(git(self.repo.root, "write-tree"), self.base)

    async def gate(self, commit: str) -> Tested:
        return await self._run(self.repo.tree(commit), _command(self.case.gate or self.case.test, []))

    async def hidden_tests(self, commit: str) -> Tested:
        files = dict(self.case.hidden)
        for path in self.case.tests:
            if (content := self._source.read(self._source_commit(str(self.case.commit)), path)) is None:
                raise RootrunError(f"Commit {self.case.commit} has no {path}.", "Correct the case's `tests`.")
            files[path] = os.fsdecode(content)
        done = await self._run(self._overlay(commit, files), _command(self.case.test, [*files]))
        # Code that calls exit() on import ends unittest with status 0, and no test has run.
        cut_short = self.case.test == UNITTEST and "\nOK" not in done.output
        return Tested(done.passed and not cut_short, done.output)

    async def _run(self, tree: str, command: str) -> Tested:
        if failure := await self._workspace.move(self.repo.snapshot(tree, self.base)):
            raise RootrunError(failure, "Check the case's `setup`.")
        done = await self._workspace.run(command, self.case.minutes * 60)
        output = f"{done.text}\nThe command {describe(done.status)}.".lstrip()
        if done.status in CANNOT_RUN:
            raise RootrunError(f"`{command}` cannot run: {output}", "Check the case's `test` and `setup`.")
        return Tested(done.status == 0, output)

    @cached_property
    def _workspace(self) -> LocalWorkspace:
        """Tests run what a model wrote, so they are confined as a hook is."""
        pool = Pool(self.repo, TESTS)
        settings = prepare_workspaces(self.repo, load_config(self._config), pool, self.base)
        return LocalWorkspace(pool.take(f"refs/rootrun/{TESTS}", self.base), settings)

    def _overlay(self, commit: str, files: Mapping[str, str]) -> str:
        """The commit's tree plus these files. It is built in an index, so no model's symlink is followed."""
        root, env = self.repo.root, {"GIT_INDEX_FILE": str(self.folder / "index")}
        blobs = {path: git(root, "hash-object", "-w", "--stdin", stdin=text) for path, text in files.items()}
        git(root, "read-tree", commit, env=env)
        entries = "".join(f"100644 {blob}\t{path}\0" for path, blob in blobs.items())
        git(root, "update-index", "-z", "--index-info", stdin=entries, env=env)
        return git(root, "write-tree", env=env)

    def _fetch(self, revision: str) -> str:
        """Copy one tree from the user's repository, with none of its history."""
        tree = self._source.tree(self._source_commit(revision))
        # The path is quoted because it may contain a colon.
        objects = json.dumps(f"{self._source.git_dir}/objects", ensure_ascii=False)
        env = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": objects}
        git(self.repo.root, "pack-objects", "--revs", ".git/objects/pack/pack", stdin=f"{tree}\n", env=env)
        return tree

    def _source_commit(self, revision: str) -> str:
        if commit := self._source.resolve(revision):
            return commit
        hint = "Run this in a full clone of the repository that the case was made from."
        raise RootrunError(f"This repository has no commit {revision}.", hint)


@contextmanager
def open_case_repo(case: Case, source: Repo, cases: Path) -> Iterator[CaseRepo]:
    with tempfile.TemporaryDirectory(prefix="rootrun-") as folder:
        case_repo = CaseRepo(case, source, cases, Path(folder).resolve())
        try:
            yield case_repo
        finally:
            shutil.rmtree(Pool(case_repo.repo, GRAPH).folder.parent, ignore_errors=True)  # all its worktrees


def _command(template: str, tests: Sequence[str]) -> str:
    return template.replace("{python}", shlex.quote(sys.executable)).replace("{tests}", shlex.join(tests))


def _write(path: Path, data: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(data, ensure_ascii=False), "utf-8")
