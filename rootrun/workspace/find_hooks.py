"""Finding the hooks that a person's `git commit` would run, and refusing a gate that would not really run."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from rootrun.base.writeset import WriteSet
from rootrun.errors import RootrunError
from rootrun.git.config import last_values, read_config
from rootrun.git.program import fields, git
from rootrun.git.repo import Repo
from rootrun.workspace.hook_managers import (
    LEFTHOOK_LOCAL,
    PRE_COMMIT_CONFIG,
    USUAL_CONFIGS,
    Manager,
    manager_of,
)
from rootrun.workspace.hooks import PRE_COMMIT_RUN, Hooks
from rootrun.workspace.private_git import Template

OFFERED_GATE = ".rootrun/gate.py"

# post-commit is left out: the commit that the gate makes is not the one that is published.
_EVENTS = ("pre-commit", "prepare-commit-msg", "commit-msg")
_INTERPRETERS = ("sh", "bash", "python", "python3", "node")
_DOT_GIT = re.compile(r"""(?m)^[^#\n]*?((?<!\w)\.git/|-d ["']?\.git\b)""")  # outside a comment
_IGNORED = ("--ignored", "--exclude-standard")


def has_gate(repo: Repo) -> bool:
    installed = (_hooks_folder(repo) / "pre-commit").exists() or _listed(repo, "pre-commit", None)
    return bool(installed or _existing(repo, USUAL_CONFIGS))


@dataclass(frozen=True)
class _Hook:
    command: list[str]
    scripts: list[str]  # the files in the checkout that it runs
    manager: Manager | None
    text: str = ""


def capture_hooks(repo: Repo, base: str, folder: Path, template: Template) -> Hooks:
    """Find the gate, refuse one that would not really run on `base`, and copy it into `folder`."""
    source, copy = _hooks_folder(repo), folder / "copy" / "hooks"
    shutil.rmtree(folder, ignore_errors=True)
    if source.is_dir():
        shutil.copytree(source, copy, ignore_dangling_symlinks=True)
    found = {e: [*_config_hooks(repo, e, template), *_file_hook(repo, source / e, copy)] for e in _EVENTS}
    gate = found["pre-commit"] = found["pre-commit"] or [_without_hook(repo, source / "pre-commit")]
    for manager in (hook.manager for hook in gate if hook.manager):
        if not _existing(repo, manager.configs):  # its stub may then exit 0
            cause = f"The hook calls {manager.name}, but the repository has no {manager.configs[0]}."
            raise RootrunError(cause, "Add that file, or delete the hook and run `rootrun init`.")

    needed = [*USUAL_CONFIGS, *LEFTHOOK_LOCAL]
    protected = [".husky", *_existing(repo, [OFFERED_GATE]), *filter(None, [_in_checkout(repo, source)])]
    for hook in chain.from_iterable(found.values()):
        configs = hook.manager.configs if hook.manager else []
        needed += [path for path in (*hook.scripts, *configs) if not path.startswith("/")]
        protected += hook.manager.others if hook.manager else []
    local = _copy_local_files(repo, _existing(repo, [*needed, *protected]), folder / "copy" / "files")
    committed = _existing(repo, [*needed, OFFERED_GATE])
    _refuse_uncommitted(repo, base, [path for path in committed if path not in [*local, ".lefthook-local"]])

    commands = {event: [hook.command for hook in hooks] for event, hooks in found.items() if hooks}
    # husky only starts a script, and pre-commit also runs the hook that it replaced.
    managers = [hook.manager.name if hook.manager and hook.manager.name != "husky" else "" for hook in gate]
    managers += [""] if (source / "pre-commit.legacy").exists() else []
    dot_git = any(_DOT_GIT.search(hook.text) for hook in chain.from_iterable(found.values()))
    captured = Hooks(folder, commands, local, WriteSet([*needed, *protected]), tuple(managers), dot_git)
    captured.write_shims()
    return captured


def _hooks_folder(repo: Repo) -> Path:
    folder = git(repo.root, "rev-parse", "--git-path", "hooks", hooks=True)
    return Path(os.path.normpath(repo.root / folder))


def _file_hook(repo: Repo, hook: Path, copy: Path) -> list[_Hook]:
    """A hook that lives in the checkout runs from the worktree, as it would for a person working there."""
    if not os.access(hook, os.X_OK):
        return []
    folder = _in_checkout(repo, hook.parent)
    path = f"{folder}/{hook.name}" if folder else _in_checkout(repo, hook.resolve())
    if path and not folder and _untracked(repo, [path], *_IGNORED):
        path = None
    manager = manager_of(text := os.fsdecode(hook.read_bytes()), folder, repo.root)
    if manager and manager.name == "husky" and (script := hook.parents[1] / hook.name).is_file():
        text = os.fsdecode(script.read_bytes())
    return [_Hook([f"./{path}" if path else str(copy / hook.name)], [path] if path else [], manager, text)]


def _config_hooks(repo: Repo, event: str, template: Template) -> Iterator[_Hook]:
    """Those that git would run in the user's checkout, and those that it would run on the run's branch."""
    views = (None, template.git_dir) if template.hook_names else ()
    for command in dict.fromkeys(chain.from_iterable(_listed(repo, event, view) for view in views)):
        words = [word.strip("'\"") for word in command.split()] or [""]
        program = words[1] if words[0] in _INTERPRETERS and words[1:] else words[0]
        path = _in_checkout(repo, Path(os.path.normpath(repo.root / program)))
        is_script = path and not os.path.isabs(program) and (repo.root / path).is_file()
        # An ignored program, such as .venv/bin/ruff, is for `setup` to install.
        scripts = [path] if path and is_script and not _untracked(repo, [path], *_IGNORED) else []
        script = command if event == "pre-commit" else f'{command} "$@"'  # as git passes arguments
        manager = manager_of(command, None, repo.root)
        yield _Hook(["/bin/sh", "-c", script, command], scripts, manager, command)


def _listed(repo: Repo, event: str, git_dir: Path | None) -> list[str]:
    """The commands of the hooks in git's config. An older git has no `hook list`, and runs none of them."""
    env = {"GIT_DIR": str(git_dir)} if git_dir else {}
    names = fields(git(repo.root, "hook", "list", "-z", event, env=env, check=False))
    values = last_values(read_config(repo.root, git_dir)) if names else {}
    return [values[key] for name in names if (key := f"hook.{name}.command") in values]


def _without_hook(repo: Repo, hook: Path) -> _Hook:
    if hook.exists():
        hint = f"Run `chmod +x {shlex.quote(str(hook))}`."
        raise RootrunError(f"{hook} is not executable, so git skips it.", hint)
    configs = _existing(repo, USUAL_CONFIGS)
    if PRE_COMMIT_CONFIG in configs:
        return _Hook(PRE_COMMIT_RUN, [], Manager("pre-commit", [PRE_COMMIT_CONFIG]))
    if configs:
        hint = "Run your hook manager's install command, such as `npx husky` or `lefthook install`."
        raise RootrunError(f"There is a {configs[0]}, but its pre-commit hook is not installed.", hint)
    cause = "This repository has no pre-commit hook, and that hook is rootrun's only gate."
    raise RootrunError(cause, "Run `rootrun init` to add one.")


def _copy_local_files(repo: Repo, paths: list[str], folder: Path) -> dict[str, Path]:
    """Copy the gate's files that are not meant to be committed, and return where each copy is."""
    personal = [path for path in paths if path in LEFTHOOK_LOCAL]  # even if nothing ignores them
    local = [*_untracked(repo, paths, *_IGNORED), *_untracked(repo, personal)]
    copies = {path: folder / path for path in local if (repo.root / path).is_file()}
    for path, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(repo.root / path, copy)
    return copies


def _refuse_uncommitted(repo: Repo, base: str, paths: list[str]) -> None:
    status = ("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--", *paths)
    edited = [entry[3:] for entry in fields(git(repo.root, *status))] if paths else []
    if missing := edited + [path for path in paths if not repo.has(base, path)]:
        cause = f"{missing[0]} is part of the gate, but is not committed where the run starts."
        raise RootrunError(cause, "Commit it first: a worktree has only its base commit's files.")


def _existing(repo: Repo, paths: Iterable[str]) -> list[str]:
    return [path for path in dict.fromkeys(paths) if (repo.root / path).exists()]


def _in_checkout(repo: Repo, path: Path) -> str | None:
    inside = path.is_relative_to(repo.root) and not path.is_relative_to(repo.git_dir)
    return str(path.relative_to(repo.root)) if inside else None


def _untracked(repo: Repo, paths: list[str], *flags: str) -> list[str]:
    return fields(git(repo.root, "ls-files", "-z", "--others", *flags, "--", *paths)) if paths else []
