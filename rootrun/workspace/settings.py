"""What every worktree of a drain is given: hooks, included files, setup, environment and confinement."""

import os
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rootrun.base.cloud_credentials import CLOUD_FILES
from rootrun.base.writeset import WriteSet
from rootrun.config import Config
from rootrun.config.acp_agents import ACP_AGENTS
from rootrun.errors import RootrunError
from rootrun.git.program import fields, git
from rootrun.git.repo import Repo
from rootrun.system import process, sandbox
from rootrun.workspace.environment import Environment, imported_from
from rootrun.workspace.find_hooks import capture_hooks
from rootrun.workspace.hooks import Hooks
from rootrun.workspace.package_stores import Stores, find_stores
from rootrun.workspace.pool import Pool
from rootrun.workspace.private_git import Template, make_template

TRIAL_BRANCH = "rootrun/trial"  # what a worktree appears to be on, if it belongs to no run
GET_A_SANDBOX = (
    "Install bubblewrap (`apt install bubblewrap`) and allow it user namespaces. "
    "If rootrun already runs in a container that you trust, set `sandbox: off`."
)


@dataclass(frozen=True)
class WorkspaceSettings:
    config: Config
    hooks: Hooks
    included: dict[str, Path]
    template: Template
    environment: Environment
    rules: dict[Path, sandbox.Access] | None  # None: there is no sandbox
    no_sandbox: str | None  # why there is no sandbox, if the config asked for one
    stores: Stores = field(default_factory=Stores)
    programs: dict[str, str] = field(default_factory=dict)  # on a worker: its copies of agents' programs


def prepare_workspaces(
    repo: Repo, config: Config, pool: Pool, commit: str | None, branch: str = TRIAL_BRANCH
) -> WorkspaceSettings:
    """Raises RootrunError if the gate would not run on `commit`, or if a required sandbox is unavailable.

    With no commit, the worktrees are only for reading, and get no gate, included files or setup.
    """
    process.guards()  # start the guard process now, so that it is ready for the first command
    environment = Environment(partial(imported_from, repo.root))
    relinks = commit and config.sandbox != "off" and sys.platform == "linux"
    with ThreadPoolExecutor() as background:
        trial = background.submit(try_sandbox, config)
        asked = background.submit(find_stores, repo.root, config.setup) if relinks else None
        template = make_template(repo, pool.folder / "git", branch)
        if commit:
            hooks = capture_hooks(repo, commit, pool.folder / "gate", template)
            included = included_files(repo)
        else:
            hooks, included = Hooks(Path(os.devnull), {}, {}, WriteSet()), {}
            config = config.model_copy(update={"setup": ()})
    no_sandbox = trial.result()
    stores = asked.result() if asked and not no_sandbox else Stores()
    rules = None if no_sandbox else sandbox_rules(config, pool, stores.folders)
    return WorkspaceSettings(config, hooks, included, template, environment, rules, no_sandbox, stores)


def try_sandbox(config: Config) -> str | None:
    """Returns why the sandbox that the config asks for is unavailable, if it is."""
    problem = None if config.sandbox == "off" else sandbox.why_unavailable()
    if problem and config.sandbox == "required":
        raise RootrunError(f"The config requires a sandbox, but {problem}.", GET_A_SANDBOX)
    for name, agent in config.agents.items():
        if config.sandbox == "required" and agent.acp and not agent.state:
            cause = f"The config requires a sandbox, but agent '{name}' would run outside it."
            raise RootrunError(cause, "List the folders that hold its login and sessions under its `state`.")
    return problem


def sandbox_rules(
    config: Config, pool: Pool, stores: Sequence[Path] = ()
) -> dict[Path, sandbox.Access] | None:
    if config.sandbox == "off":
        return None
    repo = pool.repo
    # A tool cannot create its cache folder in a read-only home, so the usual ones are created here.
    for cache in ["~/.cache", "~/.npm"] if shutil.which("npm") else ["~/.cache"]:
        if os.access(Path.home(), os.W_OK):
            Path(cache).expanduser().mkdir(exist_ok=True)

    def configured(names: tuple[str, ...]) -> list[Path]:
        return sandbox.existing(name if name[0] in "~$" else str(repo.root / name) for name in names)

    rules: dict[Path, sandbox.Access] = dict.fromkeys(sandbox.existing(sandbox.CACHES.split()), "write")
    rules |= dict.fromkeys(stores, "write")
    # Other nodes' worktrees may well lie inside a cache folder.
    rules |= dict.fromkeys([repo.root, repo.git_dir, pool.home], "read")
    logins = [folder for agent in ACP_AGENTS.values() for folder in agent.state.split()]
    hidden = sandbox.existing([*sandbox.CREDENTIALS.split(), *sandbox.MAC_BROWSERS, *logins])
    named = (os.environ.get(variable, "") for variable in CLOUD_FILES)
    hidden += sandbox.existing(os.path.abspath(file) for file in named if file not in ("", os.devnull))
    hidden += configured(tuple(path for agent in config.agents.values() for path in agent.state))
    rules |= dict.fromkeys(hidden, "hide")
    programs = sandbox.existing(os.get_exec_path())  # such as ~/.docker/bin
    rules |= {folder: "read" for folder in programs if not set(hidden).isdisjoint(folder.parents)}
    # Whoever holds a cluster's key can run anything on its workers.
    rules |= dict.fromkeys(configured((*config.confine.hidden, *filter(None, [config.cluster.key]))), "hide")
    rules |= dict.fromkeys(configured(config.confine.readable), "read")
    return rules | dict.fromkeys(configured(config.confine.writable), "write")


def included_files(repo: Repo) -> dict[str, Path]:
    """The ignored files and folders that .worktreeinclude lists, and where each is in the checkout."""
    if not (repo.root / ".worktreeinclude").exists():
        return {}
    args = ("ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-from=.worktreeinclude")
    ignored = git(repo.root, "check-ignore", "-z", "--stdin", stdin=git(repo.root, *args), check=False)
    return {path.rstrip("/"): repo.root / path for path in fields(ignored)}
