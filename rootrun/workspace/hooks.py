"""The hooks that a person's `git commit` would run, each wrapped in a shim that proves that it ran."""

import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from rootrun.base.writeset import WriteSet
from rootrun.errors import RootrunError
from rootrun.git.program import GIT, LOCAL_VARIABLES, fields, git
from rootrun.git.repo import Repo
from rootrun.system.process import program

PRE_COMMIT_CONFIG = ".pre-commit-config.yaml"
OFFERED_GATE = ".rootrun/gate.py"
_PRE_COMMIT = [PRE_COMMIT_CONFIG, ".pre-commit-config.yml", "prek.toml"]
_LEFTHOOK = [f"{at}lefthook.{end}" for at in ("", ".", ".config/") for end in ("yml", "yaml", "toml", "json")]
_CONFIGS = [*_PRE_COMMIT, ".husky/pre-commit", *_LEFTHOOK]

# This runs on rootrun's own Python. -P keeps a pre_commit folder in the worktree from shadowing the real one.
_PRE_COMMIT_RUN = ["python", "-P", "-m", "pre_commit", "run"]

# What lefthook's stub prints before it exits 0, having run nothing.
NOT_RUN = "Can't find lefthook in PATH"

# post-commit is left out: the commit that the gate makes is not the one that is published.
_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")
_BYPASSES = ("SKIP", "PREK_SKIP", "HUSKY", "LEFTHOOK", "LEFTHOOK_EXCLUDE", "PRE_COMMIT_ALLOW_NO_CONFIG")

# Without the unset, a test that calls `git init` from the hook marks the user's repository bare.
_SHIM = """\
#!/bin/sh
proof=$ROOTRUN_PROOF
unset ROOTRUN_PROOF {variables}
{command} "$@"
status=$?
echo "{name}=$status" >> "$proof"
exit $status
"""


@dataclass(frozen=True)
class Hooks:
    """The repository's hooks, as they were when the drain started."""

    folder: Path
    commands: dict[str, list[str]]  # by hook name
    ignored_files: dict[str, Path]  # ignored files that the hooks need in each worktree, and their copies
    files: WriteSet  # the gate's own files, which a node may write only if it names them

    def commit_command(self, message_file: str) -> list[str]:
        git = [program("git"), *GIT[1:], "-c", f"core.hooksPath={self.folder / 'shims'}"]
        flags = ["--quiet", "--allow-empty", "--no-gpg-sign", "--cleanup=whitespace"]
        return [*git, "commit", *flags, "--file", message_file]

    def write_shims(self) -> None:
        (shims := self.folder / "shims").mkdir(parents=True, exist_ok=True)
        variables = " ".join((*LOCAL_VARIABLES, *_BYPASSES))
        for name, command in self.commands.items():
            words = shlex.join([sys.executable, *command[1:]] if command == _PRE_COMMIT_RUN else command)
            (shims / name).write_text(_SHIM.format(name=name, variables=variables, command=words))
            (shims / name).chmod(0o755)

    def at(self, folder: Path) -> "Hooks":
        """The same hooks, with paths that point into a copy of their folder."""

        def moved(path: str | Path) -> str:
            return str(path).replace(str(self.folder), str(folder), 1)

        commands = {name: list(map(moved, command)) for name, command in self.commands.items()}
        ignored_files = {path: Path(moved(copy)) for path, copy in self.ignored_files.items()}
        return Hooks(folder, commands, ignored_files, self.files)


def has_gate(repo: Repo) -> bool:
    return (_hooks_folder(repo) / "pre-commit").exists() or bool(_configs(repo))


