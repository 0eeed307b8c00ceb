"""Why a node is making a commit. That decides what the commit says, and what else it may change."""

import re
from collections.abc import Sequence

from rootrun.base.text import one_line
from rootrun.events import Lifted
from rootrun.record.attempt import Attempt


class New:
    """The node's first commit. The other origins say how they differ from it."""

    remark = ""  # the first line of the commit's summary
    replaces: str | None = None  # the commit whose author and note this one keeps
    paths: Sequence[str] = ()  # paths that are allowed, whatever the write set now says

    def words(self, written: str) -> str:
        return written

    def trailers(self, current: dict[str, str]) -> dict[str, str]:
        return current


class FollowUp(New):
    """A further commit of a node that has gone stale."""

    def __init__(self, why: str) -> None:
        self.remark = f"A follow-up: {one_line(why)}."


class Replayed(New):
    """A commit that has landed once, and is being put on a new base."""

    remark = "Carried onto a newer base."

    def __init__(self, lifted: Lifted, attempt: Attempt) -> None:
        self.replaces, self.paths = lifted.commit, lifted.paths
        self._lifted = lifted
        self._renewed = {role.capitalize() for role in attempt.agents} | ({"Spec"} if attempt.spec else set())

    def words(self, written: str) -> str:
        return without_remark(self._lifted.message)

    def trailers(self, current: dict[str, str]) -> dict[str, str]:
        """The commit still answers to the text and reads that it was written for, unless it was redone."""
        renewed = {key: value for key, value in current.items() if key in self._renewed}
        return self._lifted.trailers | {"Carried": self._lifted.commit} | renewed


def origin_of(attempt: Attempt) -> New:
    if attempt.carried:
        return Replayed(attempt.carried, attempt)
    return FollowUp(attempt.stale) if attempt.stale else New()


def without_remark(text: str) -> str:
    """An old message or note gets the remark once, however often its commit is replayed."""
    return re.sub(rf"(?m)^{re.escape(Replayed.remark)}$\n*", "", text).strip()
