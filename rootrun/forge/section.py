"""rootrun's part of a pull request's description. What people write around it, or inside it, stays."""

import hashlib
import itertools
import re

_BEGIN = "<!-- rootrun keeps the text from here up to date, and leaves what you add. -->"
# It names the run, and has a hash of the title and of each line, which tells them from a person's.
_END = re.compile(r"(?m)^<!-- rootrun run=(\w*) title=(\w*) lines=([\w ]*) -->$")


def with_section(body: str, run: str, title: str, text: str) -> str:
    lines = " ".join(_hash(line) for line in text.split("\n") if line.strip())
    end = f"<!-- rootrun run={run} title={_hash(title)} lines={lines} -->"
    if (old := _END.search(body)) and old[0] == end:
        return body
    before, inside, after = body, "", ""
    if old:
        before, _, inside = body[: old.start()].rpartition(_BEGIN)
        ours, after = set(old[3].split()), body[old.end() :]
        runs = itertools.groupby(inside.split("\n"), lambda line: _hash(line) in ours)
        inside = "\n\n".join(
            filter(None, ("\n".join(run).strip("\n") for is_ours, run in runs if not is_ours))
        )
    parts = (before, _BEGIN, text, end, inside, after)
    return "\n\n".join(part.strip("\n") for part in parts if part.strip())


def run_named_in(body: str) -> str | None:
    """It is "" if rootrun has withdrawn the pull request."""
    return found[1] if (found := _END.search(body)) else None


def is_our_title(body: str, title: str) -> bool:
    return bool((found := _END.search(body)) and found[2] == _hash(title))


def _hash(line: str) -> str:
    return hashlib.sha256(line.strip().encode(errors="replace")).hexdigest()[:6]
