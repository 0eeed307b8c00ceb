"""`rootrun do`: a graph of one node, which is kept in the git folder so that the checkout gains no file."""

import io
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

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
from rootrun.record.log import FILE, last_start

MAX_NAME, NAME_WORDS = 40, 6
_ACCEPTANCE = "The change does what the intent asks, and nothing that it does not need."


@contextmanager
def saved_task(
    repo: Repo, text: str, name: str | None, writes: Sequence[str], fresh: bool = False
) -> Iterator[Path]:
    """Yields the task's graph file. An error before a drain begins leaves things as they were."""
    if not text.strip() or len(text) > MAX_TEXT:
        raise InvalidRequest(f"A task needs between 1 and {MAX_TEXT:,} characters.", "Say what to do.")
    with repo.lock():
        name = _choose_name(repo, text, name and name.strip(), writes, fresh)
        file, log = task_file(repo, name), _log_stamp(repo, name)
        earlier = file.read_bytes() if file.exists() else None
        file.parent.mkdir(parents=True, exist_ok=True)
        replace_file(file, _source(name, text, writes))
    try:
        yield file
    except BaseException:
        if log == _log_stamp(repo, name) and not is_running(repo, name):
            replace_file(file, earlier) if earlier else file.unlink(missing_ok=True)
        raise


def _choose_name(repo: Repo, text: str, wanted: str | None, writes: Sequence[str], fresh: bool) -> str:
    """The same task gets the same name again, so that a command can be repeated."""
    for name in _names(text) if wanted is None else [wanted]:
        source, file, branch = _source(name, text, writes), task_file(repo, name), Branch(repo, name)
        begun = last_start(run_folder(repo, name))
        if not file.exists():
            if not (begun or repo.ref(branch.ref) or branch.fetched_tip()):
                return name
        elif file.read_bytes() == source or (wanted and (fresh or not begun) and not is_running(repo, name)):
            return name
    hint = "Choose another --name."
    if file.exists():
        hint += f" To change that task, use `rootrun revise {name} {name} TEXT`, or start over with --fresh."
    raise InvalidRequest(f"The name '{name}' belongs to another run.", hint)


def _log_stamp(repo: Repo, name: str) -> int | None:
    log = run_folder(repo, name) / FILE
    return log.stat().st_mtime_ns if log.exists() else None


def _names(text: str) -> Iterator[str]:
    # Neither an accent nor an apostrophe ends a word.
    plain = re.sub("[\u0300-\u036f'\u2019]", "", unicodedata.normalize("NFKD", text)).casefold()
    words = re.findall("[a-z0-9]+", plain)[:NAME_WORDS] or ["task"]
    while len(words) > 1 and len("-".join(words)) > MAX_NAME:
        words.pop()
    yield (stem := "-".join(words)[:MAX_NAME])
    yield from (f"{stem}-{number}" for number in itertools.count(2))


def _source(name: str, text: str, writes: Sequence[str]) -> bytes:
    intent = text.encode(errors="replace").decode().replace("\r\n", "\n").strip()
    node = {"id": name, "intent": intent, "acceptance": _ACCEPTANCE, "writes": list(writes) or ["."]}
    try:
        Header(name=name)
        Node.model_validate(node)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        if hint := error.get("ctx", {}).get("hint"):
            raise InvalidRequest(error["msg"], hint) from None
        raise InvalidRequest(f"{error['input']!r} cannot be a name or a path.", "Leave it out.") from None
    yaml = YAML(typ="safe", pure=True)
    yaml.default_style = '"'  # type: ignore[assignment]  # the only style that can hold any text
    yaml.dump({"name": name, "nodes": [node]}, out := io.BytesIO())
    return out.getvalue()
