"""Errors and warnings whose messages are written for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class ChurimError(Exception):
    """A failure that the message explains in full. The command line prints it without a traceback."""


class InputError(ChurimError, ValueError):
    """An argument, record or file that cannot be understood."""


class VersionTie(InputError):
    """Two versions of a series begin on the same day.

    Args:
        message: Names both versions.
        document_id: The version that was being added.
    """

    def __init__(self, message: str, document_id: str) -> None:
        super().__init__(message)
        self.document_id = document_id


class ModelError(ChurimError):
    """A model that cannot be found or run, or that returned nonsense."""


class Unavailable(ChurimError):
    """A service that is busy, slow or out of reach, so that trying later may work.

    Args:
        message: Names the service and the failure.
        retry_after: The seconds that the service asked us to wait, if it did.
    """

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class StoreError(ChurimError):
    """An index that cannot be opened or changed."""


class ChurimWarning(UserWarning):
    """The work goes on, but its result is probably not what the user wants."""


@contextmanager
def error_location(source: object, line: int | None = None) -> Iterator[None]:
    """Puts a location before the message of any `InputError` raised inside.

    Args:
        source: The file, record or argument that is being read.
        line: The line in it, if known.
    """
    try:
        yield
    except InputError as error:
        location = f"{source}, line {line}" if line else str(source)
        raise InputError(f"{location}: {str(error).rstrip('.')}.") from error


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turns a failed import inside into a message that names the extra to install.

    Args:
        extra: The extra that holds the package.
        purpose: What needs it, as the subject of a sentence.
    """
    try:
        yield
    except ImportError as error:
        raise ChurimError(f'{purpose} needs the {extra} extra: pip install ".[{extra}]" ({error}).') from error
