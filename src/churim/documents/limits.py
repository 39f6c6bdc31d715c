"""How much one file may ask for."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from churim.core.errors import InputError

MAX_FILE = 2 << 30  # of a file that is not read record by record
MAX_TEXT = 64 << 20  # of one document, record or line
MAX_PARSED = 256 << 20  # of the markup or JSON that one file unpacks to, which takes many times that in memory
MAX_NESTING = 256
MAX_CELLS = 20_000_000  # of one table, with the blank ones and those that a merged cell covers
MAX_READER_MEMORY = 2 << 30  # of a PDF or HWP reader, as is the next
MAX_READER_SECONDS = 300


def too_large(what: str, limit: int) -> InputError:
    """Returns the error for input past a limit.

    Args:
        what: What is too large, such as `its text`.
        limit: The limit, in bytes.
    """
    return InputError(f"{what} is larger than {limit >> 20:,} MB; split it")


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Goes around a library's reader, which may raise anything at a damaged file.

    Args:
        kind: The format's name, for the message of the `InputError` that any such fault becomes.
    """
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        raise too_large("its unpacked content", MAX_READER_MEMORY) from None
    except Exception as error:
        # An error of the disk or the network may pass, and says nothing about the file.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise InputError(f"it is damaged, locked by DRM or not {kind} ({str(error).rstrip('.')[:120]})") from error
