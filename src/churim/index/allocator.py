"""Giving back the memory that building an index took."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's parameters
_AT_START, _ONCE_WARM = 128 << 10, 32 << 20  # glibc raises the second between these as a process runs


@contextmanager
def frugal() -> Iterator[None]:
    """glibc keeps large freed blocks for each thread, which comes to a gigabyte at a million passages."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_THRESHOLD, _AT_START)
    libc.mallopt(_TRIM_THRESHOLD, _AT_START)
    try:
        yield
    finally:
        libc.malloc_trim(0)
        libc.mallopt(_MMAP_THRESHOLD, _ONCE_WARM)
        libc.mallopt(_TRIM_THRESHOLD, 2 * _ONCE_WARM)
