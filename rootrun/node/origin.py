"""Why a node is making a commit. That decides what the commit says, and what else it may change."""

import re
from collections.abc import Sequence

from rootrun.base.text import one_line
from rootrun.events import Lifted
from rootrun.git import trailers
from rootrun.record.attempt import Attempt

REVISED = "Revised at a person's request."
CLEAN_RECHECK = "Rechecked with no findings."
# How the paragraphs that rootrun adds to a message can begin.
_SUMMARY = re.compile(r"A follow-up: |Revised at |Carried onto |Reviewed with |Not reviewed\.|Edited after ")


class New:
    """The node's first commit. The other origins say how they differ from it."""

    remark = ""  # the first line of the commit's summary
    replaces: str | None = None  # the commit whose author and note this one keeps
    keeps_message = False
    paths: Sequence[str] = ()  # paths that are allowed, whatever the write set now says

    def words(self, written: str) -> str:
        return written

    def without_remark(self, text: str) -> str:
        """An old message or note gets the remark once, however often its commit is replayed."""
        said = rf"(?m)^{re.escape(self.remark)}(\n{CLEAN_RECHECK})?$\n*"
        return (re.sub(said, "", text) if self.remark else text).strip()

    def trailers(self, current: dict[str, str]) -> dict[str, str]:
        return current


class FollowUp(New):
    """A further commit of a node that has gone stale, or that is revised without replacing its commit."""

    def __init__(self, why: str, follows: str) -> None:
        self.remark, self._follows = f"A follow-up: {one_line(why)}.", follows

    def trailers(self, current: dict[str, str]) -> dict[str, str]:
        return current | {"Follows": self._follows} if self._follows else current


class Replayed(New):
    """A commit that has landed once, and is being revised or put on another parent."""

    def __init__(self, lifted: Lifted, attempt: Attempt) -> None:
        self.replaces, self.paths = lifted.commit, lifted.paths
        self.remark = REVISED if attempt.revised else "" if lifted.in_place else trailers.CARRIED
        self._lifted, self._revised = lifted, attempt.revised
        self.keeps_message = not (attempt.revised and attempt.message and not attempt.unchanged)
        self._renewed = {role.capitalize() for role in attempt.agents} | ({"Spec"} if attempt.spec else set())

    def words(self, written: str) -> str:
        """A new message takes the place of the specialist's own words, but not of what others added."""
        if self.keeps_message:
            return self.without_remark(self._lifted.message)
        (old, theirs), (new, own) = trailers.split(self._lifted.message), trailers.split(written)
        summaries = [self.without_remark(part) for part in old.split("\n\n")[1:] if _SUMMARY.match(part)]
        kept = "\n".join(dict.fromkeys([*theirs.splitlines(), *own.splitlines()]))
        return "\n\n".join(filter(None, [new, *summaries, kept]))

    def trailers(self, current: dict[str, str]) -> dict[str, str]:
        """The commit still answers to the text and reads that it was written for, unless it was redone."""
        renewed = {key: value for key, value in current.items() if key in self._renewed}
        renewed |= {"Revised": self._lifted.commit} if self._revised else {}
        return self._lifted.trailers | {"Carried": self._lifted.commit} | renewed


def origin_of(attempt: Attempt) -> New:
    if attempt.carried:
        return Replayed(attempt.carried, attempt)
    return FollowUp(attempt.stale, attempt.follows) if attempt.stale else New()