def capture_hooks(repo: Repo, base: str, folder: Path) -> Hooks:
    """Find the gate, refuse one that would not really run on `base`, and copy it into `folder`."""
    hooks = _hooks_folder(repo)
    in_tree = _in_checkout(repo, hooks)
    shutil.rmtree(folder, ignore_errors=True)
    copy = folder / "copy" / "hooks"
    if hooks.is_dir():
        shutil.copytree(hooks, copy, ignore_dangling_symlinks=True)
    ignored = _ignored_files(repo, in_tree) if in_tree else []
    committed, commands = [*_configs(repo)], {}
    for name in _HOOKS:
        if not os.access(hooks / name, os.X_OK):
            continue
        # A hook that lives in the checkout runs from the worktree, as it would for a person working there.
        tracked = f"{in_tree}/{name}" if in_tree else _in_checkout(repo, (hooks / name).resolve())
        if tracked and not in_tree and _ignored_files(repo, tracked):
            tracked = None
        commands[name] = [f"./{tracked}" if tracked else str(copy / name)]
        committed += [tracked] if tracked and tracked not in ignored else []
    if "pre-commit" not in commands:
        commands["pre-commit"] = _without_hook(repo, hooks / "pre-commit")
    else:
        _refuse_stub(repo, hooks / "pre-commit")
    if (repo.root / OFFERED_GATE).exists():
        committed.append(OFFERED_GATE)
    _refuse_uncommitted(repo, base, committed)
    ignored_files = {path: copy / os.path.relpath(path, in_tree) for path in ignored}
    files = WriteSet([*_CONFIGS, ".husky", *committed, *filter(None, [in_tree])])
    captured = Hooks(folder, commands, ignored_files, files)
    captured.write_shims()
    return captured


def _hooks_folder(repo: Repo) -> Path:
    folder = git(repo.root, "rev-parse", "--git-path", "hooks", hooks=True)
    return Path(os.path.normpath(repo.root / folder))


def _configs(repo: Repo) -> list[str]:
    return [name for name in _CONFIGS if (repo.root / name).exists()]


def _in_checkout(repo: Repo, path: Path) -> str | None:
    inside = path.is_relative_to(repo.root) and not path.is_relative_to(repo.git_dir)
    return str(path.relative_to(repo.root)) if inside else None


def _ignored_files(repo: Repo, under: str) -> list[str]:
    flags = ("-z", "--others", "--ignored", "--exclude-standard")
    return fields(git(repo.root, "ls-files", *flags, "--", under))


def _without_hook(repo: Repo, hook: Path) -> list[str]:
    if hook.exists():
        hint = f"Run `chmod +x {shlex.quote(str(hook))}`."
        raise RootrunError(f"{hook} is not executable, so git skips it.", hint)
    configs = _configs(repo)
    if PRE_COMMIT_CONFIG in configs:
        return _PRE_COMMIT_RUN
    if configs:
        hint = "Run your hook manager's install command, such as `npx husky` or `lefthook install`."
        raise RootrunError(f"There is a {configs[0]}, but its pre-commit hook is not installed.", hint)
    cause = "This repository has no pre-commit hook, and that hook is rootrun's only gate."
    raise RootrunError(cause, "Run `rootrun init` to add one.")


def _refuse_stub(repo: Repo, hook: Path) -> None:
    """Hook managers install a stub that may exit 0 when it has no configuration."""
    text = hook.read_bytes()
    managers = (
        (hook.parent.match(".husky/_"), [".husky/pre-commit"]),
        (b"call_lefthook" in text, _LEFTHOOK),
        (b"generated by pre" in text, _PRE_COMMIT),
    )
    for installed_it, configs in managers:
        if installed_it and not any((repo.root / name).exists() for name in configs):
            cause = f"{hook} is a hook manager's stub, but the repository has no {configs[0]}."
            raise RootrunError(cause, "Add that file, or delete the hook and run `rootrun init`.")


def _refuse_uncommitted(repo: Repo, base: str, paths: list[str]) -> None:
    status = ("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--", *paths)
    edited = [entry[3:] for entry in fields(git(repo.root, *status))] if paths else []
    if missing := edited + [path for path in paths if repo.read(base, path) is None]:
        cause = f"{missing[0]} is part of the gate, but is not committed in the run's starting commit."
        raise RootrunError(cause, "Commit it there, because worktrees have only committed files.")


def checks(output: str, passed: bool) -> dict[str, bool]:
    """The result of each check in pre-commit's, prek's or lefthook's output. Any other hook is one check."""
    dotted = re.findall(r"(?m)^(\S.*?)\.{3,}(Passed|Failed)\r?$", output)
    named = {name: result == "Passed" for name, result in dotted}
    if "summary:" in output:
        line = r"(?m)^(✔️|✓|🥊|✗) +([^\s(:][^(:\n]*?) *(?:\(|:|$)"
        named |= {name: mark in "✔️✓" for mark, name in re.findall(line, output.rpartition("summary:")[2])}
    return named or {"pre-commit": passed}
