"""The results of putting a snapshot through the gate."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class GateResult:
    work: str  # the snapshot afterwards, which is a new one if the hook changed files
    output: str
    checks: dict[str, bool] = field(default_factory=dict)  # whether each named check passed


@dataclass(frozen=True)
class Green(GateResult):
    message: str = ""  # as the commit-msg hook left it
    doubt: str = ""  # why this result may prove nothing, if the hook's output shows that
    reused: bool = False  # the pre-commit hook had passed these files already


class Red(GateResult):
    """The pre-commit hook failed, and changed no file."""


class Rewrote(GateResult):
    """The hook changed files, as a formatter does, so the new snapshot has not been gated yet."""


class MessageRefused(GateResult):
    """The files passed, but a hook refused the commit message."""


class SetupFailed(GateResult):
    """A `setup` command failed, so nothing was tested."""


class Forbidden(GateResult):
    """The commit was refused before the hook ran: it matches `forbid`, or a `regenerate` command failed."""
