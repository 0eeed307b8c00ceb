"""A case: a starting tree, what is asked for, a reference solution and hidden tests."""

import hashlib
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from rootrun.base.writeset import Pattern
from rootrun.base.yamlfile import Many, Section, Text, YamlFile, invalid
from rootrun.errors import RootrunError, suggest
from rootrun.graph.nodes import Node
from rootrun.roles.answers import Finding

SHIPPED = Path(__file__).with_name("cases")
UNITTEST = "{python} -m unittest {tests}"
NEAR = 2  # lines of tolerance, since a finding may point at the `if` or `def` above a defect


class Defect(Section):
    """A defect is planted by replacing `right` with `wrong` in one file of the solution."""

    path: Pattern
    right: str
    wrong: Annotated[str, Field(pattern=r"\S")]
    words: Many[Text] = ()  # a finding must use one of these words to count


class Case(Section):
    kind: Literal["drain", "review"]
    nodes: Annotated[tuple[Node, ...], Field(min_length=1)]
    files: dict[Pattern, str] = Field(default_factory=dict)
    solution: dict[Pattern, str] = Field(default_factory=dict)
    hidden: dict[Pattern, str] = Field(default_factory=dict)
    commit: Text | None = None  # replaces the three above: its parent is the start, and it is the solution
    tests: Many[Pattern] = ()  # the commit's files that are the hidden tests
    defect: Defect | None = None
    test: Text = UNITTEST
    gate: Text | None = None
    setup: Many[Text] = ()
    minutes: PositiveFloat = 2

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:8]

    @property
    def label(self) -> str:
        return "drain" if self.kind == "drain" else "defect" if self.defect else "clean"

    @property
    def planted(self) -> dict[str, str]:
        """The path and content of the file with the defect planted, or nothing if there is no defect."""
        if not (defect := self.defect):
            return {}
        return {defect.path: self.solution[defect.path].replace(defect.right, defect.wrong)}

    def caught_by(self, finding: Finding) -> bool:
        """Whether a finding locates the defect, by its line or by quoting it, and uses one of its words."""
        defect, said = self.defect, f"{finding.claim}\n{finding.evidence}"
        if not defect or not f"/{finding.path}".endswith(f"/{defect.path}"):
            return False
        first = self.solution[defect.path].partition(defect.right)[0].count("\n") + 1
        lines = self.planted[defect.path].split("\n")[first - 1 : first + defect.wrong.rstrip().count("\n")]
        if finding.line is None:
            there = any(line.strip() in said for line in lines if line.strip())
        else:
            there = first - NEAR <= finding.line < first + len(lines) + NEAR
        return there and bool(re.search("|".join(map(re.escape, defect.words)), said, re.IGNORECASE))

    @model_validator(mode="after")
    def _validate(self) -> Self:
        inline = self.solution and self.hidden and not (self.commit or self.tests)
        from_history = self.commit and self.tests and not (self.solution or self.hidden or self.files)
        if not (inline or from_history):
            cause = "A case needs `solution` and `hidden`, or else `commit` and `tests`."
            raise invalid(cause, "See docs/agents.md.")
        if self.kind == "review" and len(self.nodes) > 1:
            raise invalid("A review case must have one node.", "Split it, or set `kind: drain`.")
        if any(node.specialist or node.reviewer or node.approve for node in self.nodes):
            raise invalid("A case's node cannot name an agent or require approval.", "Remove that key.")
        if defect := self.defect:
            if self.kind == "drain":
                raise invalid("Only a review case can have a defect.", "Remove it, or set `kind: review`.")
            if self.solution.get(defect.path, "").count(defect.right) != 1:
                cause = f"The defect's `right` must occur exactly once in the solution's {defect.path}."
                raise invalid(cause, "Quote more of the file, exactly.")
        return self


def load_cases(folder: Path, patterns: Sequence[str] = ()) -> dict[str, Case]:
    """The cases whose names match any of the patterns, or all cases if there is no pattern."""
    paths = {path.stem: path for path in sorted(folder.glob("*.yaml"))}
    if not paths:
        raise RootrunError(f"{folder} holds no cases.", "Name a folder of .yaml files; see docs/agents.md.")
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in paths):
            raise RootrunError(f"No case matches '{pattern}'.", suggest(pattern, paths))
    chosen = [name for name in paths if any(fnmatchcase(name, pattern) for pattern in patterns or ["*"])]
    return {name: YamlFile(paths[name]).validated(Case) for name in chosen}
