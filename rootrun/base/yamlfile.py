"""Reading a YAML file into validated values, with the line of every problem.

Scalars stay text until a field asks for a number or a flag, so `2.10` and `no` are not mangled.
"""

import re
import unicodedata
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, ValidationError
from pydantic_core import ErrorDetails, PydanticCustomError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from rootrun.errors import FileError, Problem, RootrunError, suggest

# Both limits also apply after aliases are expanded.
MAX_BYTES = 5_000_000
MAX_VALUES = 300_000

Where = tuple[str | int, ...]
T = TypeVar("T")
S = TypeVar("S", bound="Section")

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Many = Annotated[tuple[T, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
AnyCase = Annotated[T, BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)]

_QUOTE = "Put quotes around text that contains ': ', or that starts with * ` @ [ or {."
_INDENT = "Check the indentation and the space after each colon."
_NUMBER = re.compile(r" +#\d")  # as in "Fix issue #12"
_PASTED = {
    r"```|~~~": ("This line is a Markdown code fence, and not YAML.", "Delete it."),
    r"[ -]*([\w.-]+: *)?\xa0": ("This line has a no-break space (U+00A0).", "Type an ordinary space there."),
}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def invalid(cause: str, hint: str) -> PydanticCustomError:
    """The error for a field's validator to raise."""
    return PydanticCustomError("invalid", "{cause}", {"cause": cause, "hint": hint})


class YamlFile:
    def __init__(self, path: Path, named: Collection[str] | None = None) -> None:
        """With `named`, keys may be in any case, except directly under those, where the user chooses them."""
        self.path, self._named, self.raw = path, named, b""
        self.problems: list[Problem] = []
        self._lines: dict[Where, int] = {(): 1}
        self._values = self._characters = 0
        try:
            data = self._convert(root, ()) if (root := self._compose()) else {}
        except RecursionError:
            hint = "Check for an alias that refers to itself."
            raise self._fatal(1, "The file is nested without end.", hint) from None
        if not isinstance(data, dict):
            raise self._fatal(1, "The file must be a mapping.", "Write `key: value` lines, as in the README.")
        # x- keys are a place to define anchors.
        self.data: dict[str, Any] = {key: value for key, value in data.items() if not key.startswith("x-")}

    def report(self, where: Where, cause: str, hint: str) -> None:
        while where not in self._lines:
            where = where[:-1]
        self.problems.append(Problem(self._lines[where], cause, hint))

    def section(self, kind: type[S], data: object, where: Where) -> S | None:
        """Validate the data as a `kind`. If it is invalid, report its problems and return None."""
        try:
            return kind.model_validate(data)
        except ValidationError as failure:
            for error in failure.errors():
                self.report((*where, *error["loc"]), *_explain(error, kind, where))
            return None

    def validated(self, kind: type[S]) -> S:
        """The whole file as a `kind`. Raises FileError with its problems and any reported earlier."""
        value = self.section(kind, self.data, ())
        self.raise_problems()
        assert value
        return value

    def raise_problems(self) -> None:
        if self.problems:
            raise FileError(str(self.path), [*self._pasted(), *self.problems])

    def _fatal(self, line: int, cause: str, hint: str) -> FileError:
        return FileError(str(self.path), self._pasted() or [Problem(line, cause, hint)])

    def _pasted(self) -> list[Problem]:
        """What copying from a chat or a web page leaves behind, which YAML's own errors do not name."""
        lines = self.raw.decode("utf-8-sig", "replace").splitlines()
        numbered = enumerate(lines, 1)
        found = (Problem(n, *_PASTED[f]) for n, line in numbered for f in _PASTED if re.match(f, line))
        return list(islice(found, 20))

    def _chosen_by_user(self, where: Where) -> bool:
        chosen = False
        for key in where:
            chosen = not chosen and key in (self._named or ())
        return chosen or self._named is None

    def _compose(self) -> Node | None:
        try:
            with self.path.open("rb") as file:
                raw = self.raw = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise RootrunError(f"Cannot read {self.path}: {error.strerror}.", "Check the path.") from None
        if len(raw) > MAX_BYTES:
            raise self._fatal(1, f"The file is over {MAX_BYTES:,} bytes.", "Split it.")
        try:
            documents: list[Node] = [d for d in YAML(typ="safe", pure=True).compose_all(raw) if d.value]
        except ReaderError as error:
            line = raw.count(b"\n", 0, error.position) + 1
            raise self._fatal(line, f"This is not UTF-8 text: {error.reason}.", "Save it as UTF-8.") from None
        except MarkedYAMLError as error:
            line, hint = error.problem_mark.line + 1, f"Indent evenly, with spaces. {_QUOTE}"
            raise self._fatal(line, f"Not valid YAML: {error.problem}.", hint) from None
        if len(documents) > 1:
            line = documents[1].start_mark.line + 1
            raise self._fatal(line, "A second YAML document starts here.", "Remove the `---` above it.")
        return documents[0] if documents else None

    def _convert(self, node: Node, where: Where) -> Any:
        self._values += 1
        self._characters += len(node.value)
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            cause = f"The file expands to over {MAX_VALUES:,} values or {MAX_BYTES:,} characters."
            raise self._fatal(1, cause, "Use fewer aliases, or split it.")
        self._lines.setdefault(where, node.start_mark.line + 1)
        if isinstance(node, MappingNode):
            return self._mapping(node, where)
        if isinstance(node, SequenceNode):
            items = [item for item in _flatten(node) if item.value != ""]
            return [self._convert(item, (*where, index)) for index, item in enumerate(items)]
        mark, unquoted = node.end_mark, isinstance(node, ScalarNode) and not node.style
        if {"intent", "acceptance"} & set(where) and unquoted and _NUMBER.match(mark.buffer, mark.pointer):
            self.report(where, "YAML treats ' #' as the start of a comment.", "Put quotes around the text.")
        return unicodedata.normalize("NFC", node.value)

    def _mapping(self, node: MappingNode, where: Where) -> dict[str, Any]:
        values: dict[str, Any] = {}
        seen: set[str] = set()
        merged: list[Node] = []
        keep_case = self._chosen_by_user(where)
        for key, value in node.value:
            line = key.start_mark.line + 1
            name = unicodedata.normalize("NFC", key.value).strip() if isinstance(key.value, str) else None
            name = name if name is None or keep_case else name.lower()
            if name is None:
                self.problems.append(Problem(line, "A key must be text.", _QUOTE))
            elif name == "<<":
                merged += value.value if isinstance(value, SequenceNode) else [value]
            elif name in seen:
                self.problems.append(Problem(line, f"Duplicate key '{name}'.", "Remove or rename one."))
            else:
                seen.add(name)
                self._lines.setdefault((*where, name), line)
                if name == "id" or not str(value.tag).endswith(":null"):
                    values[name] = self._convert(value, (*where, name))
                elif where[-1:] == ("nodes",):
                    values[name] = {}  # a node with nothing under it is an error, not an absence
        for source in merged:
            if isinstance(source, MappingNode):
                values = {k: v for k, v in self._convert(source, where).items() if k not in seen} | values
            else:
                self.report(where, "`<<` needs a mapping.", "Point it at an anchor on a mapping.")
        return values


def _flatten(node: SequenceNode) -> list[Node]:
    """An alias of a list, inside a list, stands for its items: `[*docs, setup.py]`."""
    items: list[Node] = []
    for item in node.value:
        items += item.value if isinstance(item, SequenceNode) and item.anchor else [item]
    return items


def _explain(error: ErrorDetails, kind: type[Section], where: Where) -> tuple[str, str]:
    key = next((part for part in reversed((*where, *error["loc"])) if isinstance(part, str)), "the file")
    match error["type"]:
        case "invalid":
            return error["ctx"]["cause"], error["ctx"]["hint"]
        case "missing":
            return f"'{key}' is missing.", f"Add `{key}:` with a value."
        case "extra_forbidden":
            return f"Unknown key '{key}'.", suggest(key, _keys_at(kind, error["loc"][:-1]))
        case "too_short" | "string_too_short":
            return f"'{key}' is empty.", "Give it a value."
        case "string_type":
            return f"'{key}' must be text here.", _QUOTE
        case "tuple_type":
            return f"'{key}' must be a list here.", _INDENT
        case "dict_type" | "model_type":
            return f"'{key}' must be a mapping here.", _INDENT
    return f"'{key}' cannot be {error['input']!r}.", f"{error['msg']}."


def _keys_at(kind: type[Section], where: Where) -> list[str]:
    """The keys allowed in the section at `where` inside a `kind`."""
    for part in where:
        field = kind.model_fields.get(str(part))
        inner = (field.annotation, *get_args(field.annotation)) if field else ()
        kind = next((k for k in inner if isinstance(k, type) and issubclass(k, Section)), kind)
    return list(kind.model_fields)
