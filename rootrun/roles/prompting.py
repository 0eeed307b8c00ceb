"""The text that agents get: the built-in prompts, and a repository's overrides, guide and lessons."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from rootrun.base.text import excerpt, quoted
from rootrun.config import Config
from rootrun.errors import RootrunError, suggest

DOCUMENT_CHARACTERS = 200_000
DIFF_CHARACTERS = 120_000
BUILT_IN = Path(__file__).with_name("prompts")


@dataclass
class Brief:
    """One step's prompt."""

    parts: list[str] = field(default_factory=list)
    continues: str = ""  # text that marks the role's earlier conversation, if this step may continue it
    repeats: list[tuple[str, str, str]] = field(default_factory=list)  # a section, `known` and `instead`

    def add(self, title: str, *paragraphs: str) -> None:
        self.parts += [f"## {title}", *paragraphs]

    def add_once(self, title: str, *paragraphs: str, known: str = "", instead: str = "") -> None:
        """Add a section that `instead` replaces in a conversation that holds it, or holds `known`."""
        self.add(title, *paragraphs)
        section = str(Brief([f"## {title}", *paragraphs]))
        self.repeats.append((section, known or section, str(Brief([instead]))))

    def __str__(self) -> str:
        # File names that are not UTF-8 arrive as lone surrogates, which cannot be sent to a model.
        return "\n\n".join(filter(None, self.parts)).encode(errors="replace").decode()


class Prompts:
    """Read once, from the user's checkout, so that nothing in them can change during a drain."""

    def __init__(self, root: Path, config: Config) -> None:
        self.wording = {file.stem: _read(file) for file in sorted(BUILT_IN.glob("*.md"))}
        for file in sorted((root / config.prompts).glob("*.md")):
            if file.stem not in self.wording:
                raise RootrunError(f"{file} does not override any prompt.", suggest(file.stem, self.wording))
            self.wording[file.stem] = _read(file)
        guides = [path for path in (root / "AGENTS.md", root / "CLAUDE.md") if path.is_file()]
        self._guide = _read(guides[0]) if guides else ""
        self.lessons = _read(root / config.lessons) if (root / config.lessons).is_file() else ""
        self.hashes = {name: _hash(text) for name, text in (self.wording | {"lessons": self.lessons}).items()}
        self.version = _hash(repr(self.hashes))

    def system(self, role: str, documents: dict[str, str]) -> str:
        brief = Brief([self.wording[role]])
        common = {"The repository's guide for agents": self._guide, "Lessons of earlier runs": self.lessons}
        for title, text in (common | documents).items():
            if text.strip():
                brief.add(title, quoted(excerpt(text, DOCUMENT_CHARACTERS)))
        return str(brief)


def _read(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace").strip()


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
