"""A full disk or a missing folder is the user's to fix, and not a bug."""

from collections.abc import Iterator
from contextlib import contextmanager

from rootrun.errors import RootrunError
from rootrun.git.repo import ObjectError


@contextmanager
def system_errors_explained() -> Iterator[None]:
    try:
        yield
    except (OSError, ObjectError) as error:
        raise RootrunError(str(error), "Fix that, then run the same command again.") from None
