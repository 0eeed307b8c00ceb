"""Recognising the hook manager that a hook calls, and the files in the checkout that configure it."""

import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path

PRE_COMMIT_CONFIG = ".pre-commit-config.yaml"
_PRE_COMMIT = [PRE_COMMIT_CONFIG, ".pre-commit-config.yml", "prek.toml"]
_FORMATS = ("yml", "yaml", "toml", "json", "jsonc")
_LEFTHOOK, LEFTHOOK_LOCAL = (
    [f"{start}{name}.{end}" for start in ("", ".", ".config/") for end in _FORMATS]
    for name in ("lefthook", "lefthook-local")
)
LEFTHOOK_LOCAL.append(".lefthook-local")
USUAL_CONFIGS = [*_PRE_COMMIT, ".husky/pre-commit", *_LEFTHOOK]

_WORD = r"""(?:'([^']*)'|"([^"]*)"|([^\s)]+))"""


@dataclass(frozen=True)
class Manager:
    name: str
    configs: list[str]  # it checks nothing unless one of these exists
    others: list[str] = field(default_factory=list)  # more paths that decide what it checks


def manager_of(script: str, folder: str | None, root: Path) -> Manager | None:
    """`script` is a hook's text or command, and `folder` is where it lies in the checkout, if it does."""
    home, name = posixpath.split(folder or "")
    if name == "_" and home and (home.endswith(".husky") or (root / home / "_/h").exists()):
        return Manager("husky", [f"{home}/pre-commit"], [home])
    if re.search(r"call_lefthook|\Alefthook run", script):
        extended = [path for config in (*_LEFTHOOK, *LEFTHOOK_LOCAL) for path in _extended(root, config)]
        return Manager("lefthook", [*_LEFTHOOK, *LEFTHOOK_LOCAL], [".lefthook", *extended])
    if call := re.search(r"(?m)(?:^.*\bhook-impl |\A(?:pre-commit|prek) run\b).*", script):
        inside, config = _option(call[0], "--cd|-C"), _option(call[0], "--config|-c")
        paths = [posixpath.normpath(root / inside / name) for name in ([config] if config else _PRE_COMMIT)]
        nested = [f"**/{name}" for name in _PRE_COMMIT] if "prek" in script and not config else []
        return Manager("pre-commit", [path.removeprefix(f"{root}/") for path in paths], nested)
    return None


def _option(call: str, names: str) -> str:
    # pre-commit quotes the whole option, and prek only its value.
    found = re.search(rf"'(?:{names})=([^']*)'|\s(?:{names})[= ]{_WORD}", call)
    return "".join(filter(None, found.groups())) if found else ""


def _extended(root: Path, config: str) -> list[str]:
    """The files under `extends` in a lefthook config, whichever format it is in."""
    text = (root / config).read_text("utf-8", "replace") if (root / config).is_file() else ""
    lists = re.findall(r"""\bextends["']?\s*[:=]\s*(\[[^]]*\]|(?:\s*-.*)+|.*)""", text)
    names = re.findall(r"""[^\s"'\[,]+\.(?:ya?ml|toml|jsonc?)\b""", " ".join(lists))
    paths = (posixpath.normpath(name) for name in names)
    return [path for path in paths if not path.startswith(("/", "../"))]
