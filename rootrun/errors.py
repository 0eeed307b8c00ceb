"""Errors that a person can act on. Each has a cause and a hint about what to do next."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

INTERRUPTED = 130  # an exit code


class RootrunError(Exception):
    """The input or the setup is wrong."""

    exit_code = 2

    def __init__(self, cause: str, hint: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.cause}\n  Hint: {self.hint}" if self.hint else self.cause

    def __reduce__(self) -> tuple[object, ...]:
        """Lets a worker pickle an error. The default calls `__init__`, whose parameters vary by subclass."""
        return Exception.__new__, (type(self), *self.args), vars(self)


class Undecided(RootrunError):
    """A person must decide something that is not about one node, as when the council stops a graph."""

    exit_code = 3


class Paused(RootrunError):
    """The run cannot continue for now, because of a budget, a quota or an outage."""

    exit_code = 4


class Unavailable(Paused):
    """One agent is down or out of quota. Another may take over."""

    def __init__(self, cause: str, until: float | None = None) -> None:
        hint = "The work is saved. Run the same command when the agent is available again, or add --wait."
        super().__init__(cause, hint)
        self.until = until  # as a Unix time, if the vendor has said


class Lost(Paused):
    """A cluster's worker has died or stopped responding. Its nodes start again elsewhere."""


class Interrupted(RootrunError):
    """A person stopped the work, with a signal or a request."""

    exit_code = INTERRUPTED


class NeedsPerson(Exception):
    """One node cannot continue. It escalates, and the rest of the graph keeps draining."""


class Fault(NeedsPerson):
    """A failure that is not a model's fault, such as a crash, a rejected request or a disk error."""


class NeedsApproval(NeedsPerson):
    def __init__(self, reason: str, fingerprint: str) -> None:
        super().__init__(reason)
        self.fingerprint = fingerprint


@dataclass(frozen=True, order=True)
class Problem:
    line: int
    cause: str
    hint: str


class FileError(RootrunError):
    """Every problem in one file, in line order."""

    def __init__(self, file: str, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(f"{file}:{p.line}: {p.cause}\n  Hint: {p.hint}" for p in self.problems))


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint for a name that is not among the known ones."""
    names = list(known)
    if close := difflib.get_close_matches(word.lower(), names, n=1):
        return f"Did you mean '{close[0]}'?"
    if not names:
        return "None is defined."
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
