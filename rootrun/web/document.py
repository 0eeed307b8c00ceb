"""The page as one HTML document, with the content policy that lets its own code run, and nothing else."""

import base64
import hashlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).with_name("page")
_IMPORT = re.compile(r'(?m)^import \{[^}]*\} from "\./([\w.]+)";\n')
_ICON = (
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16' fill='%231a7f4b'%3E"
    "%3Cpath d='M3 4l10 4L3 12' fill='none' stroke='%231a7f4b' stroke-width='1.5'/%3E%3Ccircle cx='3' cy='4' "
    "r='2.5'/%3E%3Ccircle cx='3' cy='12' r='2.5'/%3E%3Ccircle cx='13' cy='8' r='2.5'/%3E%3C/svg%3E"
)


def document(data: dict[str, Any] | None = None) -> str:
    """With `data`, the page shows that data and is not allowed to contact any server."""
    style, scripts = _code()
    # With no `<`, nothing in the data can end its element.
    embedded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    lines = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy(live=data is None)}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<title>rootrun</title><link rel="icon" href="{_ICON}"><style>{style}</style>',
        '<body><noscript>This page needs JavaScript.</noscript><div id="page"></div>',
        f'<script type="application/json" id="data">{embedded}</script>',
        *(f"<script>{script}</script>" for script in scripts),
    ]
    return "\n".join(lines) + "\n</body></html>\n"


@cache
def policy(live: bool) -> str:
    style, scripts = _code()
    return (
        f"default-src 'none'; script-src {' '.join(map(_hash, scripts))}; style-src {_hash(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    ) + ("; connect-src 'self'" if live else "")


@cache
def _code() -> tuple[str, list[str]]:
    """A file:// page cannot import, so the modules are joined. Their top-level names must all differ."""
    modules: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in modules:
            text = _read(_FOLDER / name)
            for needed in _IMPORT.findall(text):
                add(needed)
            modules[name] = re.sub(r"(?m)^export ", "", _IMPORT.sub("", text))

    add("main.js")
    libraries = [
        f"/*\n{_read(path.with_name(path.name.partition('.')[0] + '.LICENSE'))}*/\n"
        + re.sub(r"(?m)^//# sourceMappingURL=.*", "", _read(path))
        for path in sorted(_FOLDER.glob("vendor/*.js"))
    ]
    style = "".join(map(_read, sorted(_FOLDER.glob("*.css"))))
    return style, [*libraries, f'"use strict";\n{{\n{"".join(modules.values())}}}']


def _read(path: Path) -> str:
    return path.read_text("utf-8")


def _hash(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"
