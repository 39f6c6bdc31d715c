"""Writing to the terminal. Users' text is never read as markup or as escape codes."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.text import Text

from churim.core.unicode import canonical, repair

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SECONDS_A_LINE = 60

out = Console(highlight=False, markup=False, emoji=False)
err = Console(highlight=False, markup=False, emoji=False, stderr=True)


def plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub(" ", canonical(text)), style)


def say(message: str, style: str = "") -> None:
    """To standard error, which keeps standard output for the result."""
    err.print(plain(message, style), soft_wrap=True)


def print_json(value: Any) -> None:
    sys.stdout.buffer.write(repair(json.dumps(value, ensure_ascii=False, default=str)).encode() + b"\n")


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    from rich.progress import Progress, TaskID

    tasks: dict[str, TaskID] = {}
    last_said = time.monotonic()
    with Progress(console=err, transient=True, disable=not err.is_terminal, refresh_per_second=2) as bars:

        def advance(task: str, done: int, total: int) -> None:
            nonlocal last_said
            if task not in tasks:
                tasks[task] = bars.add_task(task)
            bars.update(tasks[task], completed=done, total=total)
            # A log shows no bar, so a long job writes a line now and then.
            if not err.is_terminal and total and time.monotonic() - last_said > _SECONDS_A_LINE:
                last_said, left = time.monotonic(), bars.tasks[tasks[task]].time_remaining
                say(f"{task}: {done / total:.0%}" + (f", about {left / 60:.0f} min left" if left else ""))

        yield advance
