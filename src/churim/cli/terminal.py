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

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SECONDS_BETWEEN_LINES = 60

out = Console(highlight=False, markup=False, emoji=False)
err = Console(highlight=False, markup=False, emoji=False, stderr=True)


def plain(text: str, style: str = "") -> Text:
    """Returns text that is safe to print, with its control characters turned into spaces.

    Args:
        text: Any text.
        style: A style of Rich's, such as "bold red".
    """
    return Text(_CONTROL_CHARACTER.sub(" ", canonical(text)), style)


def say(message: str, style: str = "") -> None:
    """Prints a message to standard error, which keeps standard output for the result.

    Args:
        message: The message.
        style: A style of Rich's.
    """
    err.print(plain(message, style), soft_wrap=True)


def print_json(value: Any) -> None:
    """Prints a value to standard output as one line of JSON, in UTF-8 whatever the console's encoding.

    Args:
        value: The value. Dates and paths become strings.
    """
    sys.stdout.buffer.write(repair(json.dumps(value, ensure_ascii=False, default=str)).encode() + b"\n")


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Shows a bar for each task. Where standard error is no terminal, it prints a line each minute instead.

    Yields:
        The function to call with a task's name, how much of it is done, and its total.
    """
    from rich.progress import Progress, TaskID

    task_ids: dict[str, TaskID] = {}
    last_line_at = time.monotonic()
    with Progress(console=err, transient=True, disable=not err.is_terminal, refresh_per_second=2) as bars:

        def advance(task: str, done: int, total: int) -> None:
            nonlocal last_line_at
            if task not in task_ids:
                task_ids[task] = bars.add_task(task)
            bars.update(task_ids[task], completed=done, total=total)
            if err.is_terminal or not total or time.monotonic() - last_line_at < _SECONDS_BETWEEN_LINES:
                return
            last_line_at = time.monotonic()
            line = f"{task}: {done / total:.0%}"
            seconds_left = bars.tasks[task_ids[task]].time_remaining
            if seconds_left:
                line += f", about {seconds_left / 60:.0f} min left"
            say(line)

        yield advance
