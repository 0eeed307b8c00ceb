"""`rootrun do`: a graph of one node, which is kept in the git folder so that the checkout gains no file."""

import io
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence

from pydantic import ValidationError
from ruamel.yaml import YAML

from rootrun.base.files import replace_file
from rootrun.git.branch import Branch
from rootrun.git.repo import Repo
from rootrun.graph.file import Header
from rootrun.graph.nodes import Node
from rootrun.project.graph_files import run_folder, task_file
from rootrun.project.requests import MAX_TEXT, InvalidRequest
from rootrun.project.run_lock import is_running
from rootrun.record.log import last_start

MAX_NAME = 40
_ACCEPTANCE = "The change does what the intent asks, and nothing that it does not need."


def save_task(repo: Repo, text: str, name: str | None, writes: Sequence[str], fresh: bool = False) -> str:
    """Returns the run's name. The same task gets the same name again, so that a command can be repeated."""
    if not text.strip() or len(text) > MAX_TEXT:
        raise InvalidRequest(f"A task needs between 1 and {MAX_TEXT:,} characters.", "Say what to do.")
    with repo.lock():
        for candidate in [name] if name is not None else _names(text):
            source, file = _source(candidate, text, writes), task_file(repo, candidate)
            if file.exists() and file.read_bytes() == source:
                return candidate
            start, branch = last_start(run_folder(repo, candidate)), Branch(repo, candidate)
            replaceable = name and file.exists() and (fresh or not start) and not is_running(repo, candidate)
            if replaceable or not (start or file.exists() or repo.ref(branch.ref) or branch.fetched_tip()):
                file.parent.mkdir(parents=True, exist_ok=True)
                replace_file(file, source)
                return candidate
    hint = "Choose another --name."
    if file.exists():
        hint += f" To change that task, use `rootrun revise {name} {name} TEXT`, or start over with --fresh."
    raise InvalidRequest(f"The name '{name}' belongs to another run.", hint)


def _names(text: str) -> Iterator[str]:
    words = re.findall(
        r"[a-z0-9]+", unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    )
    stem = "-".join(words[:6])
    stem = (
        stem[: MAX_NAME + 1].rpartition("-")[0] or stem[:MAX_NAME] if len(stem) > MAX_NAME else stem
    ) or "task"
    yield stem
    yield from (f"{stem}-{number}" for number in itertools.count(2))


def _source(name: str, text: str, writes: Sequence[str]) -> bytes:
    intent = text.encode(errors="replace").decode().replace("\r\n", "\n").strip()
    node = {"id": name, "intent": intent, "acceptance": _ACCEPTANCE, "writes": list(writes) or ["."]}
    try:
        Header(name=name)
        Node.model_validate(node)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise InvalidRequest(error["msg"], error.get("ctx", {}).get("hint", "")) from None
    yaml = YAML(typ="safe", pure=True)
    yaml.default_style = '"'  # type: ignore[assignment]  # the only style that can hold any text
    yaml.dump({"name": name, "nodes": [node]}, out := io.BytesIO())
    return out.getvalue()
