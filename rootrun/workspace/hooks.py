"""Running the repository's hooks on a snapshot, each wrapped in a shim that proves that it ran."""

import os
import shlex
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from rootrun.base.writeset import WriteSet
from rootrun.git.config import hooks_off
from rootrun.git.program import GIT, LOCAL_VARIABLES, GitError
from rootrun.git.repo import read_head
from rootrun.system import process
from rootrun.workspace import Output
from rootrun.workspace.hook_output import checks, doubt
from rootrun.workspace.private_git import PrivateGit
from rootrun.workspace.results import GateResult, Green, MessageRefused, Red, Rewrote

# This runs on rootrun's own Python. -P keeps a pre_commit folder in the worktree from shadowing the real one.
PRE_COMMIT_RUN = ["python", "-P", "-m", "pre_commit", "run"]

# What lefthook's stub prints before it exits 0, having run nothing.
_NOT_RUN = "Can't find lefthook in PATH"

_BYPASSES = ("SKIP", "PREK_SKIP", "HUSKY", "LEFTHOOK", "LEFTHOOK_EXCLUDE", "PRE_COMMIT_ALLOW_NO_CONFIG")

# Without the unset, a test that calls `git init` from the hook marks the user's repository bare.
_SHIM = """\
#!/bin/sh
proof=$ROOTRUN_PROOF passed=$ROOTRUN_PASSED
unset ROOTRUN_PROOF ROOTRUN_PASSED {variables}
status=0
if [ "$passed" != {name} ]; then
:
{commands}
fi
echo "{name}=$status" >> "$proof"
exit $status
"""


@dataclass(frozen=True)
class Hooks:
    """The repository's hooks, as they were when the drain started."""

    folder: Path
    commands: dict[str, list[list[str]]]  # by event, in the order in which git runs them
    ignored_files: dict[str, Path]  # ignored files that the hooks need in each worktree, and their copies
    files: WriteSet  # the gate's own files, which a node may write only if it names them
    managers: tuple[str, ...] = ()  # the hook manager behind each pre-commit command, or "" for a script
    names_dot_git: bool = False  # a hook's text has a path in .git, which it expects to be a folder

    def write_shims(self) -> None:
        (shims := self.folder / "shims").mkdir(parents=True, exist_ok=True)
        variables = " ".join((*LOCAL_VARIABLES, *_BYPASSES))
        for name, commands in self.commands.items():
            each = ([sys.executable, *words[1:]] if words == PRE_COMMIT_RUN else words for words in commands)
            lines = "\n".join(f'{shlex.join(words)} "$@" || status=$?' for words in each)
            shim = _SHIM.format(name=name, variables=variables, commands=lines)
            (shims / name).write_bytes(os.fsencode(shim))
            (shims / name).chmod(0o755)

    def at(self, folder: Path) -> "Hooks":
        """The same hooks, with paths that point into a copy of their folder."""

        def moved(path: str | Path) -> str:
            return str(path).replace(str(self.folder), str(folder), 1)

        commands = {name: [list(map(moved, words)) for words in each] for name, each in self.commands.items()}
        ignored_files = {path: Path(moved(copy)) for path, copy in self.ignored_files.items()}
        return Hooks(folder, commands, ignored_files, self.files, self.managers, self.names_dot_git)


async def run_hooks(
    hooks: Hooks,
    private_git: PrivateGit,
    work: str,
    message_file: str,
    run: Callable[..., Awaitable[Output]],
    pre_commit: bool,
) -> GateResult:
    """Make a trial commit of the checked-out snapshot. `run` runs a command in the sandbox."""
    worktree, proof = private_git.tree, private_git.git_dir / "proof"
    git = [process.program("git"), *GIT[1:], "-c", f"core.hooksPath={hooks.folder / 'shims'}"]
    git += ["-c", "core.logAllRefUpdates=false"]  # nothing reads this commit's reflog
    git += hooks_off(private_git.template.hook_names)  # the shims run those that belong to a commit
    flags = ["--quiet", "--allow-empty", "--no-gpg-sign", "--cleanup=whitespace", "--file", message_file]
    done = await run(
        [*git, "commit", *flags], ROOTRUN_PROOF=str(proof), ROOTRUN_PASSED="" if pre_commit else "pre-commit"
    )
    if isinstance(done.status, str):
        output = f"{done.text}\nThe hook {describe(done.status)}."
        return Red(work, output, checks(done.text, passed=False))
    ran = proof.read_text().split() if proof.is_file() else []
    failed, files_passed = any(not result.endswith("=0") for result in ran), "pre-commit=0" in ran
    if not failed and (done.status != 0 or not files_passed or _NOT_RUN in done.text.split("\n")):
        raise GitError("commit", worktree.path, done.text or "The hook did not run.")
    tree, output, found = worktree.repo.tree(work), done.text, checks(done.text, files_passed)
    committed, message = ("", "") if failed else read_head(private_git.git_dir)
    green = Green(work, output, found, message, doubt(output, hooks.managers, private_git.template.branch))
    if committed == tree and await worktree.clean_and_compare():
        return green
    if message_refused := failed and files_passed:
        output, found = f"The commit message was refused.\n{output}", found | {"commit-msg": False}
    # New files that the hook leaves, such as caches, count as rewrites only if it staged them.
    after = await worktree.write_tree(new_files=await private_git.staged_since(work))
    if after != tree:
        return Rewrote(worktree.repo.snapshot(after, worktree.repo.parent(work), work), output, found)
    if committed == tree:  # the hook touched files without changing them
        return green
    if message_refused:
        return MessageRefused(work, output, found)
    return Red(work, output, checks(output, passed=False))


def describe(status: process.Status) -> str:
    return "ran past limits.gate_minutes" if status == "timeout" else process.describe(status)
