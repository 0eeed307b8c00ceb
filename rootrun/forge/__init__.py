"""Pull requests: publishing a run on a forge, and reading what happens to it there."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol


@dataclass(frozen=True)
class Repository:
    name: str  # OWNER/NAME
    default_branch: str
    parent: str | None  # if it is a fork


@dataclass(frozen=True)
class Pull:
    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    title: str
    body: str
    branch: str
    head: str  # the commit
    base: str  # the branch that it is to be merged into
    merge_commit: str | None


@dataclass(frozen=True)
class Comment:
    """A review's summary, a comment on a line, or a comment in the conversation. Never a draft."""

    source: str  # an id that no other kind of comment has
    author: str
    body: str
    url: str
    path: str = ""
    line: int | None = None  # in `commit`. None if it is about a whole file or a removed line
    commit: str = ""
    thread: int = 0  # the comment that a reply goes under, if the forge can do that
    follows: str = ""  # the source of the first comment in its thread, if it is not the first itself
    approves: bool = False


@dataclass(frozen=True)
class Check:
    name: str
    state: Literal["pending", "failed", "passed"]
    summary: str
    url: str
    job: int | None = None  # of the forge's own CI, which has a log


@dataclass
class Outcome:
    """What `publish` or `sync` has to tell the user."""

    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    needs_you: list[str] = field(default_factory=list)


class Forge(Protocol):
    """One repository on a forge. Pull requests come from `source`, which is that repository or a fork."""

    name: str
    source: str

    async def repository(self, name: str) -> Repository: ...

    async def pull(self, number: int) -> Pull: ...

    async def find(self, branches: Collection[str], since: float) -> list[Pull]:
        """These branches' pull requests. Closed ones that were last changed before `since` may be missing."""

    async def open(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull: ...

    async def edit(self, number: int, **changes: str) -> Pull:
        """Change its `title`, `body`, `base` or `state`."""

    async def comments(self, number: int) -> list[Comment]: ...

    async def resolved(self, number: int) -> set[int]:
        """The resolved threads, if `comments` does not leave them out."""

    async def reply(self, number: int, thread: int, text: str) -> None: ...

    async def can_write(self, account: str) -> bool | None:
        """None if the forge will not say."""

    async def checks(self, commit: str) -> list[Check]: ...

    async def log(self, commit: str, check: Check) -> str:
        """The log of a check, or "" if the forge has none."""

    async def stack(self, numbers: Sequence[int]) -> None:
        """Link pull requests, from the bottom up, if the forge can."""

    async def unstack(self, number: int) -> None:
        """Take apart the stack that a pull request is in, if it is in one."""
