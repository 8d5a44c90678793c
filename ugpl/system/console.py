"""Messages and progress go to standard error. Standard output is for results."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

from ugpl.errors import printable

LOG_SECONDS = 30

_muted = False


def mute(muted: bool) -> None:
    """Of several ranks, one speaks for all."""
    global _muted
    _muted = muted


def say(message: str) -> None:
    if not _muted:
        print(printable(message), file=sys.stderr, flush=True)


def show(result: str) -> None:
    if not _muted:
        print(printable(result))


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yield `advance(note="")`. A terminal gets a bar, and a log file gets a line now and then."""
    console = Console(stderr=True)
    display = bars.Progress(
        bars.TextColumn("{task.description:<9}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left  {task.fields[note]}", markup=False),
        console=console,
        disable=_muted or not total or not console.is_terminal,
        refresh_per_second=2,
        redirect_stdout=False,
    )
    handle = display.add_task(title, total=total, completed=done, note="")
    task = display.tasks[0]
    logged = time.monotonic()

    def advance(note: str = "") -> None:
        nonlocal logged
        display.update(handle, advance=1, note=note or task.fields["note"])
        if display.disable and (task.finished or time.monotonic() - logged > LOG_SECONDS):
            logged = time.monotonic()
            spent, left = (
                timedelta(seconds=round(x or 0)) for x in (task.elapsed, task.time_remaining)
            )
            state = f"{task.completed:.0f}/{total} in {spent}, {left} left"
            say(f"{title}: {state}  {task.fields['note']}".rstrip())

    with display:
        yield advance
