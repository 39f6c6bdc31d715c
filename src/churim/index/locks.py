"""Writers take turns, since each decides from the stored copies what access to keep."""

import random
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock

from churim.core.errors import StoreError

LEASE_SECONDS = 120  # how long a writer that died holds up the others
_USABLE_SHARE = 0.5  # of the lease; the rest is left for the commit itself, and for clocks that differ
_VERSIONS_BETWEEN_CLEANUPS = 100

Confirm = Callable[[], None]  # raises unless it is still this writer's turn


@contextmanager
def local_turn(folder: Path) -> Iterator[Confirm]:
    """Waits for the turn to write to an index on a disk.

    Args:
        folder: The index's folder.
    """
    with FileLock(folder / "write.lock"):
        yield lambda: None


class Lease:
    """Turns on an object store. Those have no locks, but an update of a one-row table is a compare-and-swap.

    Args:
        database: The LanceDB connection.
    """

    def __init__(self, database: Any) -> None:
        self._table = database.create_table("lease", [{"holder": "", "until": 0.0}], exist_ok=True)

    @contextmanager
    def turn(self) -> Iterator[Confirm]:
        """Waits for the turn to write."""
        holder = uuid.uuid4().hex
        taken_at = time.time()
        while not self._take(holder, taken_at):
            time.sleep(random.uniform(0.05, 0.3))
            taken_at = time.time()

        def confirm() -> None:
            if time.time() > taken_at + LEASE_SECONDS * _USABLE_SHARE:
                raise StoreError("This write took too long to keep its turn, and changed nothing. Try again.")

        try:
            yield confirm
        finally:
            with suppress(OSError, RuntimeError):  # the lease then runs out by itself
                if self._table.version % _VERSIONS_BETWEEN_CLEANUPS < 2:  # a turn makes two versions
                    self._table.optimize(cleanup_older_than=timedelta(seconds=LEASE_SECONDS))
                self._table.update(f"holder = '{holder}'", {"until": 0.0})

    def _take(self, holder: str, now: float) -> bool:
        is_free = f"until < {now}"
        if not self._table.count_rows(is_free):
            return False
        return bool(self._table.update(is_free, {"holder": holder, "until": now + LEASE_SECONDS}).rows_updated)
