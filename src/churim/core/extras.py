"""Packages that only an extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from churim.core.errors import ChurimError


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Goes around the imports."""
    try:
        yield
    except ImportError as error:
        raise ChurimError(f'{purpose} needs the {extra} extra: pip install ".[{extra}]" ({error}).') from error
