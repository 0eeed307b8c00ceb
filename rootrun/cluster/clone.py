"""A worker's own copy of a repository, with its worktrees. It is kept so that later drains send less."""

import itertools
import shutil
import tarfile
from contextlib import ExitStack
from pathlib import Path

from rootrun.base import masking
from rootrun.base.files import replace_file
from rootrun.cluster.worker_setup import WorkerSetup
from rootrun.git import packs
from rootrun.git.packs import Piece
from rootrun.git.program import git
from rootrun.git.repo import Repo, packed
from rootrun.system import process
from rootrun.system.locks import locked
from rootrun.workspace.environment import Environment
from rootrun.workspace.git_state import copy_tool_files, tool_files
from rootrun.workspace.pool import Pool, home
from rootrun.workspace.private_git import make_template
from rootrun.workspace.settings import WorkspaceSettings, sandbox_rules, try_sandbox

Transfer = tuple[str, list[Piece]]  # the name of a folder that collects pieces of files, and more pieces


class Clone:
    def __init__(self, name: str, locks: ExitStack) -> None:
        """Workers that share a machine get a numbered folder each."""
        for number in itertools.count(1):
            self.folder = home() / name / str(number)
            if locks.enter_context(locked(self.folder / "lock", wait_seconds=0)):
                break
        locks.enter_context(process.shared_with_children(self.folder / "children"))
        self.files = self.folder / "files"
        for folder in (self.folder / "inbox", self.files):
            shutil.rmtree(folder, ignore_errors=True)
        self.repo = self._repository(".")
        self.pool = Pool(self.repo, "worker", self.folder / "trees")
        self.pool.remove_stale_locks()
        self.repo.remove_stale_locks("config", "refs")

    def tips(self, path: str) -> list[str]:
        """The commits that the last `seed` left in the repository or a submodule. Their history is whole."""
        refs = self._repository(path).git_dir / "packed-refs"
        return [line.split()[0].decode() for line in refs.read_bytes().splitlines()] if refs.exists() else []

    def store(self, transfer: Transfer) -> None:
        packs.store(self.inbox(transfer), transfer[1])

    def seed(self, path: str, transfer: Transfer, refs: dict[str, str], shallow: bytes) -> None:
        repo = self._repository(path)
        if shallow:
            (repo.git_dir / "shallow").write_bytes(shallow)
        packs.unpack(repo, self.inbox(transfer), transfer[1])
        replace_file(repo.git_dir / "packed-refs", packed(refs))

    def set_up(self, setup: WorkerSetup, transfer: Transfer, hidden: list[str]) -> WorkspaceSettings:
        process.guards()  # start the guard process now, so that it is ready for the first command
        self.pool.slots = home() / setup.slots
        self.store(transfer)
        self.files.mkdir()
        with tarfile.open(self.inbox(transfer) / "files") as tar:
            tar.extraction_filter = lambda member, _: member  # the coordinator can run anything here anyway
            tar.extractall(self.files)
        shutil.rmtree(self.inbox(transfer))
        for name in list(tool_files(self.repo.git_dir)):  # an earlier drain's
            stale = self.repo.git_dir / name
            if stale.is_dir():
                shutil.rmtree(stale)
            elif name != "shallow":
                stale.unlink()
        if (self.files / "git").exists():
            copy_tool_files(self.files / "git", self.repo.git_dir)
        (settings := self.files / "config").touch()
        for key, value in [*setup.git_settings, ["core.excludesFile", str(self.files / "ignore")]]:
            git(self.repo.root, "config", "--file", str(settings), "--", key, value)
        git(self.repo.root, "config", "include.path", str(settings))
        masking.learn(setup.key_names, setup.config.forge.token_env)
        confine = setup.config.confine.anchored(self.repo.root, hidden=hidden)
        config = setup.config.model_copy(update={"confine": confine})
        hooks, copies = setup.hooks.at(self.files / "gate"), self.files / "checkout"
        hooks.write_shims()
        no_sandbox = try_sandbox(config)
        return WorkspaceSettings(
            config=config,
            hooks=hooks,
            included={path: copies / path for path in setup.included},
            template=make_template(self.repo, self.pool.folder / "git", setup.branch),
            environment=Environment(lambda: setup.imported),
            rules=None if no_sandbox else sandbox_rules(config, self.pool),
            no_sandbox=no_sandbox,
            programs={str(setup.checkout / path): str(copies / path) for path in setup.programs},
        )

    def inbox(self, transfer: Transfer) -> Path:
        return self.folder / "inbox" / transfer[0]

    def _repository(self, path: str) -> Repo:
        """The repositories are nested as in a checkout, since a worktree's submodules are filled from it."""
        root = self.folder / "repository" / path
        if not (root / ".git/objects").exists():
            root.mkdir(parents=True, exist_ok=True)
            git(root, "init", "--quiet", "--template=")
        return Repo(root)
