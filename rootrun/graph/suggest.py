"""Paths that a node will probably also change, because past commits changed them together."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from unicodedata import normalize

from rootrun.base.writeset import WriteSet
from rootrun.graph.implied import Layout
from rootrun.graph.implied.packages import LOCKFILES
from rootrun.graph.implied.tree import Tree, above, folder_of, missing, name_of, plain

MAX_PATHS = 50  # a commit that changes more paths than this says nothing about any pair of them
# The minimum number and share of commits that must have changed two paths together.
BY_HAND = (4, 0.8)
BY_TOOL = (2, 0.33)  # lower, because people tend to forget the files that a tool writes
BY_FOLDER = (3, 0.33)  # for what a tool writes from any of a folder's many sources

_LOCKS = frozenset(chain.from_iterable(LOCKFILES.values()))
_TOOL_FOLDER = re.compile(r"(?:^|/)(?:migrations|migrate|(?:[^/]*[-_])?snapshots_*)/")
_GENERATED_NAME = re.compile(r"(?i)(schema\.json|(swagger|openapi)[^/]*\.(json|ya?ml)|\.(snap|ambr))$")
_GENERATED_MARK = re.compile(r"(?i)do not (edit|modify)|@generated|auto-?generated|automatically generated")


class History:
    """`commits` holds the paths that each commit changed, oldest first."""

    def __init__(self, commits: Iterable[Sequence[str]], layout: Layout) -> None:
        kept = [[normalize("NFC", path) for path in paths] for paths in commits if len(paths) <= MAX_PATHS]
        self._changed: dict[str, list[int]] = defaultdict(list)
        for number, paths in enumerate(kept):
            for path in paths:
                self._changed[path].append(number)
        by_tool = {path: target for path in self._changed if (target := self._tool_target(path, layout))}
        self._by_tool = set(by_tool.values())
        targets = {path: by_tool.get(path) or self._target(path, layout) for path in self._changed}
        targets = {path: target for path, target in targets.items() if target in layout.tree}
        self._targets = [{targets[path] for path in paths if path in targets} for paths in kept]
        self._sources = Tree(path for path in self._changed if path not in by_tool)
        # A lockfile that changed with its manifest is no evidence about the commit's other paths.
        self._explained: dict[str, set[int]] = defaultdict(set)
        for path in self._sources.paths:
            for target in layout.brought(path):
                self._explained[target].update(self._changed[path])
        self._by_pattern, self._by_folder = cache(self._coupled), cache(self._generated_from)

    def suggested(self, writes: WriteSet) -> dict[str, str]:
        """The likely paths that `writes` does not cover, each with its strongest evidence."""
        folders = {folder for pattern in writes.patterns for folder in above(plain(pattern)) if folder}
        found = sorted(chain.from_iterable(map(self._by_folder, folders)))
        found += sorted(chain.from_iterable(map(self._by_pattern, writes.patterns)))
        return missing({target: evidence for _, target, evidence in found}, writes)

    def _target(self, path: str, layout: Layout) -> str:
        """A short-lived file counts as its folder, because files such as change notes get new names."""
        return folder_of(path) if len(self._changed[path]) <= 2 and path not in layout.tree else path

    def _generated_from(self, folder: str) -> list[tuple[float, str, str]]:
        """One source seldom has enough history to show what is generated from all of its folder."""
        found = self._coupled(folder, BY_FOLDER)
        return [each for each in found if each[1] in self._by_tool and is_regenerated(each[1])]

    def _tool_target(self, path: str, layout: Layout) -> str | None:
        if folder := _TOOL_FOLDER.search(path):
            return path[: folder.end()]
        if name_of(path) in _LOCKS or _GENERATED_NAME.search(path):
            return path
        # A file that changed once can never be suggested, so it is not worth reading.
        head = (layout.tree.text(path, 2000) or "")[:500] if len(self._changed[path]) > 1 else ""
        return path if _GENERATED_MARK.search(head) else None

    def _coupled(self, pattern: str, by_tool: tuple[int, float] = BY_TOOL) -> list[tuple[float, str, str]]:
        commits = set(chain.from_iterable(self._changed[p] for p in self._sources.covered(plain(pattern))))
        found = []
        for target, count in Counter(chain.from_iterable(self._targets[n] for n in commits)).items():
            least, share = by_tool if target in self._by_tool else BY_HAND
            if count < least:
                continue
            total, note = len(commits), ""
            if explained := commits.intersection(self._explained.get(target, ())):
                count -= sum(target in self._targets[n] for n in explained)
                total, note = total - len(explained), " and nothing that implies it"
            if count >= least and count >= share * total:
                evidence = f"changed in {count} of the {total} commits that changed {pattern}{note}"
                if target in self._by_tool and is_regenerated(target) and not target.endswith("/"):
                    evidence += f". To let nodes share it, set merge: {{{target}: {{regenerate: COMMAND}}}}"
                found.append((count / (total + 1), target, evidence))
        return found


def is_regenerated(target: str) -> bool:
    """Of what tools write, lockfiles follow their manifests, and migrations are written only once."""
    return name_of(target) not in _LOCKS and "migrat" not in name_of(target)
