"""Errors and warnings whose messages are written for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class ChurimError(Exception):
    """A failure that the message explains in full; the command line prints it without a traceback."""


class InputError(ChurimError, ValueError):
    """An argument, record or file that cannot be understood."""


class VersionTie(InputError):
    """Two versions of a series that begin on one day."""

    def __init__(self, message: str, document_id: str) -> None:
        super().__init__(message)
        self.document_id = document_id


class ModelError(ChurimError):
    """A model that cannot be found or run, or that returned nonsense."""


class Unavailable(ChurimError):
    """A service that is busy, slow or out of reach, so that trying later may work."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class StoreError(ChurimError):
    """An index that cannot be opened or changed."""


class ChurimWarning(UserWarning):
    """The work goes on, but its result is probably not what the user wants."""


@contextmanager
def blaming(place: object, line: int | None = None) -> Iterator[None]:
    """Names the place in any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}{f', line {line}' if line else ''}: {str(error).rstrip('.')}.") from error
