"""What a worktree needs from the user's git folder besides objects: config, refs and other tools' files."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from rootrun.git.config import Setting, read_config, write_config
from rootrun.git.program import git
from rootrun.git.repo import Repo, packed

MAX_COPIED_BYTES, MAX_COPIED_FILES = 1_000_000, 100  # in one tool's folder

# Git LFS finds the user's `lfs` folder by itself, through the objects that are borrowed.
_GITS_OWN = re.compile(
    r"objects|refs|logs|worktrees|modules|lfs|rootrun|branches|description|sequencer|rr-cache|packed-refs"
    r"|hooks|info|(config|index|sharedindex|rebase|gc|fsmonitor)([.-].*)?|[A-Z_]+|.*\.lock"
)
# They would point a worktree at the user's own files, or leave some of its files out.
_CHECKOUTS_OWN = re.compile(r"core\.(worktree|bare|sparsecheckout.*)|index\.sparse|include(if)?\..*")
_PRIVATE_REFS = ("refs/rootrun/", "refs/stash", "refs/bisect/", "refs/worktree/", "refs/rewritten/")


def tool_files(git_dir: Path) -> Iterator[str]:
    """The hooks, and what tools such as git-crypt and lefthook keep here. A large cache is left out."""
    inner = (path for name in ("hooks", "info") for path in git_dir.glob(f"{name}/*"))
    wanted = [path for path in inner if path.suffix != ".sample" and path.name != "sparse-checkout"]
    for path in (*wanted, *filter(_is_small, _of_other_tools(git_dir))):
        if os.access(path, os.R_OK):
            yield str(path.relative_to(git_dir))


def copy_tool_files(source: Path, target: Path) -> None:
    for name in tool_files(source):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        if (source / name).is_dir():
            shutil.copytree(source / name, target / name, ignore_dangling_symlinks=True, dirs_exist_ok=True)
        else:
            shutil.copy(source / name, target / name)


def link_tool_folders(git_dir: Path) -> None:
    """git-crypt looks for its key in a linked worktree's own git folder, and not in the common one."""
    for path in _of_other_tools(git_dir.parents[1]):
        if path.is_dir() and not os.path.lexists(git_dir / path.name):
            (git_dir / path.name).symlink_to(f"../../{path.name}")


def copy_worktree_config(repo: Repo, git_dir: Path) -> None:
    """Give a new worktree the config of the user's checkout, as `git worktree add` does."""
    if (repo.checkout_git_dir / "config.worktree").exists():
        write_config(git_dir / "config.worktree", inheritable(read_config(repo.root), "worktree"))


def inheritable(settings: Iterable[Setting], *scopes: str) -> list[tuple[str, str]]:
    return [(s.key, s.value) for s in settings if s.scope in scopes and not _CHECKOUTS_OWN.fullmatch(s.key)]


def config_on_branch(repo: Repo, branch: str) -> list[Setting]:
    """The config of a linked worktree on this branch, which `includeIf` can make unlike the checkout's."""
    repo.folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=repo.folder) as folder:
        (Path(folder) / "HEAD").write_bytes(os.fsencode(f"ref: refs/heads/{branch}\n"))
        (Path(folder) / "commondir").write_text("../..\n")
        copy_worktree_config(repo, Path(folder))
        return read_config(repo.root, Path(folder))


def copy_refs(repo: Repo, target: Path) -> None:
    refs = {}
    listed = git(repo.root, "for-each-ref", "--format=%(refname) %(objectname) %(symref)")
    for name, id, points_to in (line.split(" ") for line in listed.split("\n") if line):
        if points_to:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(os.fsencode(f"ref: {points_to}\n"))
        elif not name.startswith(_PRIVATE_REFS):
            refs[name] = id
    (target / "packed-refs").write_bytes(packed(refs))


def _of_other_tools(git_dir: Path) -> Iterator[Path]:
    return (path for path in git_dir.iterdir() if not _GITS_OWN.fullmatch(path.name))


def _is_small(path: Path) -> bool:
    size = 0
    for count, found in enumerate(path.rglob("*") if path.is_dir() else [path]):
        if not (os.access(found, os.R_OK) and (found.is_file() or found.is_dir())):
            return False
        if count >= MAX_COPIED_FILES or (size := size + found.lstat().st_size) > MAX_COPIED_BYTES:
            return False
    return True
