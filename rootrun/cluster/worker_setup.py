"""What a worker needs besides commits: the gate, included files, agents' programs and settings."""

import io
import os
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rootrun.base.text import slug
from rootrun.config import Config
from rootrun.errors import RootrunError
from rootrun.git.program import fields, git
from rootrun.git.repo import Repo
from rootrun.system.process import from_checkout
from rootrun.workspace import slots
from rootrun.workspace.git_state import tool_files
from rootrun.workspace.hooks import Hooks
from rootrun.workspace.settings import WorkspaceSettings

MAX_BYTES = 500_000_000

# Only the git settings that affect a commit's content or a hook's result. The rest may hold credentials.
_SETTINGS = r"^(user\.(name|email)|core\.(autocrlf|eol|whitespace|commentchar)|(filter|hooks)\..*)$"


@dataclass(frozen=True)
class WorkerSetup:
    config: Config
    checkout: Path  # the user's, on the coordinator
    hooks: Hooks
    branch: str
    included: list[str]
    programs: list[str]
    imported: list[str]
    key_names: list[str]
    git_settings: list[list[str]]
    slots: str  # the folder in which the repository's runs claim their slots, from the worker's ROOTRUN_HOME


def gather(repo: Repo, settings: WorkspaceSettings, shared: bool) -> tuple[WorkerSetup, bytes]:
    """Return the workers' settings, and their files as a tar. `shared` means that the workers are local."""
    config, agents = settings.config, settings.config.agents.values()
    commands = (from_checkout(words, repo.root) for agent in agents if (words := agent.command or agent.acp))
    named = (Path(command[0]) for command in commands)
    programs = [str(p.relative_to(repo.root)) for p in named if p.is_relative_to(repo.root) and not shared]
    programs = [path for path in programs if ".." not in Path(path).parts]
    files = {f"checkout/{path}": repo.root / path for path in [*settings.included, *programs]}
    files |= {f"git/{name}": repo.git_dir / name for name in tool_files(repo.git_dir)}
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    ignore = Path(git(repo.root, "config", "--path", "core.excludesFile", check=False) or usual)
    files |= {"gate/copy": settings.hooks.folder / "copy", "ignore": ignore}
    hidden = [*filter(None, [config.cluster.key]), *(path for agent in agents for path in agent.state)]
    confine = config.confine.anchored(repo.root, readable=["."] if shared else [], hidden=hidden)
    needed = {"setup": config.setup, "limits": config.limits, "sandbox": config.sandbox, "confine": confine}
    needed |= {"caches": config.caches}
    git_settings = fields(git(repo.root, "config", "-z", "--get-regexp", _SETTINGS, check=False))
    setup = WorkerSetup(
        Config().model_copy(update=needed),
        repo.root,
        settings.hooks,
        settings.template.branch,
        list(settings.included),
        programs,
        settings.environment.imported.result(),
        [name for agent in agents for name in agent.key_names],
        [[*entry.split("\n", 1), "true"][:2] for entry in git_settings],  # a key with no value means true
        str(slots.folder_of(repo)) if shared else f"slots/{slug(repo.root.name.lower())}",
    )
    return setup, _tar(files)


def _tar(files: dict[str, Path]) -> bytes:
    size = 0

    def count(member: tarfile.TarInfo) -> tarfile.TarInfo:
        nonlocal size
        if (size := size + member.size) > MAX_BYTES:
            path = member.name.partition("/")[2]
            hint = "Have `setup` create them, instead of listing them in .worktreeinclude."
            raise RootrunError(f"The files for each worker exceed {MAX_BYTES:,} bytes at {path}.", hint)
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=1) as tar:
        for name, source in files.items():
            if source.is_file() or source.is_dir():
                tar.add(source.resolve(), name, filter=count)
    return packed.getvalue()


def repositories(repo: Repo) -> Iterator[tuple[str, Repo]]:
    """The repository and its filled submodules, by path."""
    yield ".", repo
    if (repo.root / ".gitmodules").exists():
        print_path = 'printf "%s\\0" "$displaypath"'
        listed = git(repo.root, "submodule", "foreach", "--quiet", "--recursive", print_path)
        yield from ((path, Repo(repo.root / path)) for path in fields(listed))
