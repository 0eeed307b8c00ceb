"""Manifests, their lockfiles and the workspaces that they belong to."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from rootrun.graph.implied.tree import Tree, above, folder_of, name_of, plain

LOCKFILES = {
    "package.json": (
        "package-lock.json",
        "npm-shrinkwrap.json",
        "pnpm-lock.yaml",
        "yarn.lock",
        "bun.lock",
        "bun.lockb",
    ),
    "pnpm-workspace.yaml": ("pnpm-lock.yaml",),
    "pyproject.toml": ("uv.lock", "poetry.lock", "pdm.lock"),
    "Pipfile": ("Pipfile.lock",),
    "Cargo.toml": ("Cargo.lock",),
    "go.mod": ("go.sum",),
    "go.work": ("go.work.sum",),
    "Gemfile": ("Gemfile.lock",),
    "gems.rb": ("gems.locked",),
    "composer.json": ("composer.lock",),
}
# For each kind of manifest, the files in a folder above it that can list it as a workspace member.
_ROOTS = {
    "package.json": ("pnpm-workspace.yaml", "package.json"),
    "pyproject.toml": ("pyproject.toml",),
    "Cargo.toml": ("Cargo.toml",),
    "go.mod": ("go.work",),
    "Gemfile": ("Gemfile",),
}
_PATH_DEPENDENCY = re.compile(r"""(?:\bpath\s*(?:=>?|:)?\s*["']|\$\{PROJECT_ROOT\}/)([^"'#\s]+)""")


class _Workspace(NamedTuple):
    root: str
    files: list[str]  # the files that list the members
    members: list[str] | None  # globs, with ! before an exclusion; None where the files cannot be read

    def lists(self, folder: str) -> bool:
        name = folder[len(self.root) :]
        hits = [glob for glob in self.members or () if _glob(glob.removeprefix("!")).fullmatch(name)]
        return bool(hits) and not any(glob.startswith("!") for glob in hits)


class Packages:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.sources = [path for path in tree.paths if path.endswith((*LOCKFILES, ".gemspec"))]
        self._workspace = cache(self._read_workspace)
        self._references = cache(self._read_references)
        self._siblings: dict[tuple[str, str], list[str]] = {}
        for path in self.sources:
            if folder := folder_of(path):
                self._siblings.setdefault((folder_of(folder), _kind(path)), []).append(folder)
        self._kinds = [kind for kind in _ROOTS if any(path.endswith(_ROOTS[kind]) for path in self.sources)]

    def implied_by(self, path: str) -> Iterator[tuple[str, str]]:
        folder, kind = folder_of(path), _kind(path)
        if kind not in LOCKFILES:
            return
        locks = self._locks(folder, kind)
        new = path not in self._tree and folder + kind not in self._tree
        # Every module has its own go.sum. Other untracked lockfiles are deliberate, except in a new project.
        first = new and not any(up + kind in self._tree for up in above(folder))
        if not locks and (kind == "go.mod" or (first and kind in ("Cargo.toml", "Gemfile"))):
            yield folder + LOCKFILES[kind][0], f"the lockfile of {path}"
        yield from ((lock, f"the lockfile of {path}") for lock in locks)
        for workspace in self._workspaces(folder, kind):
            shared = self._shared_locks(workspace)
            if new and (workspace.lists(folder) or self._beside_member(workspace, folder, kind)):
                yield from self._new_member_paths(workspace, folder, kind)
            elif workspace.lists(folder) or (workspace.members is None and shared and not locks):
                yield from ((lock, f"the workspace lockfile of {path}") for lock in shared)
            else:
                continue
            return

    def implied_by_new_folder(self, folder: str, pattern: str) -> Iterator[tuple[str, str]]:
        """The paths that a folder which does not exist yet implies, if it can only be a workspace package."""
        for kind in self._kinds:
            if not Tree([folder + kind]).covered(pattern):
                continue
            nearest = next((up for up in above(folder) if up + kind in self._tree), "")
            for workspace in self._workspaces(folder, kind):
                if len(nearest) > len(workspace.root):
                    break  # a new folder inside a package
                beside = folder_of(folder) != workspace.root and self._beside_member(workspace, folder, kind)
                if beside or workspace.lists(folder):
                    yield from self._new_member_paths(workspace, folder, kind)
                    break

    def _new_member_paths(self, workspace: _Workspace, folder: str, kind: str) -> Iterator[tuple[str, str]]:
        references = self._references(workspace.root) if kind == "package.json" else []
        for path in (*workspace.files, *references, *self._shared_locks(workspace)):
            yield path, f"{folder} is a new workspace package"

    def _beside_member(self, workspace: _Workspace, folder: str, kind: str) -> bool:
        """Whether a sibling is a member. A workspace that names each member cannot list a new one yet."""
        siblings = self._siblings.get((folder_of(folder), kind), [])
        if workspace.members is None:
            return any(not self._locks(sibling, kind) for sibling in siblings)
        excluded = [glob[1:] for glob in workspace.members if glob.startswith("!")]
        return not workspace._replace(members=excluded).lists(folder) and any(map(workspace.lists, siblings))

    def _locks(self, folder: str, kind: str) -> list[str]:
        return [folder + name for name in LOCKFILES[kind] if folder + name in self._tree]

    def _shared_locks(self, workspace: _Workspace) -> list[str]:
        return [lock for file in workspace.files for lock in self._locks(workspace.root, name_of(file))]

    def _workspaces(self, folder: str, kind: str) -> Iterator[_Workspace]:
        return filter(None, (self._workspace(root, kind) for root in above(folder)))

    def _read_workspace(self, root: str, kind: str) -> _Workspace | None:
        files = [root + name for name in _ROOTS.get(kind, ()) if root + name in self._tree]
        if not files:
            return None
        # pnpm's own file comes first, and pnpm ignores the other.
        if (text := self._tree.text(files[0])) is not None:
            with suppress(ValueError, RecursionError, YAMLError):
                members = _members(name_of(files[0]), text)
                return _Workspace(root, files, members) if members else None
        unread = _Workspace(root, files, None)
        return unread if self._shared_locks(unread) or name_of(files[0]) != kind else None

    def _read_references(self, root: str) -> list[str]:
        configs = [path for path in self._tree.starting(root + "tsconfig") if path.endswith(".json")]
        texts = {path: self._tree.text(path) for path in configs if folder_of(path) == root}
        return [path for path, text in texts.items() if text is None or '"references"' in text]


def _kind(path: str) -> str:
    return "Gemfile" if path.endswith(".gemspec") else name_of(path)


def _members(name: str, text: str) -> list[str]:
    if name == "pnpm-workspace.yaml":
        return _strings(YAML(typ="safe", pure=True).load(text), "packages")
    if name == "package.json":
        data = json.loads(text)
        return _strings(data, "workspaces") + _strings(data, "workspaces", "packages")
    if name == "go.work":
        uses = re.findall(r"^\s*use\s*(\([^)]*|.*)", re.sub("//.*", "", text), re.MULTILINE)
        return re.findall(r'[^\s("]+', " ".join(uses))
    members = _PATH_DEPENDENCY.findall(text)
    if name == "Gemfile":
        return members
    data = tomllib.loads(text)
    members = [member for member in members if not member.endswith((".rs", ".py"))]  # targets, not packages
    for table in (["workspace"], ["tool", "uv", "workspace"], ["tool", "pdm", "workspace"]):
        members += _strings(data, *table, "members")
        members += (f"!{glob}/**" for glob in _strings(data, *table, "exclude"))
    return members


def _strings(data: object, *keys: str) -> list[str]:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return [item for item in data if isinstance(item, str)] if isinstance(data, list) else []


@cache
def _glob(glob: str) -> re.Pattern[str]:
    """Unlike a pattern in `writes`, a member's glob does not cover what is below it."""
    regex = ""
    for part in plain(glob).split("/"):
        name = re.escape(part).replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
        regex += "(?:[^/]+/)*" if part == "**" else f"{name}/"
    return re.compile(regex)
