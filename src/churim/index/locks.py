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
_MARGIN = 0.5  # of the lease, left for the commit itself and for clocks that differ
_VERSIONS_A_CLEANUP = 100

Confirm = Callable[[], None]  # raises unless it is still this writer's turn


@contextmanager
def local_turn(folder: Path) -> Iterator[Confirm]:
    with FileLock(folder / "write.lock"):
        yield lambda: None


class Lease:
    """Object stores have no locks, but an update of a one-row table is a compare-and-swap."""

    def __init__(self, database: Any) -> None:
        self._table = database.create_table("lease", [{"holder": "", "until": 0.0}], exist_ok=True)

    @contextmanager
    def turn(self) -> Iterator[Confirm]:
        holder = uuid.uuid4().hex
        while not self._take(holder, since := time.time()):
            time.sleep(random.uniform(0.05, 0.3))

        def confirm() -> None:
            if time.time() > since + LEASE_SECONDS * _MARGIN:
                raise StoreError("This write took too long to keep its turn, and changed nothing. Try again.")

        try:
            yield confirm
        finally:
            with suppress(OSError, RuntimeError):  # it then runs out by itself
                if self._table.version % _VERSIONS_A_CLEANUP < 2:
                    self._table.optimize(cleanup_older_than=timedelta(seconds=LEASE_SECONDS))
                self._table.update(f"holder = '{holder}'", {"until": 0.0})

    def _take(self, holder: str, now: float) -> bool:
        free = f"until < {now}"
        if not self._table.count_rows(free):
            return False
        return bool(self._table.update(free, {"holder": holder, "until": now + LEASE_SECONDS}).rows_updated)
