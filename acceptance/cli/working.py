"""How `check`, `inspect` and `verify` work: on all cores, and showing how far they are."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evidence.machine import usable_cores
from evidence.workers import Step, Workers

_REDRAW_SECONDS = 0.1
_SECONDS_BEFORE_AN_ESTIMATE = 3


@contextmanager
def working(jobs: int | None) -> Iterator[Workers]:
    processes = jobs or usable_cores()
    if not sys.stderr.isatty():
        yield Workers(processes)
        return
    with _progress_line() as progress:
        yield Workers(processes, progress)


@contextmanager
def _progress_line() -> Iterator[Callable[[Step], None]]:
    """One line that is redrawn, and is gone afterwards."""
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    what, started, drawn = "", 0.0, 0.0

    def show(step: Step) -> None:
        nonlocal what, started, drawn
        now = time.monotonic()
        is_new = step.what != what or not step.done
        if is_new or step.done == 1:
            what, started = step.what, now
        if not is_new and now - drawn < _REDRAW_SECONDS:
            return
        line, drawn = Table.grid(padding=(0, 2)), now
        bar = [ProgressBar(step.total, step.done, width=20)] if step.total else []
        line.add_row(str(step), *bar, time_left(step, now - started))
        live.update(line, refresh=True)

    # Redrawing by itself would take a thread, and a process that has threads must not fork.
    console = Console(stderr=True)
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        yield show


def time_left(step: Step, seconds_since_first: float) -> str:
    """Results come in bursts, so the wait for the first says little of the pace."""
    if not 1 < step.done < step.total or seconds_since_first < _SECONDS_BEFORE_AN_ESTIMATE:
        return ""
    seconds = math.ceil(seconds_since_first * (step.total - step.done) / (step.done - 1))
    return f"about {seconds} s left" if seconds < 90 else f"about {round(seconds / 60)} min left"
