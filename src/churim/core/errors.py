"""Errors and warnings whose messages are written for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class ChurimError(Exception):
    """A failure that the message explains in full; the command line prints it without a traceback."""


class InputError(ChurimError, ValueError):
    """An argument, record or file that cannot be understood."""


class ModelError(ChurimError):
    """A model that cannot be found or run, or that returned nonsense."""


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
