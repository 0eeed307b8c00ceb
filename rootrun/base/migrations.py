"""Recognising a migration's number in its path. Two migrations with one number merge, but do not run."""

import re
from typing import NamedTuple

_PATH = re.compile(
    r"""(?P<folder> (?:.*/)? (?:[^/]*migrat[^/]*|versions|schema|sql|db) / (?:[^/\d][^/]*/)*? )
        [Vv]? (?P<number> \d+ (?:[._-]\d+)* ) (?= [._/-] | $ ) (?P<name> [^/.]* )""",
    re.VERBOSE | re.IGNORECASE,
)
_DATE = re.compile(r"20\d\d[._-]?\d\d[._-]?\d\d")  # two migrations may well share a day


class Migration(NamedTuple):
    folder: str
    number: tuple[int, ...]
    name: str  # without a suffix, so that 7_a.up.sql and 7_a.down.sql are one migration


def migration_at(path: str) -> Migration | None:
    found = _PATH.match(path)
    if not found or _DATE.fullmatch(found["number"]) or path.endswith((".md", ".mdx", ".rst", ".txt")):
        return None
    return Migration(found["folder"], tuple(map(int, re.findall(r"\d+", found["number"]))), found["name"])


def clash(one: Migration | None, other: Migration | None) -> bool:
    return bool(one and other and one[:2] == other[:2] and one.name != other.name)
