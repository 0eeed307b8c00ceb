"""What the person asked for: a sentence, a file or a GitHub issue."""

import json
import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from rootrun.errors import RootrunError
from rootrun.graph.file import MAX_DOCUMENT_BYTES

MAX_REQUEST_BYTES = MAX_DOCUMENT_BYTES // 2  # the requirements document must have room to quote it
GH_SECONDS = 60

_SHORTEN = "Shorten it, or split the work."
_ISSUE = re.compile(r"#?\d+|https?://\S+/issues/\d+\S*|(?P<repo>[\w.-]+/[\w.-]+)#(?P<number>\d+)")


@dataclass(frozen=True)
class Request:
    text: str
    url: str | None = None  # of the issue that it came from


def read_request(given: str, root: Path) -> Request:
    if issue := _ISSUE.fullmatch(given := given.strip()):
        which = [issue["number"], f"--repo={issue['repo']}"] if issue["repo"] else [given.lstrip("#")]
        hint = "Check the issue's number, and `gh auth status`."
        found = json.loads(_gh(root, ["issue", "view", *which, "--json=title,body,url,comments"], hint))
        comments = [f"Comment: {comment['body']}" for comment in found["comments"]]
        request = Request("\n\n".join([found["title"], found["url"], found["body"], *comments]), found["url"])
    elif os.path.isfile(given) or re.fullmatch(r"\S*(/\S*|\.\w+)", given):
        request = Request(read_document(Path(given)))
    else:
        request = Request(given)
    if not request.text.strip():
        raise RootrunError("The request is empty.", "Give a sentence, a file or a GitHub issue.")
    if len(request.text.encode(errors="replace")) > MAX_REQUEST_BYTES:
        raise RootrunError(f"The request is over {MAX_REQUEST_BYTES:,} bytes.", _SHORTEN)
    return request


def read_document(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise RootrunError(f"{path} is over {MAX_DOCUMENT_BYTES:,} bytes.", _SHORTEN)
        return path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise RootrunError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None


def publish(root: Path, title: str, body: Path) -> str:
    """Open an issue and return its URL. It is never retried, as a failed call may still have opened it."""
    command = ["issue", "create", f"--title={title}", f"--body-file={body}"]
    hint = f"The plan is saved. If `gh issue list` does not show the issue, run: gh {shlex.join(command)}"
    return _gh(root, command, hint).strip()


def _gh(root: Path, args: list[str], hint: str) -> str:
    try:
        done = subprocess.run(
            ["gh", *args],
            cwd=root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=GH_SECONDS,
        )
    except FileNotFoundError:
        hint = "Install it, and run `gh auth login`."
        raise RootrunError("GitHub's `gh` is not installed.", hint) from None
    except subprocess.TimeoutExpired:
        raise RootrunError(f"`gh` gave no answer in {GH_SECONDS} seconds.", hint) from None
    if done.returncode:
        raise RootrunError(f"`gh {' '.join(args[:2])}` failed: {done.stderr.strip()}", hint)
    return done.stdout
